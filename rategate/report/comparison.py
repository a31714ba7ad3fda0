"""A diff as a document: its tables, what its tests found, and the answers before and after.

`diff_blocks` gives the same body in a terminal, a pull request's comment and the verification record.
Each form adds only its own opening. Results are shown by their state, so a new kind of test needs no word here.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from rategate.compare.results import Change, Comparison, Diff
from rategate.gate.errors import RategateError
from rategate.gate.terms import Axis, Grid, plural
from rategate.report.document import (
    Block,
    Fold,
    Group,
    Heading,
    Items,
    Paragraph,
    Quoted,
    Table,
    aside,
    markdown,
    new_failures,
    pass_or_fail,
)
from rategate.report.explain import Account
from rategate.report.notes import doubts
from rategate.report.summary import summary

CAUTION = "At small k the test can miss one collapse among many flaky cells: look at every SUSPECT cell."
COMMENT_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters


def diff_blocks(diff: Diff, failures: Sequence[str] = (), unmoved: str = "") -> list[Block]:
    """Return a diff's body. It lists the given `failures`, and a page says `unmoved` if no rate has moved."""
    shown = [result.text for result in diff.results if result.state == "passed"]
    to_be_seen = [result.text for result in diff.results if result.text and result.state in ("accepted", "noted")]
    has_suspects = any(change.suspect and not change.left_out for change in diff.changes)
    return [
        Table(_axes_table(diff)),
        Table(_changes_table(diff), unmoved if diff.comparisons else ""),
        Items(failures),
        Items(shown),
        Items(to_be_seen),
        Items([f"note: {note}" for note in diff.notes]),
        aside(CAUTION if diff.passed and has_suspects else ""),
    ]


def _axes_table(diff: Diff) -> Grid:
    """Return a row for each detector, with both axes side by side. Regressions come first."""
    rows: dict[str, dict[Axis, str]] = {}
    for comparison in sorted(diff.comparisons, key=lambda comparison: comparison.p_value):
        rows.setdefault(comparison.detector, {})[comparison.axis] = _outcome(comparison)
    body = [[detector, *(row.get(axis, "not compared") for axis in Axis)] for detector, row in rows.items()]
    return [["detector", "recall", "precision"], *body]


def _outcome(comparison: Comparison) -> str:
    left_out = Counter(change.left_out for change in comparison.cells if change.left_out)
    apart = "".join(f", {count} left out ({why})" for why, count in sorted(left_out.items()))
    return f"{'REGRESSION: ' if comparison.regressed else ''}{_moved(comparison)}{apart}; {comparison.p_text}"


def _moved(comparison: Comparison) -> str:
    return f"{len(comparison.fell)} fell, {len(comparison.rose)} rose of {plural(len(comparison.cells), 'cell')}"


def _changes_table(diff: Diff) -> Grid:
    table = [["cell", "detector", "axis", "before", "after", "change"]]
    for change in diff.changes:
        pair = change.pair
        before, after = change.before.in_words, change.after.in_words
        table.append([pair.cell_id, pair.detector, pair.axis, before, after, _remarks(change)])
    return table


def _remarks(change: Change) -> str:
    remarks = [_direction(change)]
    if change.label:
        remarks.append(f"before: {change.label}")
    if change.left_out:
        remarks.append(f"left out ({change.left_out})")
    rose = change.after.errors > change.before.errors
    if rose:
        remarks.append(f"errors rose from {change.before.errors} to {change.after.errors}")
    return ", ".join([*remarks, *doubts(change.after, with_errors=not rose)])


def _direction(change: Change) -> str:
    if change.state in ("regressed", "open"):
        return f"{change.state.upper()}, {change.e_text}"
    if change.suspect:
        return "SUSPECT"
    if change.drop > 0:
        return "fell"
    return "rose" if change.drop else "same"


def net_line(diff: Diff) -> str:
    """Say which of two detectors is better, on each axis. A diff against a base has no such line."""
    parts = []
    for one in diff.comparisons if diff.between else ():
        if net := one.net:
            interval = f"95% {net.low:+.2f} to {net.high:+.2f}"
            parts.append(f"{one.axis} {net.direction}, mean change {net.mean:+.2f} ({interval}; {_moved(one)})")
    return f"{diff.title}: {'; '.join(parts)}" if parts else ""


def diff_lines(diff: Diff, told: set[RategateError] | None = None) -> list[str]:
    """Return a diff for a terminal, with the summary and the failures first. Those in `told` are not printed again."""
    tables, failures = Group(summary(diff)).lines(), new_failures(diff.causes, told or set())
    gap = [""] if tables and failures else []
    return [f"diff {diff.title}: {diff.headline}", *tables, *gap, *failures, *Group(diff_blocks(diff)).lines()]


def comment_blocks(name: str, diff: Diff) -> list[Block]:
    """Return a diff for GitHub, as a comment or a job's summary."""
    return [
        Heading(net_line(diff)),
        Heading(pass_or_fail(diff.headline, diff.passed)),
        Paragraph(f"Domain {name}, {diff.title}, at alpha {diff.alpha:g}."),
        *summary(diff),
        *diff_blocks(diff, [f"error: {cause}" for cause in diff.causes]),
    ]


def comment_markdown(diffs: dict[str, Diff], accounts: dict[str, Account]) -> str:
    """Return the diffs of all domains, the red ones first, within the size of one comment."""
    parts = []
    for name in sorted(diffs, key=lambda name: diffs[name].passed):
        blocks = [*comment_blocks(name, diffs[name]), *_why_folds(accounts[name])]
        parts.append(markdown(*_within(blocks, COMMENT_BYTES // len(diffs))))
    return "\n".join(parts)


def _why_folds(account: Account) -> Iterator[Block]:
    for story in account.stories:
        pair, edit = story.pair, account.edits.get(story.pair.detector)
        blocks: list[Block] = []
        if edit and edit.lines:
            blocks += [Paragraph("What changed:"), Quoted(edit.lines, "diff")]
        if any(story.contrast()):
            blocks.append(story.side_by_side(2500))
        if blocks:
            yield Fold(f"Why: {pair.cell_id} ({pair.detector}, {pair.axis})", blocks)


def _within(blocks: list[Block], room: int) -> list[Block]:
    """Return the heading and the blocks that fit in `room` bytes. None is cut, so no fence or fold stays open."""
    first, *others = [block for block in blocks if block.markdown()]
    kept = [first]
    room -= len(first.markdown()) + 100
    for block in others:
        size = len(block.markdown().encode()) + 2
        if size <= room:
            kept.append(block)
            room -= size
    if len(kept) <= len(others):
        kept.append(Paragraph("Some parts did not fit; `rategate diff` prints them."))
    return kept
