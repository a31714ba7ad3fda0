"""Markdown: the ledger, a pull request's comment, and the summary of a CI job."""

import re

from rategate.check import Check
from rategate.diff.changes import Diff
from rategate.gate.ledger import Ledger
from rategate.render.escape import clip, plain
from rategate.render.lines import Table
from rategate.render.tables import axes_table, caution, changes_table, ledger_table, listed
from rategate.wording import MUTANT_NOTE, pinned_note

MOST = 25

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is not emphasis, so ids such as gpt-4__S1 stay as they are.
_MARKUP = re.compile(r"(?P<word>(?<=[^\W_])_+(?=[^\W_]))|[\\`*_\[\]|~$&<>]")
_AUTOLINK = re.compile(r"(?i)@|:(?=//|[\w+-]+:)|www(?=\.)|#")


def markdown(text: str) -> str:
    """Inline text that makes no markup, link or mention."""
    escaped = _MARKUP.sub(lambda found: found["word"] or _ENTITIES.get(found[0], "\\" + found[0]), plain(text))
    return _AUTOLINK.sub(r"\g<0>&#8203;", escaped)


def ledger_markdown(name: str, ledger: Ledger) -> str:
    table = ledger_table(ledger)
    return _blocks(
        f"## Ledger: {markdown(name)}",
        _table(table, len(table)),
        _bullets([f"gap: {gap}" for gap in ledger.gaps]),
        markdown(pinned_note(ledger.pinned)) if ledger.pinned else "",
        MUTANT_NOTE,
    )


def diffs_markdown(diffs: dict[str, Diff]) -> str:
    red_first = sorted(diffs, key=lambda name: diffs[name].passed)
    return "\n".join(diff_markdown(name, diffs[name]) for name in red_first)


def diff_markdown(name: str, diff: Diff) -> str:
    return _blocks(
        f"## {'PASS' if diff.passed else 'FAIL'}: {diff.headline}",
        markdown(f"Domain {name}, {diff.title}, at alpha {diff.alpha:g}."),
        _table(axes_table(diff)),
        _table(changes_table(diff)),
        _bullets([f"error: {cause}" for cause in diff.causes] + listed(diff)),
        _bullets([f"note: {note}" for note in diff.notes]),
        caution(diff),
    )


def summary_markdown(check: Check) -> str:
    gates = [[gate.name, "PASS" if gate.passed else "FAIL", gate.summary] for gate in check.gates]
    causes = [f"{g.name}: {cause}" for g in check.gates if g.name != "diff" for cause in g.causes]
    return _blocks(
        f"## rategate, {markdown(check.domain.name)}: {'green' if check.passed else 'RED'}",
        _table([["gate", "result", "scope"], *gates]),
        _bullets(causes),
        markdown(pinned_note(check.ledger.pinned)) if check.ledger.pinned else "",
        MUTANT_NOTE,
        diff_markdown(check.domain.name, check.diff).rstrip() if check.diff else "",
    )


def _blocks(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(table: Table, most: int = MOST) -> str:
    header, *rows = table
    if not rows:
        return ""
    shown = [header, ["---"] * len(header), *rows[:most]]
    lines = ["| " + " | ".join(markdown(clip(cell, 200)) for cell in row) + " |" for row in shown]
    return "\n".join(lines) + (f"\n\n... and {len(rows) - most} more." if len(rows) > most else "")


def _bullets(items: list[str]) -> str:
    """Each item begins with a word of ours, so users' text cannot open a block."""
    rest = [f"and {len(items) - MOST} more"] if len(items) > MOST else []
    return "\n".join(f"- {markdown(clip(item, 600))}" for item in items[:MOST] + rest)
