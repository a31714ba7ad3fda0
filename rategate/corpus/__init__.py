"""Make a domain, and its cells and scenes."""
