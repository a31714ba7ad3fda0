"""The verification record's tables of words. Its tables of numbers are the notebook's own pandas."""

from collections import Counter

from pandas import DataFrame

from rategate.check import Check
from rategate.diff.changes import Diff
from rategate.drill import Drill
from rategate.gate.judge import how_to_measure
from rategate.render import tables
from rategate.render.html import BAD, GOOD
from rategate.render.lines import Table
from rategate.terms import Axis
from rategate.wording import decimal, natural, plural, some, span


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
    frame.insert(1, "title", [row.title for row in check.ledger.rows])
    return frame


def pending(check: Check) -> DataFrame:
    """One row for each cell and detector, those that lack a precision record first."""
    lacking: dict[tuple[str, str], list[str]] = {}
    for result in reversed(check.snapshot.results):
        for pair, errors in sorted(result.unmeasured.items(), key=lambda item: -item[1]):
            label = result.axis + (f" ({plural(errors, 'error')})" if errors else "")
            lacking.setdefault((pair.cell_id, pair.detector), []).append(label)
    steps = {name: how_to_measure(check.domain, detector) for name, detector in check.domain.detectors.items()}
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
    hashes = check.snapshot.inputs
    names = sorted(hashes, key=lambda name: ("/recall/" not in name, "/corpus/" in name, natural(name)))
    files = [[name, hashes[name]] for name in names]
    return _frame([["input", "sha256"], *files[:2], *prompts, *files[2:]])


def axes(diff: Diff) -> DataFrame:
    return _frame(tables.axes_table(diff))


def changes(diff: Diff) -> DataFrame:
    return _frame(tables.changes_table(diff))


def _frame(table: Table) -> DataFrame:
    return DataFrame(table[1:], columns=table[0], dtype=object)
