"""Kept for users' copies of the second notebook."""

from rategate.render.record.tables import detectors, drill, gates, inputs, ledger, pending

__all__ = ["detectors", "drill", "gates", "inputs", "ledger", "pending"]
