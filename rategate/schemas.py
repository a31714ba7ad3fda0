"""Kept for users' copies of the first tasks.py."""

from rategate.domain.schemas import all_schemas

__all__ = ["all_schemas"]
