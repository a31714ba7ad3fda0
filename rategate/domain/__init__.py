"""A domain as values."""
