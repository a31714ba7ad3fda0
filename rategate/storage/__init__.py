"""Bytes, in the working tree or in a commit."""
