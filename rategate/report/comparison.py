"""A diff's tables and notes.

A diff in a terminal.

A diff in Markdown, as a pull request's comment.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator

from rategate.compare.results import Change, Comparison, Diff
from rategate.gate.errors import RategateError
from rategate.gate.terms import Axis, Grid, plural
from rategate.report.document import (
    MOST,
    bullets,
    capped,
    clip,
    columns,
    grid,
    joined_blocks,
    markdown,
    new_failures,
    pass_or_fail,
    plain,
    rest,
    terminal,
    unlinked,
)
from rategate.report.explain import Account, ExplainedRoll, finding_lines, judges_reasons
from rategate.report.notes import doubts

_CAUTION = "At small k the test can miss one collapse among many flaky cells: look at every SUSPECT cell."
COMMENT_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
EXPLAINED = 5  # cells


def axes_table(diff: Diff) -> Grid:
    """Both axes side by side, one row a detector, regressions first."""
    rows: dict[str, dict[Axis, str]] = {}
    for comparison in sorted(diff.comparisons, key=lambda comparison: comparison.p_value):
        rows.setdefault(comparison.detector, {})[comparison.axis] = _outcome(comparison)
    body = [[detector, *(row.get(axis, "not compared") for axis in Axis)] for detector, row in rows.items()]
    return [["detector", "recall", "precision"], *body]


def changes_table(changes: list[Change]) -> Grid:
    return [["cell", "detector", "axis", "before", "after", "change"]] + [
        [c.pair.cell_id, c.pair.detector, c.pair.axis.value, c.before.told, c.after.told, _remarks(c)] for c in changes
    ]


def net_line(diff: Diff) -> str:
    """Which of two detectors is better, on each axis. Empty for a diff against a base."""
    parts = []
    for one in diff.comparisons if diff.between else ():
        if net := one.net:
            interval = f"95% {net.low:+.2f} to {net.high:+.2f}"
            parts.append(f"{one.axis} {net.direction}, net {net.mean:+.2f} ({interval}; {_moved(one)})")
    return f"{diff.title}: {'; '.join(parts)}" if parts else ""


def promises(diff: Diff) -> list[str]:
    """What each comparison that passes has shown, or could not have seen."""
    return [result.text for result in diff.results if result.state == "passed"]


def listed(diff: Diff) -> list[str]:
    """What passes, but a reviewer must see."""
    return [result.text for result in diff.results if result.text and result.state in ("accepted", "noted")]


def caution(diff: Diff) -> str:
    """What to add to a pass that has SUSPECT cells; else nothing."""
    return _CAUTION if diff.passed and any(change.suspect and not change.left_out for change in diff.changes) else ""


def _moved(comparison: Comparison) -> str:
    return f"{len(comparison.fell)} fell, {len(comparison.rose)} rose of {plural(len(comparison.cells), 'cell')}"


def _outcome(comparison: Comparison) -> str:
    left_out = Counter(change.left_out for change in comparison.cells if change.left_out)
    apart = "".join(f", {count} left out ({why})" for why, count in sorted(left_out.items()))
    return f"{'REGRESSION: ' if comparison.regressed else ''}{_moved(comparison)}{apart}; {comparison.p_text}"


def _remarks(change: Change) -> str:
    remarks = [_direction(change)]
    if change.label:
        remarks.append(f"before: {change.label}")
    if change.left_out:
        remarks.append(f"left out ({change.left_out})")
    rose = change.after.errors > change.before.errors
    if rose:
        remarks.append(f"errors rose from {change.before.errors} to {change.after.errors}")
    remarks += [doubt for doubt in doubts(change.after) if not (rose and "error" in doubt)]
    return ", ".join(remarks)


def _direction(change: Change) -> str:
    if change.state in ("regressed", "open"):
        return f"{change.state.upper()}, {change.evidence_text}"
    if change.suspect:
        return "SUSPECT"
    if change.drop > 0:
        return "fell"
    return "rose" if change.drop else "same"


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


def comment_markdown(diffs: dict[str, Diff], accounts: dict[str, Account]) -> str:
    """All domains, the red ones first, in the size of one comment."""
    share = COMMENT_BYTES // len(diffs)
    red_first = sorted(diffs, key=lambda name: diffs[name].passed)
    return "\n".join(
        _fitted([*diff_blocks(name, diffs[name]), *_folds(accounts.get(name))], share) for name in red_first
    )


def diff_blocks(name: str, diff: Diff) -> list[str]:
    return [
        f"## {markdown(net)}" if (net := net_line(diff)) else "",
        f"## {'PASS' if diff.passed else 'FAIL'}: {diff.headline}",
        markdown(f"Domain {name}, {diff.title}, at alpha {diff.alpha:g}."),
        grid(axes_table(diff)),
        grid(changes_table(diff.changes)),
        bullets([f"error: {cause}" for cause in diff.causes]),
        bullets(promises(diff)),
        bullets(listed(diff) + [f"note: {note}" for note in diff.notes]),
        caution(diff),
    ]


def _folds(account: Account | None) -> Iterator[str]:
    for story in account.stories if account else ():
        pair, edit = story.pair, account and account.edits.get(story.pair.detector)
        parts = []
        if edit and (edit.text or edit.settings):
            parts += ["What changed:", _fenced(edit.text + "\n".join(edit.settings), "diff")]
        for title, judged in zip(("Before", "After"), story.contrast(), strict=True):
            if judged:
                parts += [f"{title}, {judged.outcome.kind}: {markdown(clip(judged.outcome.why, 300))}", _said(judged)]
                parts += [f"The judge: {markdown(clip(why, 300))}" for why in judges_reasons(judged)[:1]]
        if parts:
            summary = html.escape(plain(clip(f"{pair.cell_id} ({pair.detector}, {pair.axis})", 200)), quote=False)
            summary = unlinked(summary)
            yield joined_blocks(f"<details><summary>Why: {summary}</summary>", *parts, "</details>").rstrip()


def _said(judged: ExplainedRoll) -> str:
    matches = [f"[{mark}] {clip(text, 300)}\n" for mark, text in finding_lines(judged)[:3] if mark == "MATCH"]
    said = "".join(matches) + (judged.answer or "")
    return _fenced(said, "text") if said.strip() else ""


def _fenced(text: str, label: str) -> str:
    """The fence is longer than any run of backticks inside, so nothing in the text can close it."""
    body = terminal(clip(text, 2500).splitlines())
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{label}\n{body}{fence}"


def _fitted(blocks: list[str], room: int) -> str:
    """Whole blocks are left out, so that no fence or fold stays open. The verdict always stays."""
    blocks = list(filter(None, blocks))
    kept = blocks[:1]
    room -= len(blocks[0]) + 100
    for block in blocks[1:]:
        size = len(block.encode()) + 2
        if size <= room:
            kept.append(block)
            room -= size
    if len(kept) < len(blocks):
        kept.append("Some parts did not fit; `rategate diff` prints them.")
    return joined_blocks(*kept)
