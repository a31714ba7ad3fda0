"""One file for each form of output. None of them judges anything."""
