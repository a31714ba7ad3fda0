"""Kept for users' copies of the first notebook, which call these names. Today's uses `rategate.load`."""

from pandas import DataFrame

from rategate.frames.records import records_frame
from rategate.gate.verdicts import GateResult
from rategate.render.record.tables import detectors, drill, gates, inputs, ledger, pending

__all__ = ["detectors", "drill", "gates", "inputs", "ledger", "pending", "records"]


def records(result: GateResult) -> DataFrame:
    rows = records_frame([result], classes={}).drop(columns=["axis", "class"])
    return rows[rows.status != "UNMEASURED"].sort_values("rate", na_position="first", kind="stable")
