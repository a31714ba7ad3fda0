"""Kept for users' copies of the first two notebooks."""

from rategate.render.record.figures import before_after, coverage_map, intervals, trade_off

__all__ = ["before_after", "coverage_map", "intervals", "trade_off"]
