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

from rategate.render.escape import clip, plain
from rategate.render.figures import Picture
from rategate.terms import Status
from rategate.wording import decimal, some

GOOD, LOW, BAD = "✓", "▼", "✗"
MARKS = dict.fromkeys(Status, BAD) | {Status.OK: GOOD, Status.BELOW_FLOOR: LOW}
WHOLE, OPEN_ROWS, MOST_ROWS = 20, 10, 400  # a table of up to WHOLE rows is never folded
QUIET = {"errors"}  # columns in which 0 is not worth a look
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


def items(values: Iterable[str], kind: str = "") -> str:
    body = "".join(f"<li>{_message(value)}</li>" for value in values)
    return f'<ul class="{kind}">{body}</ul>' if body else ""


def aside(value: str) -> str:
    return f'<p class="aside">{text(value)}</p>'


def table(frame: DataFrame, empty: str = "None.", open_rows: int = OPEN_ROWS) -> Html:
    """The first rows in the open, more behind a fold, and a count of the rest."""
    if frame.empty:
        return Html(aside(empty))
    frame = _in_words(frame)
    if len(frame) <= WHOLE:
        return Html(_rows(frame))
    markup, folded = _rows(frame[:open_rows]), frame[open_rows:MOST_ROWS]
    markup += f"<details><summary>{len(folded)} more</summary>{_rows(folded)}</details>"
    if len(frame) > MOST_ROWS:
        markup += aside(f"Shown: the first {MOST_ROWS} of {len(frame)} rows; {len(frame) - MOST_ROWS} are left out.")
    return Html(markup)


def _in_words(frame: DataFrame) -> DataFrame:
    """Any frame as text. A column that says nothing in every row is dropped."""
    columns = {}
    for name in frame.columns:
        words = [_word(name, value) for value in frame[name].tolist()]
        if any(words):
            columns[str(name)] = words
    return DataFrame(columns, dtype=object)


def _word(column: str, value: Any) -> str:
    if isinstance(value, list):
        return some([str(item) for item in value], 3)
    if isna(value) or value is False or (column in QUIET and value == 0):
        return ""
    if value is True:
        return "yes"
    if isinstance(value, float):
        return decimal(value, 2 if column in ("low", "high") else 3)
    if column == "status" and value in MARKS:
        return f"{MARKS[value]} {value}"
    return str(value)


def _rows(frame: DataFrame) -> str:
    """Each cell carries its column's name, which a narrow screen shows in place of the header."""
    names = [text(name) for name in frame.columns]
    head = "".join(f"<th>{name}</th>" for name in names)
    body = "".join(f"<tr>{''.join(map(_cell, names, row))}</tr>\n" for row in frame.itertuples(index=False))
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div>'


def _cell(name: str, value: str) -> str:
    kind = {GOOD: "good", LOW: "low", BAD: "bad"}.get(value[:1]) or ("prose" if len(value) > PROSE else "")
    return f'<td data-name="{name}" class="{kind}">{_message(value)}</td>'


def _message(value: str) -> str:
    """Text with its `commands` and hashes set as code."""
    return re.sub(r"`([^`]+)`|^([0-9a-f]{64})$", r"<code>\1\2</code>", text(value, 700))


def pictures(
    *found: Picture | None, empty: str = "Nothing is routed or measured, so there is nothing to draw."
) -> Html:
    return Html("".join(_picture(picture) for picture in found if picture) or aside(empty))


def _picture(picture: Picture) -> str:
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "rategate", "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        picture.figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    image = f'<img alt="{text(picture.title)}. {text(picture.caption)}" src="{source}">'
    return f"<h3>{text(picture.title)}</h3><figure>{image}<figcaption>{text(picture.caption)}</figcaption></figure>"
