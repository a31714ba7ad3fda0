"""One document, three forms: blocks are built once, and written as terminal text, Markdown or HTML.

Ids, rules and answers are users' text, and a model's answer can hold anything. So blocks take bare strings, and
all escaping happens here: nothing in them can steer a terminal, command a CI runner, or become markup or a link.
Each form has its own idea of too long. A terminal and a comment count what they leave out, and a page folds it.
"""

import html
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from rategate.gate.errors import RategateError
from rategate.gate.terms import Grid, plural

MOST, FEW = 20, 5  # lines of one kind in a terminal
INDENT = " " * 7
MOST_IN_MARKDOWN = 25
WHOLE, OPEN_ROWS = 20, 10  # on a page, up to WHOLE rows are never folded; of more, OPEN_ROWS stay in the open
TABLE_BYTES = 300_000  # so that a page of 1,000 cells stays under 3 MB
LONGEST = 50_000  # characters of one answer, or of one quoted line
NARROW = 4  # on a small screen, a table with more columns becomes a list of cards
PROSE = 40  # a longer table cell wraps
GOOD, LOW, BAD = "✓", "▼", "✗"
_COLOURS = {GOOD: "good", LOW: "low", BAD: "bad"}

# Control codes, direction overrides, and what neither UTF-8 nor XML can carry.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SPACES = str.maketrans("\t\r\n", "   ")
_COMMAND = re.compile(r"(`(?:rategate|git) [\w .,/=:'~^+-]*`)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is not emphasis, so ids such as gpt-4__S1 stay as they are.
_MARKUP = re.compile(r"(?P<word>(?<=[^\W_])_+(?=[^\W_]))|[\\`*_\[\]|~$&<>]")
_AUTOLINK = re.compile(r"(?i)@|:(?=//|[\w+-]+:)|www(?=\.)|#")


class Block(Struct, frozen=True):
    """A part of a document. A block with no content is empty in every form, so callers need not leave it out."""

    def lines(self) -> list[str]:
        """Return the block's lines, unescaped. The function `terminal` escapes them."""
        raise NotImplementedError

    def markdown(self) -> str:
        raise NotImplementedError

    def html(self) -> str:
        raise NotImplementedError


class Heading(Block, frozen=True):
    title: str
    level: int = 2

    def lines(self) -> list[str]:
        return [f"== {self.title} =="]

    def markdown(self) -> str:
        return f"{'#' * self.level} {_as_markdown(self.title)}" if self.title else ""

    def html(self) -> str:
        """Return the heading. A section gets an id, by the rule that the notebook's Markdown headings follow."""
        target = f' id="{_as_html(self.title.replace(" ", "-"))}"' if self.level == 2 else ""
        return f"<h{self.level}{target}>{_as_html(self.title)}</h{self.level}>"


class Paragraph(Block, frozen=True):
    """A paragraph. Begin it, and each item of a list, with our own word: users' text could open a block of Markdown."""

    text: str
    look: str = ""  # a class of record.css

    def lines(self) -> list[str]:
        return [self.text] if self.text else []

    def markdown(self) -> str:
        return _as_markdown(self.text)

    def html(self) -> str:
        words = _with_code(self.text) if self.look == "aside" else _as_html(self.text)
        return _element("p", self.look, words) if words else ""


class Items(Block, frozen=True):
    items: Sequence[str]
    look: str = ""

    def lines(self) -> list[str]:
        return capped(self.items)

    def markdown(self) -> str:
        shown = [clip(item, 1500) for item in self.items[:MOST_IN_MARKDOWN]]
        if left_out := len(self.items) - len(shown):
            shown.append(f"and {left_out} more")
        return "\n".join(f"- {_as_markdown(item)}" for item in shown)

    def html(self) -> str:
        entries = [f"<li>{_with_code(item)}</li>" for item in self.items]
        if len(entries) <= WHOLE:
            return self._list(entries) if entries else ""
        folded = _fitted(entries[OPEN_ROWS:], TABLE_BYTES // 2, "<li>{}</li>")
        return self._list(entries[:OPEN_ROWS]) + _details(f"{len(entries) - OPEN_ROWS} more", self._list(folded))

    def _list(self, entries: list[str]) -> str:
        return _element("ul", self.look, "".join(entries))


class Table(Block, frozen=True):
    grid: Grid  # the header first
    empty: str = ""  # what a page says in place of no rows
    open_rows: int = OPEN_ROWS
    long: bool = False  # it is the document's subject, so Markdown has all of it, and a terminal several screens

    def lines(self) -> list[str]:
        if self.long:
            return columns(self.grid, 5 * MOST)
        return ["", *columns(self.grid)] if self.grid[1:] else []

    def markdown(self) -> str:
        header, *rows = self.grid
        if not rows:
            return ""
        shown = rows if self.long else rows[:MOST_IN_MARKDOWN]
        lines = []
        for row in [header, ["---"] * len(header), *shown]:
            lines.append("| " + " | ".join(_as_markdown(clip(cell, 200)) for cell in row) + " |")
        if left_out := len(rows) - len(shown):
            lines.append(f"\n... and {left_out} more.")
        return "\n".join(lines)

    def html(self) -> str:
        """Return the table without its empty columns. The later rows of a long table are folded."""
        with_content = [column for column in zip(*self.grid, strict=True) if any(column[1:])]
        if not with_content:
            return aside(self.empty).html()
        names, *body = zip(*with_content, strict=True)
        rows = [f"<tr>{''.join(map(_table_cell, row))}</tr>\n" for row in body]
        if len(rows) <= WHOLE:
            return _table(names, rows)
        folded = _fitted(rows[self.open_rows :], TABLE_BYTES, f'<tr><td colspan="{len(names)}">{{}}</td></tr>')
        first = _table(names, rows[: self.open_rows]) if self.open_rows else ""
        return first + _details(plural(len(rows) - self.open_rows, "more row"), _table(names, folded))


class Quoted(Block, frozen=True):
    """Someone else's text, line for line, set apart so that it cannot pass for rategate's words."""

    quoted: list[str]
    language: str = "text"  # or "diff"

    def lines(self) -> list[str]:
        return [f"| {line}" for line in self.quoted]

    def markdown(self) -> str:
        """Return a fenced block. The fence is longer than any run of backticks inside, so the text cannot close it."""
        body = terminal(clip("\n".join(self.quoted), 2500).splitlines())
        longest_run = max(map(len, re.findall("`+", body)), default=0)
        fence = "`" * max(3, longest_run + 1)
        return f"{fence}{self.language}\n{body}{fence}" if body else ""

    def html(self) -> str:
        return _element("div", "quoted", "\n".join(map(self._line, self.quoted))) if self.quoted else ""

    def _line(self, line: str) -> str:
        is_change = self.language == "diff" and not line.startswith(("+++ ", "--- "))
        tag = {"+": "ins", "-": "del"}.get(line[:1]) if is_change else None
        return _element(tag or "span", "", _as_html(line, LONGEST))


class Group(Block, frozen=True):
    """Blocks one after the other. A whole document is a group too."""

    blocks: Sequence[Block]
    look: str = ""

    def lines(self) -> list[str]:
        return [line for block in self.blocks for line in block.lines()]

    def markdown(self) -> str:
        return "\n\n".join(filter(None, (block.markdown() for block in self.blocks)))

    def html(self) -> str:
        return _element("div", self.look, page(*self.blocks).markup)


class Fold(Block, frozen=True):
    summary: str
    blocks: Sequence[Block]
    is_open: bool = False  # on a page; a comment's folds are all shut

    def markdown(self) -> str:
        summary = _unlinked(html.escape(plain(clip(self.summary, 205)), quote=False))
        return f"<details><summary>{summary}</summary>\n\n{Group(self.blocks).markdown()}\n\n</details>"

    def html(self) -> str:
        return _details(self.summary, page(*self.blocks).markup, self.is_open)


class Html(Block, frozen=True):
    """Finished markup, which a page or a notebook shows as it is. The functions `page` and `filled` make it."""

    markup: str

    def html(self) -> str:
        return self.markup

    def _repr_html_(self) -> str:
        return f'<div class="rategate tex2jax_ignore mathjax_ignore">{self.markup}</div>'  # or `$` opens a formula

    def __repr__(self) -> str:
        return "<part of the verification record>"


def aside(text: str) -> Paragraph:
    """Return a remark in small print, with its `commands` set as code."""
    return Paragraph(text, "aside")


def alarm(text: str) -> Paragraph:
    return Paragraph(text, "alarm")


# Terminal text


def plain(text: str) -> str:
    """Return the text as one line, with its control codes made visible. Markdown and HTML start from this too."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], text.translate(_SPACES))


def terminal(lines: Iterable[str]) -> str:
    """Join lines for printing. GitHub obeys `::` at a line's start and `##[` anywhere, so both are escaped."""
    return "".join(re.sub(r"^(\s*):(?=:)", r"\1\\:", plain(line)).replace("##[", "##\\[") + "\n" for line in lines)


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a long text, and say so. The end stays, since a review ends with its conclusion."""
    if len(text) <= most + 50:
        return text
    half = most // 2
    return f"{text[:half]} [... {len(text) - 2 * half:,} characters left out ...] {text[-half:]}"


def capped(lines: Sequence[str], most: int = MOST, what: str = "more") -> list[str]:
    return [*lines[:most], *rest(len(lines) - most, what)]


def rest(count: int, what: str = "more") -> list[str]:
    return [f"{INDENT}... and {count} {what}"] if count > 0 else []


def columns(table: Grid, most: int = MOST) -> list[str]:
    shown = table[: most + 1]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in shown] + rest(len(table) - len(shown))


def failures(causes: list[RategateError]) -> list[str]:
    return capped([f"[FAIL] {clip(str(cause), 2000)}" for cause in causes], 2 * FEW)


def new_failures(causes: list[RategateError], told: set[RategateError]) -> list[str]:
    """Return a line for each cause that is not in `told`, and add it there. So a cause is printed only once."""
    new = [cause for cause in causes if cause not in told]
    told.update(new)
    return failures(new) if new or not causes else ["[FAIL] for the cause above"]


def pass_or_fail(name: str, passed: bool) -> str:
    return f"{'PASS' if passed else 'FAIL'}: {name}"


# Markdown


def markdown(*blocks: Block) -> str:
    return Group(blocks).markdown() + "\n"


def _as_markdown(text: str) -> str:
    """Escape text so that it makes no markup, link or mention. A command stays code, so that it can be pasted."""
    parts = _COMMAND.split(plain(text))
    return "".join(part if index % 2 else _inert(part) for index, part in enumerate(parts))


def _inert(text: str) -> str:
    return _unlinked(_MARKUP.sub(lambda found: found["word"] or _ENTITIES.get(found[0], "\\" + found[0]), text))


def _unlinked(text: str) -> str:
    """Put a zero-width space into whatever GitHub would turn into a link or a mention."""
    return _AUTOLINK.sub(r"\g<0>&#8203;", text)


# HTML


def page(*blocks: Block) -> Html:
    return Html("".join(block.html() for block in blocks))


def filled(template: str, *values: Block | str, most: int = 2000) -> Html:
    """Fill each `{}` of our own markup with a block, or with an escaped text."""
    parts = [value.html() if isinstance(value, Block) else _as_html(value, most) for value in values]
    return Html(template.format(*parts))


def _as_html(text: str, most: int = 2000) -> str:
    return html.escape(plain(shortened(text, most)))


def _with_code(text: str) -> str:
    """Escape the text, and set its `commands` and hashes as code."""
    return re.sub(r"`([^`]+)`|^([0-9a-f]{64})$", r"<code>\1\2</code>", _as_html(text))


def _element(tag: str, look: str, markup: str) -> str:
    return f'<{tag} class="{look}">{markup}</{tag}>' if look else f"<{tag}>{markup}</{tag}>"


def _details(summary: str, markup: str, is_open: bool = False) -> str:
    return f"<details{' open' if is_open else ''}><summary>{_as_html(summary)}</summary>{markup}</details>"


def _table(names: Sequence[str], rows: list[str]) -> str:
    """Return a table. It carries its columns' names as CSS variables, which a narrow screen shows as labels."""
    labels = "".join(f"--c{n}:'{re.sub(r'[^A-Za-z0-9 _]', ' ', name)}: ';" for n, name in enumerate(names, 1))
    head = "".join(f"<th>{_as_html(name)}</th>" for name in names)
    body = f"<thead><tr>{head}</tr></thead><tbody>\n{''.join(rows)}</tbody>"
    look = "scroll wide" if len(names) > NARROW else "scroll"
    return f'<div class="{look}"><table style="{labels}">{body}</table></div>'


def _table_cell(text: str) -> str:
    width = "prose" if len(text) > PROSE else ""
    return _element("td", _COLOURS.get(text[:1], width), _with_code(text))


def _fitted(rows: list[str], room: int, gap: str) -> list[str]:
    """Cut rows from the middle until the rest fit in `room` bytes, so that both the worst and the best stay."""
    size = len("".join(rows).encode())
    if size <= room:
        return rows
    half = max(1, len(rows) * room // size // 2)
    note = gap.format(f"{len(rows) - 2 * half} in between are left out; <code>rategate.load</code> has them all.")
    return [*rows[:half], note, *rows[-half:]]
