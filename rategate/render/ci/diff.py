"""A diff in Markdown, as a pull request's comment."""

import html
import re
from collections.abc import Iterator

from rategate.diff.changes import Diff
from rategate.explain.account import Account, Judged
from rategate.render.ci.markdown import bullets, grid, joined_blocks, markdown, unlinked
from rategate.render.escape import clip, plain, terminal
from rategate.render.shared.diff import axes_table, caution, changes_table, listed, net_line, promises
from rategate.render.shared.findings import finding_lines, judges_reasons

COMMENT_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
EXPLAINED = 5  # cells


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


def _said(judged: Judged) -> str:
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
