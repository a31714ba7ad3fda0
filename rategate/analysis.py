"""A judged domain as typed pandas DataFrames. What is pending or invalid has a missing rate, never 0."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec
import pandas as pd

from rategate.check import Check
from rategate.domain.lines import RollLine, storable
from rategate.domain.model import Domain
from rategate.gate.grades import rows_of
from rategate.gate.tally import current_for
from rategate.gate.verdicts import GateResult, Verdict
from rategate.recount.bound import any_roll, judge_roll, stored_rolls
from rategate.recount.noise import noise_in
from rategate.terms import AXIS_OF, UNMEASURED, Pair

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
}
CHANGES = PAIR | {"before": RATE, "after": RATE, "left_out": TEXT, "state": TEXT}

Row = dict[str, Any]


class Analysis:
    """What `rategate.load` gives. Each frame is built on first use, and has its columns even when empty."""

    def __init__(self, check: Check) -> None:
        self.check = check  # for the parts of the verification record

    def __repr__(self) -> str:
        return f"<Analysis of {self.check.domain.name}: records, rolls, ledger, changes>"

    @cached_property
    def records(self) -> pd.DataFrame:
        """A row for each record, and for each routed pair with none (status UNMEASURED)."""
        classes = {cell.id: cell.class_id for cell in self.check.domain.cells.values()}
        return records_frame(self.check.snapshot.results, classes)

    @cached_property
    def rolls(self) -> pd.DataFrame:
        """A row for each stored roll, judged by its cell's rule of today."""
        domain = self.check.domain
        rows: list[Row] = []
        for detector in domain.tree.folders(f"{domain.folder}/rolls"):
            rows += _roll_rows(domain, detector)
        return _frame(rows, ROLLS)

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """A row for each class."""
        return _frame(
            [msgspec.structs.asdict(row) | {"class": row.class_id} for row in rows_of(self.check.ledger)], LEDGER
        )

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A row for each pair that was compared with `base`."""
        rows = []
        for comparison in self.check.diff.comparisons if self.check.diff else ():
            for change in comparison.cells:
                rates = dict(zip(("before", "after"), change.rates, strict=True))
                rows.append(_ids(change.pair) | rates | {"left_out": change.left_out, "state": change.state})
        return _frame(rows, CHANGES)


def records_frame(results: Iterable[GateResult], classes: dict[str, str]) -> pd.DataFrame:
    rows = []
    for result in results:
        rows += [_record_row(verdict) for verdict in result.verdicts]
        for pair, errors in result.unmeasured.items():
            pinned = pair.detector in result.pinned
            rows.append(_ids(pair) | {"status": UNMEASURED, "errors": errors, "waived": False, "pinned": pinned})
    return _frame([row | {"class": classes.get(row["cell_id"])} for row in rows], RECORDS)


def _record_row(verdict: Verdict) -> Row:
    record = verdict.record
    row = _ids(verdict.pair) | {
        "status": verdict.status.value,
        "errors": verdict.errors,
        "provenance": record and record.provenance,
        "waived": verdict.waived,
        "pinned": verdict.pinned,
        "remarks": " ".join(_remarks(verdict)),
    }
    if record and not verdict.hard:
        low, high = record.interval
        row |= {"catches": record.catches, "k": record.k, "rate": record.rate, "low": low, "high": high}
        row |= {"overruled": verdict.overruled, "unmatched": verdict.unmatched}
    return row


def _remarks(verdict: Verdict) -> Iterator[str]:
    if verdict.hard:
        yield f"{verdict.reason}. Fix: {verdict.fix}."
    for note in verdict.notes:
        yield note[:1].upper() + note[1:].rstrip(".") + "."
    record = verdict.record
    if record and record.report_ref:
        yield f"Source: {record.report_ref}."
    if record and record.measured_when and record.provenance == "transcribed":
        yield f"Measured {record.measured_when}."


def _roll_rows(domain: Domain, detector: str) -> Iterator[Row]:
    is_current = current_for(domain, detector) if detector in domain.detectors else None
    for roll in stored_rolls(domain, detector, RollLine, any_roll):
        found = judge_roll(roll, domain)
        yield msgspec.structs.asdict(roll) | {
            "detector": detector,
            "axis": AXIS_OF[roll.artifact].value,
            "current": is_current is not None and is_current(roll),
            "outcome": found.kind,
            "why": found.why,
            "overruled": found.overruled,
            "scene": roll.scene or None,
            "noise": None if (noise := noise_in(roll, detector, domain)) is None else len(noise),
        }


def _ids(pair: Pair) -> Row:
    return {"detector": pair.detector, "cell_id": pair.cell_id, "axis": pair.axis.value}


def _frame(rows: list[Row], columns: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame({name: _column([row.get(name) for row in rows], kind) for name, kind in columns.items()})


def _column(values: list[Any], kind: str) -> "pd.Series[Any]":
    if kind == TEXT:
        values = [value and storable(value) for value in values]
    if kind == TIME:
        values = list(pd.to_datetime(values, utc=True, errors="coerce", format="ISO8601"))
    return pd.Series(values, dtype=kind)
