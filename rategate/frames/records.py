"""The rows of `records` and `changes`."""

from collections.abc import Collection, Iterable, Iterator

import pandas as pd

from rategate.diff.changes import Comparison
from rategate.frames.columns import RECORDS, Row, frame_of, ids_of
from rategate.gate.verdicts import GateResult, Verdict
from rategate.terms import UNMEASURED, Pair

UNREADABLE = "UNREADABLE"  # its rate file is, so nothing is known of its record


def records_frame(
    results: Iterable[GateResult], classes: dict[str, str], judged: Collection[Pair] = ()
) -> pd.DataFrame:
    rows: list[Row] = []
    for result in results:
        rows += [_record_row(verdict) | {"judged": verdict.pair in judged} for verdict in result.verdicts]
        status = UNMEASURED if result.readable else UNREADABLE
        for pair, errors in result.unmeasured.items():
            marks = {"waived": False, "pinned": pair.detector in result.pinned, "judged": False}
            rows.append(ids_of(pair) | {"status": status, "errors": errors} | marks)
    return frame_of([row | {"class": classes.get(row["cell_id"])} for row in rows], RECORDS)


def change_rows(comparison: Comparison) -> Iterator[Row]:
    """The test's result is that of the pair's detector and axis."""
    margin = comparison.margin.state if comparison.margin else None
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
