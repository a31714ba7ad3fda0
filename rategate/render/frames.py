"""The verification record's tables, as DataFrames. Each begins with what is worst."""

from collections import Counter

from pandas import DataFrame

from rategate.check import Check
from rategate.diff.changes import Diff
from rategate.drill import Drill
from rategate.gate.judge import how_to_measure
from rategate.gate.verdicts import GateResult, Verdict
from rategate.render import tables
from rategate.stats.rates import decimal, span
from rategate.terms import Axis, Status, natural, plural, some

GOOD, LOW, BAD = "✓", "▼", "✗"


def gates(check: Check) -> DataFrame:
    rows = [
        [
            gate.name,
            f"{GOOD} PASS" if gate.passed else f"{BAD} FAIL",
            gate.summary,
            some([c.brief for c in gate.causes], 2),
        ]
        for gate in check.gates
    ]
    return _frame([["gate", "result", "scope", "why it fails"], *rows])


def records(result: GateResult) -> DataFrame:
    """One rate file. A record with a hard status shows no rate."""

    def worst_first(verdict: Verdict) -> float:
        return verdict.record.rate if verdict.record and not verdict.hard else -1

    header = ["cell", "detector", "status", "good/k", "rate", "95% interval", "errors", "provenance", "remarks"]
    return _frame([header, *map(_record, sorted(result.verdicts, key=worst_first))])


def _record(verdict: Verdict) -> list[str]:
    record, numbers = verdict.record, ["", "", ""]
    if record and not verdict.hard:
        numbers = [record.counts, decimal(record.rate), span(record.interval)]
    mark = BAD if verdict.hard else GOOD if verdict.status is Status.OK else LOW
    source = [record.provenance if record else "", "pinned" if verdict.pinned else ""]
    remarks = [f"{verdict.reason}. Fix: {verdict.fix}."] if verdict.hard else []
    remarks += [note[:1].upper() + note[1:].rstrip(".") + "." for note in verdict.notes]
    if record and record.report_ref:
        remarks.append(f"Source: {record.report_ref}.")
    if record and record.measured_when and record.provenance == "transcribed":
        remarks.append(f"Measured {record.measured_when}.")
    status = f"{mark} {verdict.status}" + (", waived" if verdict.waived else "")
    errors = str(verdict.errors or "")
    pair = verdict.pair
    return [pair.cell_id, pair.detector, status, *numbers, errors, ", ".join(filter(None, source)), " ".join(remarks)]


def detectors(check: Check) -> DataFrame:
    """Counts of cells for each detector; a mean only where none of its cells is pending."""
    rows: dict[str, dict[Axis, str]] = {}
    for result in check.snapshot.results:
        low = Counter(pair.detector for pair, state in result.states().items() if state == "below floor")
        for name, standing in result.standings().items():
            text = f"{len(standing.rates)} of {standing.routed} measured"
            text += f", {low[name]} below floor" if low[name] else ""
            if overall := standing.overall:
                text += f"; mean {decimal(overall[0], 2)} (95% {span(overall[1])})"
            rows.setdefault(name, {})[result.axis] = text
    body = [[name, *(row.get(axis, "no cells") for axis in Axis)] for name, row in rows.items()]
    return _frame([["detector", "recall", "precision"], *body])


def ledger(check: Check) -> DataFrame:
    frame = _frame(tables.ledger_table(check.ledger))
    if any(titles := [row.title or "" for row in check.ledger.rows]):
        frame.insert(1, "title", titles)
    return frame


def pending(check: Check) -> DataFrame:
    """One row for each cell and detector, those that lack a precision record first."""
    lacking: dict[tuple[str, str], list[str]] = {}
    for result in reversed(check.snapshot.results):
        for pair, errors in sorted(result.unmeasured.items(), key=lambda item: -item[1]):
            label = result.axis + (f" ({plural(errors, 'error')})" if errors else "")
            lacking.setdefault((pair.cell_id, pair.detector), []).append(label)
    steps = {name: how_to_measure(detector) for name, detector in check.domain.detectors.items()}
    rows = [[cell, detector, ", ".join(axes), steps[detector]] for (cell, detector), axes in lacking.items()]
    return _frame([["cell", "detector", "pending on", "next step"], *rows])


def drill(drills: list[Drill]) -> DataFrame:
    marks = {"demonstrated": f"{GOOD} demonstrated", "failed": f"{BAD} failed"}
    rows = [
        [one.axis.value, str(one.valid), f"{one.stale} STALE", f"{one.restored} as before", marks[one.outcome]]
        if one.valid
        else [one.axis.value, "0", "-", "-", f"{one.outcome}: no valid record"]
        for one in drills
    ]
    return _frame([["axis", "valid records", "prompt changed", "prompt restored", "result"], *rows])


def inputs(check: Check) -> DataFrame:
    """The prompts' hashes, then every file that was read, the corpus last."""
    prompts = [
        [f"prompt of {detector.id}" + (" (pinned)" if detector.pinned else ""), detector.prompt_sha256]
        for detector in check.domain.detectors.values()
        if detector.prompt_sha256
    ]
    hashes = check.domain.tree.hashes
    names = sorted(hashes, key=lambda name: ("/recall/" not in name, "/corpus/" in name, natural(name)))
    files = [[name, hashes[name]] for name in names]
    return _frame([["input", "sha256"], *files[:2], *prompts, *files[2:]])


def axes(diff: Diff) -> DataFrame:
    return _frame(tables.axes_table(diff))


def changes(diff: Diff) -> DataFrame:
    return _frame(tables.changes_table(diff))


def _frame(table: tables.Table) -> DataFrame:
    """A column that is empty in every row is dropped."""
    frame = DataFrame(table[1:], columns=table[0], dtype=object)
    return frame.loc[:, (frame != "").any()] if len(frame) else frame
