"""Kept for users' copies of the first tasks.py."""

from rategate.storage.parsing import dump

__all__ = ["dump"]
