"""Import a table with one roll in each row: CSV as spreadsheets save it, JSON Lines, or a JSON list.

Tables are made by hand and pass through spreadsheets, so titles, separators, numbers and yes or no are read in their
usual spellings. Anything else is an error that names its line: a row that was skipped would change a rate.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from rategate.gate import limits
from rategate.gate.evidence import storable
from rategate.gate.parsing import HEX_HASH, near_misses, parse
from rategate.measure.importers.rows import NO_ANSWER, SIDES, Log, Row, draft, is_review, said_in, scene_side, side


class Columns(NamedTuple):
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()  # these are read too, but a similar title, such as `errors`, is no typing error


ROLLS = Columns(
    ("cell_id", "artifact", "raised", "roll"), ("detector", "class", "run", "prompt_sha256"), ("error", "scan")
)
LABELS = Columns(("says", "finding", "match"))  # of the judge's audit
SEPARATORS = ",;\t|"
TITLE_LINES = 50  # how far down the header may stand
YES_OR_NO = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "1,0"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "0,0"), False),
    **dict.fromkeys(("", "na", "n/a", "#n/a", "<na>", "nan", "null"), None),
}
WHOLE_NUMBER = re.compile(r"0*([0-9]{1,18})([.,]00?)?")  # pandas writes 1.0 in a column with gaps
SCIENTIFIC = re.compile(r"[0-9]([.,][0-9]{1,17})?[eE]\+?[0-9]{1,2}")  # a spreadsheet writes 1E+00
PROMPTFOO_LINES = "is promptfoo's JSON Lines, which names neither its run nor its template; use `--output FILE.json`"
KNOWN_TITLES = (*ROLLS.required, *ROLLS.optional, *ROLLS.extra, *LABELS.required, "scene", "findings", "answer")
_BY_LETTERS = {name.replace("_", ""): name for name in KNOWN_TITLES} | {"prompthash": "prompt_sha256"}
T = TypeVar("T")


def read_csv(text: str, columns: Columns, read_row: Callable[[str, dict[str, str]], T]) -> list[T]:
    """Return what `read_row` makes of each row, given the row's place and its values by column.

    The header may stand below a title, and may come again where tables were joined.
    """
    lines = io.StringIO(text, newline="").readlines()
    above, separator = _find_header(lines[:TITLE_LINES], columns.required)
    for number, line in enumerate(lines[:above], 1):
        titles = [title.strip(' "\r\n').lower() for title in line.split(separator)]
        if len(titles) >= len(ROLLS.required) and SIDES.keys() & titles:
            raise ValueError(f"line {number}: looks like a roll, but stands above the header (line {above + 1})")
    csv.field_size_limit(limits.OUTPUT_BYTES)
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    try:
        header = next(reader)
        where = _positions(tuple(header), columns)
        for fields in reader:
            if fields == header or not "".join(fields).strip():
                continue
            if len(fields) <= max(where.values()) or "".join(fields[len(header) :]).strip():
                raise ValueError(f"has {len(fields)} fields, and the header has {len(header)}")
            rows.append(read_row(f"line {above + reader.line_num}", {name: fields[at] for name, at in where.items()}))
    except (csv.Error, ValueError) as error:
        raise ValueError(f"line {above + reader.line_num}: {error}") from None
    return rows


def _find_header(lines: list[str], required: tuple[str, ...]) -> tuple[int, str]:
    """Return the index of the line, and the separator, that give the most required columns."""
    scores = {
        (index, separator): len({_column(title) for title in line.split(separator)} & set(required))
        for index, line in enumerate(lines)
        for separator in SEPARATORS
    }
    if not any(scores.values()):
        raise ValueError(f"has no header with the columns {', '.join(required)}")
    return max(scores, key=lambda place: scores[place])


@lru_cache(maxsize=64)
def _positions(header: tuple[str, ...], columns: Columns) -> dict[str, int]:
    """Return where each column that is read stands. A title that is nearly a known one is taken for a typing error."""
    checked = columns.required + columns.optional
    names = [_column(title) for title in header]
    if typos := near_misses(dict.fromkeys(names), checked):
        raise ValueError(typos[0])
    if missing := [name for name in columns.required if name not in names]:
        raise ValueError(f"has no column {', '.join(missing)}")
    if twice := [name for name in checked if names.count(name) > 1]:
        raise ValueError(f"has the column {twice[0]} twice")
    return {name: names.index(name) for name in checked + columns.extra if name in names}


def _column(title: str) -> str:
    """Return the column that a title names. `Cell ID`, `cell-id` and `cellId` all name `cell_id`."""
    return _BY_LETTERS.get(re.sub(r"[\W_]", "", title).lower(), title)


def read_rolls_csv(text: str) -> Log:
    return Log(read_csv(text, ROLLS, _row))


def json_lines(text: str) -> Iterator[tuple[str, Any]]:
    """Yield the place and the JSON value of each line that is not blank."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                yield f"line {number}", parse(line.rstrip(), strict=False)
            except ValueError as error:
                raise ValueError(f"line {number}: {str(error).replace('line 1, ', '')}") from None


