"""The tables that the terminal, Markdown and the verification record all show."""

from collections import Counter

from rategate.diff.changes import Change, Comparison, Diff, Entry, grouped
from rategate.gate.ledger import Ledger
from rategate.render.lines import Table
from rategate.terms import Axis
from rategate.wording import plural, some

_CAUTION = "At small k the test can miss one collapse among many flaky cells: look at every SUSPECT cell."


def ledger_table(ledger: Ledger) -> Table:
    header = ["class", "n_cells", "sample", "coverage", "discrim", "detectors", "recall", "pending", "resolution"]
    return [header] + [
        [
            row.class_id,
            str(row.n_cells),
            row.sample,
            row.coverage,
            " ".join(filter(None, [row.discriminator_tested, row.discriminator_rate])),
            some(row.detectors, 3) or "-",
            row.recall + (" (waived)" if row.recall_waived else ""),
            f"{row.pending} of {row.routed_pairs}",
            row.resolution,
        ]
        for row in ledger.rows
    ]


def axes_table(diff: Diff) -> Table:
    """Both axes side by side, one row a detector, regressions first."""
    rows: dict[str, dict[Axis, str]] = {}
    for comparison in sorted(diff.comparisons, key=lambda comparison: comparison.p_value):
        rows.setdefault(comparison.detector, {})[comparison.axis] = _outcome(comparison)
    body = [[detector, *(row.get(axis, "not compared") for axis in Axis)] for detector, row in rows.items()]
    return [["detector", "recall", "precision"], *body]


def changes_table(diff: Diff) -> Table:
    return [["cell", "detector", "axis", "before", "after", "change"]] + [
        [c.pair.cell_id, c.pair.detector, c.pair.axis.value, c.before.counts, c.after.counts, _remarks(c)]
        for c in diff.changes
    ]


def listed(diff: Diff) -> list[str]:
    """What passes, but a reviewer must see."""
    lines = entry_lines("accepted", diff.accepted) + entry_lines("dropped", diff.dropped)
    return lines + entry_lines("rule changed", diff.recounted)


def entry_lines(label: str, entries: list[Entry]) -> list[str]:
    lines = []
    for entry, cells in grouped(entries):
        lines.append(f"{label}: {entry.pair.detector} {entry.pair.axis} ({some(cells)}): {entry.reason}")
    return lines


def caution(diff: Diff) -> str:
    """What to add to a pass that has SUSPECT cells; else nothing."""
    return _CAUTION if diff.passed and any(change.suspect for change in diff.changes) else ""


def _outcome(comparison: Comparison) -> str:
    moved = f"{len(comparison.fell)} fell, {len(comparison.rose)} rose of {plural(len(comparison.cells), 'cell')}"
    left_out = Counter(change.left_out for change in comparison.cells if change.left_out)
    apart = "".join(f", {count} left out ({why})" for why, count in sorted(left_out.items()))
    return f"{'REGRESSION: ' if comparison.regressed else ''}{moved}{apart}; {comparison.p_text}"


def _remarks(change: Change) -> str:
    remarks = ["SUSPECT" if change.suspect else "fell" if change.drop > 0 else "rose" if change.drop else "same"]
    if change.label:
        remarks.append(f"before: {change.label}")
    if change.left_out:
        remarks.append(f"left out ({change.left_out})")
    if change.after.errors > change.before.errors:
        remarks.append(f"errors rose from {change.before.errors} to {change.after.errors}")
    elif change.after.errors:
        remarks.append(plural(change.after.errors, "error"))
    return ", ".join(remarks)
