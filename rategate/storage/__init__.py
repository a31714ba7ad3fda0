"""Read bytes in the working tree."""
