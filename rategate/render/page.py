"""Kept for users' copies of the first two notebooks."""

from rategate.render.record.header import verdict
from rategate.render.record.page import caveats, comments, comparison, ranking

__all__ = ["caveats", "comments", "comparison", "ranking", "verdict"]
