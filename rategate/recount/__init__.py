"""A second look at stored rolls, for the tools that need more of them than the gate's counts."""
