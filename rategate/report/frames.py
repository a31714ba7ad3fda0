"""What `rategate.load` gives: a checked domain as DataFrames.

Programs rest on the columns and their types, which are listed first: add at the end, and never change one.
The types allow missing values, since pandas would otherwise turn a count of 3 into 3.0.
"""

import warnings
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec
import pandas as pd

from rategate.compare.check import Check
from rategate.compare.effort import cost_of
from rategate.compare.results import Comparison
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Evidence, storable
from rategate.gate.ledger import rows_of
from rategate.gate.model import Domain
from rategate.gate.tally import current_for
from rategate.gate.terms import UNMEASURED, Pair, plural
from rategate.gate.verdicts import GateResult, Verdict
from rategate.report.explain import ExplainedRoll, resting_on_judge, told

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
MOST_SHOWN = 10
UNREADABLE = "UNREADABLE"  # its rate file is, so nothing is known of its record


class Analysis:
    """Each frame is built on first use, and has its columns even when empty."""

    def __init__(self, check: Check, others: Iterable[Check] = ()) -> None:
        """`others` are the domains that `check` would gate too. They are only read for `passed` and `problems`."""
        self.check = check  # for the parts of the verification record
        self._others = others
        self._warned = False
        self._warn(check.snapshot.problems + (check.diff.problems if check.diff else []))

    def __repr__(self) -> str:
        lines = ["GREEN: all gates pass" if self.passed else f"RED: {plural(len(self.problems), 'problem')}"]
        for domain, message, fix in self.problems.head(MOST_SHOWN).itertuples(index=False):
            lines.append(f"  {domain}: {message}" + (f". Fix: {fix}" if fix else ""))
        lines.append(f"Analysis of {self.check.domain.name}: records, rolls, findings, ledger, changes, problems")
        return "\n".join(lines)

    @property
    def passed(self) -> bool:
        """Whether `rategate check` passes with the same arguments."""
        return all(check.passed for check in self._checks)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """A row for each cause that it names."""
        rows = []
        for check in self._checks:
            rows += [{"domain": check.domain.name, "message": one.brief, "fix": one.fix} for one in check.causes]
        return frame_of(rows, PROBLEMS)

    @cached_property
    def records(self) -> pd.DataFrame:
        """A row for each record, and for each routed pair with none (status UNMEASURED)."""
        head = self.check.snapshot
        classes = {cell.id: cell.class_id for cell in head.domain.cells.values()}
        return records_frame(head.results, classes, resting_on_judge(head))

    @cached_property
    def rolls(self) -> pd.DataFrame:
        """A row for each stored roll and cell, judged by the cell's rule of today."""
        return frame_of([roll_row(*one, self.check.domain) for one in self._rolls()], ROLLS)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each finding and cell of its roll."""
        return frame_of([row for one in self._rolls() for row in finding_rows(*one)], FINDINGS)

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """A row for each class."""
        rows = [msgspec.structs.asdict(row) | {"class": row.class_id} for row in rows_of(self.check.ledger)]
        return frame_of(rows, LEDGER)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A row for each pair that was compared with `base`."""
        comparisons = self.check.diff.comparisons if self.check.diff else []
        return frame_of([row for one in comparisons for row in change_rows(one)], CHANGES)

    @cached_property
    def _checks(self) -> list[Check]:
        return [self.check, *self._others]

    def _rolls(self) -> Iterator[tuple[Row, ExplainedRoll]]:
        reading = Evidence(self.check.domain)
        yield from all_rolls(reading)
        self._warn(reading.problems)

    def _warn(self, faults: list[RategateError]) -> None:
        if faults and not self._warned:
            self._warned = True
            warnings.warn(f"the frames are incomplete (see `problems`): {faults[0]}", stacklevel=4)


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


def records_frame(
    results: Iterable[GateResult], classes: dict[str, str], on_judge: Collection[Pair] = ()
) -> pd.DataFrame:
    rows: list[Row] = []
    for result in results:
        rows += [_record_row(verdict) | {"judged": verdict.pair in on_judge} for verdict in result.verdicts]
        status = UNMEASURED if result.readable else UNREADABLE
        for pair, errors in result.unmeasured.items():
            marks = {"waived": False, "pinned": pair.detector in result.pinned, "judged": False}
            rows.append(ids_of(pair) | {"status": status, "errors": errors} | marks)
    return frame_of([row | {"class": classes.get(row["cell_id"])} for row in rows], RECORDS)


def change_rows(comparison: Comparison) -> Iterator[Row]:
    """The test's result is that of the pair's detector and axis."""
    margin = comparison.data.get("margin", {}).get("state")
    test = {"p_value": comparison.p_value, "regressed": comparison.regressed, "margin": margin}
    for change in comparison.cells:
        row = ids_of(change.pair) | {"left_out": change.left_out, "state": change.state, "evidence": change.evidence}
        for side, tally, rate in zip(("before", "after"), (change.before, change.after), change.rates, strict=True):
            row |= {
                side: rate,
                f"{side}_catches": tally.catches,
                f"{side}_k": tally.k,
                f"{side}_errors": tally.unusable,
            }
        yield row | test


def _record_row(verdict: Verdict) -> Row:
    record = verdict.record
    row = ids_of(verdict.pair) | {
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


def all_rolls(reading: Evidence) -> Iterator[tuple[Row, ExplainedRoll]]:
    """With the columns that both frames have. A scene's roll comes once for each cell that is routed."""
    domain = reading.domain
    for name in domain.tree.folders(f"{domain.folder}/rolls"):
        detector = domain.detectors.get(name)
        is_current = current_for(domain, name) if detector else None
        for roll in reading.rolls(name):
            if roll.scene and detector and not detector.routed_to(domain.cells[roll.cell_id]):
                continue
            pair, current = roll.pair(name), is_current is not None and is_current(roll)
            yield ids_of(pair) | {"current": current}, told([roll], domain, pair, current)[0]


def roll_row(shared: Row, explained: ExplainedRoll, domain: Domain) -> Row:
    roll, found = explained.roll, explained.outcome
    cell, detector = domain.cells.get(roll.cell_id), domain.detectors.get(shared["detector"])
    return (
        msgspec.structs.asdict(roll)
        | shared
        | {
            "outcome": found.kind,
            "why": found.why,
            "overruled": found.overruled,
            "scene": roll.scene or None,
            "noise": explained.noise,
            "cost": cost_of(detector.adapter if detector else None, roll),
            "class": cell.class_id if cell else None,
            "answer": explained.answer,
            "findings": [finding.text for finding, _ in explained.findings if not finding.rest],
        }
    )


def finding_rows(shared: Row, explained: ExplainedRoll) -> Iterator[Row]:
    """The rest of a prose answer is a finding only where it raises the flaw."""
    is_known = explained.outcome.kind in ("good", "bad")
    for position, (finding, why) in enumerate(explained.findings):
        matched = position in explained.outcome.matched
        if matched or not finding.rest:
            facts = {"roll_id": explained.roll.id, "text": finding.text, "file": finding.file, "line": finding.line}
            yield shared | facts | {"kept": not finding.dropped, "raises": matched if is_known else None, "why": why}