def read_objects(items: Iterable[tuple[str, Any]]) -> Log:
    rows = []
    seen: Counter[str] = Counter()
    for place, item in items:
        try:
            if not isinstance(item, dict):
                raise ValueError("is not a JSON object")
            if "promptIdx" in item and "testIdx" in item:
                raise ValueError(PROMPTFOO_LINES)
            named = {_column(title): value for title, value in item.items()}
            rows.append(_review(place, named, seen) if is_review(named) else _row(place, _fields(item)))
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
    return Log(rows)


def _fields(item: dict[str, Any]) -> dict[str, str]:
    values = list(item.values())
    return {name: _text(name, values[at]) for name, at in _positions(tuple(item), ROLLS).items()}


def _review(place: str, item: dict[str, Any], seen: Counter[str]) -> Row:
    """Read a row that holds findings or prose, or that names a scene.

    Without `roll`, such rows are numbered in the file's order. A scene's `artifact` is `head` by default.
    """
    scene = "" if item.get("cell_id") else _text("scene", item.get("scene")).strip()
    artifact = scene_side(_text("artifact", item.get("artifact")).strip()) if scene else item.get("artifact")
    kind = repr([item.get("run"), item.get("detector"), item.get("cell_id"), scene, artifact])
    seen[kind] += 1
    whereabouts = {"cell_id": scene, "artifact": artifact} if scene else {}
    row = _row(place, _fields({"roll": seen[kind], "raised": None} | item | whereabouts), scene)
    return replace(row, roll=said_in(item, row.roll))


def _text(name: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"`{name}` is not a single value")
    return "" if value is None else str(value)


def _row(place: str, fields: dict[str, str], scene: str = "") -> Row:
    cell_id, artifact, raised, roll = (fields[name].strip() for name in ROLLS.required)
    detector, class_id, run, stated = (fields.get(name, "").strip() for name in ROLLS.optional)
    if not cell_id:
        raise ValueError("`cell_id` is empty")
    if raised.lower() not in YES_OR_NO:
        raise ValueError(f"`raised` is `{raised[:80]}`; use true/false, yes/no, 1/0, or nothing for an error")
    if SCIENTIFIC.fullmatch(roll):
        roll = f"{Decimal(roll.replace(',', '.')).normalize():f}"
    if not (number := WHOLE_NUMBER.fullmatch(roll)):
        raise ValueError(f"`roll` is `{roll[:80]}`, not a whole number")
    if stated and not re.fullmatch(HEX_HASH, stated):
        raise ValueError("`prompt_sha256` is not a 64-digit hex hash")
    answer, error = YES_OR_NO[raised.lower()], fields.get("error", "").strip()
    has_error = YES_OR_NO.get(error.lower(), error.lower() != "none")  # the column may also say "false" or "n/a"
    if answer is not None and has_error:
        raise ValueError("has both a verdict and an `error`; empty `raised` if the roll failed, or else `error`")
    outcome = (error or NO_ANSWER) if answer is None else answer
    where = {"scene": scene, "artifact": artifact} if scene else {"cell_id": cell_id, "artifact": side(artifact)}
    scan = storable(_label(fields.get("scan", "").strip())) or None
    drafted = draft(outcome, stated.lower(), run=_label(run), scan=scan, **where)
    return Row(place, number[1], drafted, detector, class_id)


def _label(text: str) -> str:
    """Return one spelling for the name of a run or a scan: 1, 01 and 1.0 are all 1."""
    numbered = WHOLE_NUMBER.fullmatch(text)
    return numbered[1] if numbered else text
