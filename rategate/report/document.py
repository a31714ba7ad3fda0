"""Keep users' text as text: in a terminal and a CI log. Every other form starts from `plain`.

What all terminal output shares.

Building blocks of Markdown. Whatever passes through here is escaped.

Building blocks of the verification record. Whatever passes through here is escaped.
"""

import html
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from rategate.gate.errors import RategateError
from rategate.gate.terms import Grid

# Control codes, direction overrides, and what neither UTF-8 nor XML can carry.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SPACES = str.maketrans("\t\r\n", "   ")
MOST = 20  # lines of one kind
FEW = 5
INDENT = " " * 7
MOST_IN_MARKDOWN = 25
_COMMAND = re.compile(r"(`(?:rategate|git) [\w .,/=:'~^+-]*`)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is not emphasis, so ids such as gpt-4__S1 stay as they are.
_MARKUP = re.compile(r"(?P<word>(?<=[^\W_])_+(?=[^\W_]))|[\\`*_\[\]|~$&<>]")
_AUTOLINK = re.compile(r"(?i)@|:(?=//|[\w+-]+:)|www(?=\.)|#")
GOOD, LOW, BAD = "✓", "▼", "✗"
WHOLE, OPEN_ROWS = 20, 10  # a table of up to WHOLE rows is never folded
TABLE_BYTES = 800_000


def plain(text: str) -> str:
    """One line that no terminal obeys."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], text.translate(_SPACES))


def terminal(lines: Iterable[str]) -> str:
    """Lines that no CI runner obeys either: GitHub reads `::` at a line's start, and `##[` anywhere."""
    return "".join(re.sub(r"^(\s*):(?=:)", r"\1\\:", plain(line)).replace("##[", "##\\[") + "\n" for line in lines)


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def capped(lines: Sequence[str], most: int = MOST, what: str = "more") -> list[str]:
    return [*lines[:most], *rest(len(lines) - most, what)]


def rest(count: int, what: str = "more") -> list[str]:
    return [f"{INDENT}... and {count} {what}"] if count > 0 else []


def columns(table: Grid, most: int = MOST) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table[: most + 1], strict=True)]
    return capped(["  ".join(map(str.ljust, row, widths)).rstrip() for row in table], most + 1)


def failures(causes: list[RategateError]) -> list[str]:
    return capped([f"[FAIL] {clip(str(cause), 2000)}" for cause in causes], 2 * FEW)


def new_failures(causes: list[RategateError], told: set[RategateError]) -> list[str]:
    """A cause that fails several gates is told under the first, and added to `told`."""
    new = [cause for cause in causes if cause not in told]
    told.update(new)
    return failures(new) if new or not causes else ["[FAIL] for the cause above"]


def pass_or_fail(name: str, passed: bool) -> str:
    return f"{'PASS' if passed else 'FAIL'}: {name}"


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


def grid(table: Grid, most: int = MOST_IN_MARKDOWN) -> str:
    header, *rows = table
    if not rows:
        return ""
    shown = [header, ["---"] * len(header), *rows[:most]]
    lines = ["| " + " | ".join(markdown(clip(cell, 200)) for cell in row) + " |" for row in shown]
    return "\n".join(lines) + (f"\n\n... and {len(rows) - most} more." if len(rows) > most else "")


def bullets(items: list[str]) -> str:
    """Each item begins with a word of ours, so users' text cannot open a block."""
    rest = [f"and {len(items) - MOST_IN_MARKDOWN} more"] if len(items) > MOST_IN_MARKDOWN else []
    return "\n".join(f"- {markdown(clip(item, 1500))}" for item in items[:MOST_IN_MARKDOWN] + rest)


class Html(Struct, frozen=True):
    """Markup that a notebook shows as it is."""

    markup: str

    def _repr_html_(self) -> str:
        return f'<div class="rategate">{self.markup}</div>'

    def __repr__(self) -> str:
        return "<part of the verification record>"


def style() -> str:
    """It travels in the first output, so that Jupyter shows what the record shows."""
    return f"<style>{Path(__file__).with_name('record.css').read_text('utf-8')}</style>"


def text(value: str, most: int = 2000) -> str:
    return html.escape(plain(clip(value, most)))


def message(value: str) -> str:
    """Text with its `commands` and hashes set as code."""
    return re.sub(r"`([^`]+)`|^([0-9a-f]{64})$", r"<code>\1\2</code>", text(value))


def items(values: Iterable[str], kind: str = "") -> str:
    """A list, folded past its first items."""
    entries = [f"<li>{message(value)}</li>" for value in values]
    if len(entries) <= WHOLE:
        return f'<ul class="{kind}">{"".join(entries)}</ul>' if entries else ""
    rest = _within(entries[OPEN_ROWS:], TABLE_BYTES // 4, "<li>{}</li>")
    more = fold(f"{len(entries) - OPEN_ROWS} more", f'<ul class="{kind}">{rest}</ul>')
    return f'<ul class="{kind}">{"".join(entries[:OPEN_ROWS])}</ul>{more}'


def anchor(title: str) -> str:
    """As the notebook's own headings get theirs."""
    return title.replace(" ", "-")


def heading(title: str) -> str:
    return f'<h2 id="{anchor(title)}">{title}</h2>'


def aside(value: str) -> str:
    return f'<p class="aside">{message(value)}</p>'


def fold(summary: str, markup: str, is_open: bool = False) -> str:
    return f"<details{' open' if is_open else ''}><summary>{text(summary)}</summary>{markup}</details>"


def _within(rows: list[str], room: int, gap: str) -> str:
    """What does not fit is cut from the middle, so that both the worst and the best stay."""
    size = len("".join(rows).encode())
    if size <= room:
        return "".join(rows)
    half = max(1, len(rows) * room // size // 2)
    note = gap.format(f"{len(rows) - 2 * half} in between are left out; <code>rategate.load</code> has them all.")
    return "".join([*rows[:half], note, *rows[-half:]])
