"""Lines for a terminal: a file for each command."""
