"""Building blocks of the verification record. Whatever passes through here is escaped."""

import base64
import html
import io
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from msgspec import Struct
from pandas import DataFrame, isna

from rategate.frames.records import UNREADABLE
from rategate.render.escape import clip, plain
from rategate.render.record.figures import Picture
from rategate.terms import Status
from rategate.wording import decimal, plural, some

GOOD, LOW, BAD = "✓", "▼", "✗"
MARKS: dict[str, str] = dict.fromkeys(Status, BAD) | {UNREADABLE: BAD, Status.OK: GOOD, Status.BELOW_FLOOR: LOW}
CLASSES = {GOOD: "good", LOW: "low", BAD: "bad"}
WHOLE, OPEN_ROWS = 20, 10  # a table of up to WHOLE rows is never folded
TABLE_BYTES = 800_000
QUIET = {"errors", "overruled", "unmatched"}  # columns in which 0 is not worth a look
PROSE = 40  # a longer table cell wraps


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


def table(frame: DataFrame, empty: str = "None.", open_rows: int = OPEN_ROWS) -> Html:
    """The first rows in the open, and the rest behind a fold. A column that says nothing is dropped."""
    columns = {str(name): [_word(name, value) for value in frame[name].tolist()] for name in frame.columns}
    columns = {name: words for name, words in columns.items() if any(words)}
    if not columns:
        return Html(aside(empty))
    rows = [f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in zip(*columns.values(), strict=True)]
    if len(rows) <= WHOLE:
        return Html(_grid(list(columns), "".join(rows)))
    rest = _within(rows[open_rows:], TABLE_BYTES, f'<tr><td colspan="{len(columns)}">{{}}</td></tr>')
    more = fold(plural(len(rows) - open_rows, "more row"), _grid(list(columns), rest))
    return Html((_grid(list(columns), "".join(rows[:open_rows])) if open_rows else "") + more)


def pictures(
    *found: Picture | None, empty: str = "Nothing is routed or measured, so there is nothing to draw."
) -> Html:
    return Html("".join(_picture(picture) for picture in found if picture) or aside(empty))


def _within(rows: list[str], room: int, gap: str) -> str:
    """What does not fit is cut from the middle, so that both the worst and the best stay."""
    size = len("".join(rows).encode())
    if size <= room:
        return "".join(rows)
    half = max(1, len(rows) * room // size // 2)
    note = gap.format(f"{len(rows) - 2 * half} in between are left out; <code>rategate.load</code> has them all.")
    return "".join([*rows[:half], note, *rows[-half:]])


def _word(column: str, value: Any) -> str:
    if isinstance(value, list):
        return some([str(item) for item in value], 3)
    if isna(value) is True or value is False or (column in QUIET and value == 0):
        return ""
    if value is True:
        return "yes"
    if isinstance(value, float):
        return decimal(value, 3 if column == "rate" else 2)
    if column == "status" and value in MARKS:
        return f"{MARKS[value]} {value}"
    return str(value)


def _grid(names: list[str], rows: str) -> str:
    """The table carries its columns' names as variables, which a narrow screen shows in place of the header."""
    labels = "".join(f"--c{n}:'{re.sub(r'[^A-Za-z0-9 _]', ' ', name)}: ';" for n, name in enumerate(names, 1))
    head = "".join(f"<th>{text(name)}</th>" for name in names)
    body = f"<thead><tr>{head}</tr></thead><tbody>\n{rows}</tbody>"
    return f'<div class="scroll"><table style="{labels}">{body}</table></div>'


def _cell(value: str) -> str:
    kind = CLASSES.get(value[:1]) or (len(value) > PROSE and "prose")
    return f'<td class="{kind}">{message(value)}</td>' if kind else f"<td>{message(value)}</td>"


def _picture(picture: Picture) -> str:
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "rategate", "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        picture.figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    image = f'<img alt="{text(picture.title)}. {text(picture.caption)}" src="{source}">'
    figure = f"<figure>{image}<figcaption>{text(picture.caption)}</figcaption></figure>"
    return fold(picture.title, figure, is_open=not picture.partial)
