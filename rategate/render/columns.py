"""The ledger and the diff in a terminal, as aligned columns."""

from collections.abc import Iterator

from rategate.diff.changes import Diff
from rategate.gate.ledger import Ledger
from rategate.render.lines import MOST, capped, columns, failures, outcome, rest
from rategate.render.tables import axes_table, caution, changes_table, ledger_notes, ledger_table, listed, net_line


def ledger_lines(name: str, ledger: Ledger) -> Iterator[str]:
    yield f"== {name} =="
    yield from capped([f"[ gap] {gap.kind}: {gap}" for gap in ledger.gaps])
    yield from columns(ledger_table(ledger), 5 * MOST)
    yield from ledger_notes(ledger)


def domain_diff_lines(name: str, diff: Diff) -> Iterator[str]:
    if net := net_line(diff):
        yield net
    yield f"== {name} =="
    yield from diff_lines(diff)
    yield outcome("diff", diff.passed)


def diff_lines(diff: Diff) -> Iterator[str]:
    yield f"diff {diff.title}: {diff.headline}"
    yield from failures(diff.causes)
    if diff.comparisons:
        yield from ("", *columns(axes_table(diff)))
    if diff.changes:
        yield from ("", *columns(changes_table(diff.changes[:MOST])))
        yield from rest(len(diff.changes) - MOST)
    yield from capped(listed(diff))
    yield from capped([f"note: {note}" for note in diff.notes])
    if warning := caution(diff):
        yield warning
