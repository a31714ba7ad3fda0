"""Kept for users' copies of the first two notebooks."""

from rategate.render.record.html import pictures, table

__all__ = ["pictures", "table"]
