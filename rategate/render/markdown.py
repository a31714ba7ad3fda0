"""Markdown: the ledger, a pull request's comment, and the summary of a CI job."""

import html
import re
from collections.abc import Iterator

from rategate.check import Check
from rategate.diff.changes import Diff
from rategate.explain import Account, Judged
from rategate.gate.ledger import Ledger
from rategate.render.escape import clip, plain, terminal
from rategate.render.lines import Table
from rategate.render.showing import finding_lines
from rategate.render.tables import axes_table, caution, changes_table, ledger_notes, ledger_table, listed, net_line

MOST = 25
COMMENT_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
EXPLAINED = 5  # cells

_COMMAND = re.compile(r"(`(?:rategate|git) [\w .,/=:'~^+-]*`)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is not emphasis, so ids such as gpt-4__S1 stay as they are.
_MARKUP = re.compile(r"(?P<word>(?<=[^\W_])_+(?=[^\W_]))|[\\`*_\[\]|~$&<>]")
_AUTOLINK = re.compile(r"(?i)@|:(?=//|[\w+-]+:)|www(?=\.)|#")


def markdown(text: str) -> str:
    """Inline text that makes no markup, link or mention. A command stays code, so that it can be pasted."""
    parts = _COMMAND.split(plain(text))
    return "".join(part if index % 2 else _inert(part) for index, part in enumerate(parts))


def ledger_markdown(name: str, ledger: Ledger) -> str:
    table = ledger_table(ledger)
    gaps = _bullets([f"gap: {gap}" for gap in ledger.gaps])
    return _blocks(
        f"## Ledger: {markdown(name)}", _table(table, len(table)), gaps, *map(markdown, ledger_notes(ledger))
    )


def comment_markdown(diffs: dict[str, Diff], accounts: dict[str, Account]) -> str:
    """All domains, the red ones first, in the size of one comment."""
    share = COMMENT_BYTES // len(diffs)
    red_first = sorted(diffs, key=lambda name: diffs[name].passed)
    return "\n".join(_fitted([*_diff(name, diffs[name]), *_folds(accounts.get(name))], share) for name in red_first)


def summary_markdown(check: Check) -> str:
    gates = [[gate.name, "PASS" if gate.passed else "FAIL", gate.summary] for gate in check.gates]
    causes = [f"{gate.name}: {cause}" for gate in check.gates if gate.name != "diff" for cause in gate.causes]
    return _blocks(
        f"## rategate, {markdown(check.domain.name)}: {'green' if check.passed else 'RED'}",
        _table([["gate", "result", "scope"], *gates]),
        _bullets(causes),
        *map(markdown, ledger_notes(check.ledger)),
        *(_diff(check.domain.name, check.diff) if check.diff else ()),
    )


def _diff(name: str, diff: Diff) -> list[str]:
    return [
        f"## {markdown(net)}" if (net := net_line(diff)) else "",
        f"## {'PASS' if diff.passed else 'FAIL'}: {diff.headline}",
        markdown(f"Domain {name}, {diff.title}, at alpha {diff.alpha:g}."),
        _table(axes_table(diff)),
        _table(changes_table(diff.changes)),
        _bullets([f"error: {cause}" for cause in diff.causes]),
        _bullets(listed(diff) + [f"note: {note}" for note in diff.notes]),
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
        if parts:
            summary = html.escape(plain(clip(f"{pair.cell_id} ({pair.detector}, {pair.axis})", 200)), quote=False)
            summary = _AUTOLINK.sub(r"\g<0>&#8203;", summary)
            yield _blocks(f"<details><summary>Why: {summary}</summary>", *parts, "</details>").rstrip()


def _said(judged: Judged) -> str:
    matches = [f"[{mark}] {clip(text, 300)}\n" for mark, text in finding_lines(judged)[:3] if mark == "MATCH"]
    said = "".join(matches) + (judged.roll.answer or "")
    return _fenced(said, "text") if said.strip() else ""


def _fenced(text: str, label: str) -> str:
    """The fence is longer than any run of backticks inside, so nothing in the text can close it."""
    body = terminal(clip(text, 2500).splitlines())
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{label}\n{body}{fence}"


def _inert(text: str) -> str:
    escaped = _MARKUP.sub(lambda found: found["word"] or _ENTITIES.get(found[0], "\\" + found[0]), text)
    return _AUTOLINK.sub(r"\g<0>&#8203;", escaped)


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
    return _blocks(*kept)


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
    return "\n".join(f"- {markdown(clip(item, 1500))}" for item in items[:MOST] + rest)
