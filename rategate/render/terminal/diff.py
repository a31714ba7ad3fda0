"""A diff in a terminal."""

from collections.abc import Iterator

from rategate.diff.changes import Diff
from rategate.errors import RategateError
from rategate.render.shared.diff import axes_table, caution, changes_table, listed, net_line, promises
from rategate.render.terminal.layout import MOST, capped, columns, new_failures, pass_or_fail, rest


def domain_diff_lines(name: str, diff: Diff) -> Iterator[str]:
    if net := net_line(diff):
        yield net
    yield f"== {name} =="
    yield from diff_lines(diff)
    yield pass_or_fail("diff", diff.passed)


def diff_lines(diff: Diff, told: set[RategateError] | None = None) -> Iterator[str]:
    yield f"diff {diff.title}: {diff.headline}"
    yield from new_failures(diff.causes, told or set())
    if diff.comparisons:
        yield from ("", *columns(axes_table(diff)))
    if diff.changes:
        yield from ("", *columns(changes_table(diff.changes[:MOST])))
        yield from rest(len(diff.changes) - MOST)
    yield from capped(promises(diff))
    yield from capped(listed(diff))
    yield from capped([f"note: {note}" for note in diff.notes])
    if warning := caution(diff):
        yield warning
