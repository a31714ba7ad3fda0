"""Building blocks of Markdown. Whatever passes through here is escaped."""

import re

from rategate.render.escape import clip, plain
from rategate.terms import Grid

MOST = 25

_COMMAND = re.compile(r"(`(?:rategate|git) [\w .,/=:'~^+-]*`)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is not emphasis, so ids such as gpt-4__S1 stay as they are.
_MARKUP = re.compile(r"(?P<word>(?<=[^\W_])_+(?=[^\W_]))|[\\`*_\[\]|~$&<>]")
_AUTOLINK = re.compile(r"(?i)@|:(?=//|[\w+-]+:)|www(?=\.)|#")


def markdown(text: str) -> str:
    """Inline text that makes no markup, link or mention. A command stays code, so that it can be pasted."""
    parts = _COMMAND.split(plain(text))
    return "".join(part if index % 2 else _inert(part) for index, part in enumerate(parts))


def _inert(text: str) -> str:
    escaped = _MARKUP.sub(lambda found: found["word"] or _ENTITIES.get(found[0], "\\" + found[0]), text)
    return unlinked(escaped)


def unlinked(text: str) -> str:
    """With a zero-width space in whatever would become a link or a mention."""
    return _AUTOLINK.sub(r"\g<0>&#8203;", text)


def joined_blocks(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def grid(table: Grid, most: int = MOST) -> str:
    header, *rows = table
    if not rows:
        return ""
    shown = [header, ["---"] * len(header), *rows[:most]]
    lines = ["| " + " | ".join(markdown(clip(cell, 200)) for cell in row) + " |" for row in shown]
    return "\n".join(lines) + (f"\n\n... and {len(rows) - most} more." if len(rows) > most else "")


def bullets(items: list[str]) -> str:
    """Each item begins with a word of ours, so users' text cannot open a block."""
    rest = [f"and {len(items) - MOST} more"] if len(items) > MOST else []
    return "\n".join(f"- {markdown(clip(item, 1500))}" for item in items[:MOST] + rest)
