"""The columns of each frame, with their types. Programs rest on them: add at the end, and never change one."""

from typing import Any

import pandas as pd

from rategate.domain.lines import storable
from rategate.terms import Pair

TEXT, COUNT, RATE, FLAG, TIME, LIST = "string", "Int64", "Float64", "boolean", "datetime64[us, UTC]", "object"
PAIR = {"detector": TEXT, "cell_id": TEXT, "axis": TEXT}
RECORDS = PAIR | {
    "class": TEXT,
    "status": TEXT,
    "catches": COUNT,
    "k": COUNT,
    "errors": COUNT,
    "overruled": COUNT,
    "unmatched": COUNT,
    "rate": RATE,
    "low": RATE,
    "high": RATE,
    "provenance": TEXT,
    "waived": FLAG,
    "pinned": FLAG,
    "remarks": TEXT,
    "judged": FLAG,
}
ROLLS = (
    {"id": TEXT}
    | PAIR
    | {
        "current": FLAG,
        "outcome": TEXT,
        "why": TEXT,
        "overruled": FLAG,
        "provenance": TEXT,
        "model": TEXT,
        "tokens_in": COUNT,
        "tokens_out": COUNT,
        "seconds": RATE,
        "time": TIME,
        "scene": TEXT,
        "noise": COUNT,
        "cost": RATE,
        "class": TEXT,
        "prompt_sha256": TEXT,
        "answer": TEXT,
        "findings": LIST,
    }
)
LEDGER = {
    "class": TEXT,
    "title": TEXT,
    "n_cells": COUNT,
    "sample": TEXT,
    "coverage": TEXT,
    "discriminator_tested": TEXT,
    "discriminator_rate": TEXT,
    "detectors": LIST,
    "recall": TEXT,
    "recall_waived": FLAG,
    "pending": COUNT,
    "routed_pairs": COUNT,
    "resolution": TEXT,
    "failed": COUNT,
    "recall_failed": COUNT,
    "recall_rate": RATE,
    "precision_rate": RATE,
}
CHANGES = PAIR | {
    "before": RATE,
    "after": RATE,
    "left_out": TEXT,
    "state": TEXT,
    "before_catches": COUNT,
    "before_k": COUNT,
    "before_errors": COUNT,
    "after_catches": COUNT,
    "after_k": COUNT,
    "after_errors": COUNT,
    "evidence": RATE,
    "p_value": RATE,
    "regressed": FLAG,
    "margin": TEXT,
}
FINDINGS = (
    {"roll_id": TEXT}
    | PAIR
    | {"current": FLAG, "text": TEXT, "file": TEXT, "line": COUNT, "kept": FLAG, "raises": FLAG, "why": TEXT}
)
PROBLEMS = {"domain": TEXT, "message": TEXT, "fix": TEXT}

Row = dict[str, Any]


def ids_of(pair: Pair) -> Row:
    return {"detector": pair.detector, "cell_id": pair.cell_id, "axis": pair.axis.value}


def frame_of(rows: list[Row], columns: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame({name: _column([row.get(name) for row in rows], kind) for name, kind in columns.items()})


def _column(values: list[Any], kind: str) -> "pd.Series[Any]":
    if kind == TEXT:
        values = [value and storable(value) for value in values]
    if kind == TIME:
        values = list(pd.to_datetime(values, utc=True, errors="coerce", format="ISO8601"))
    return pd.Series(values, dtype=kind)
