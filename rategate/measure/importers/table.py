"""Import a table with one roll in each row: CSV as spreadsheets save it, JSON Lines, or a JSON list.

Tables are made by hand and pass through spreadsheets, so titles, separators, numbers and yes or no are read in their
usual spellings. Anything else is an error that names its line: a row that was skipped would change a rate.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from msgspec.structs import replace

from rategate.gate import limits
from rategate.gate.evidence import storable
from rategate.gate.parsing import HEX_HASH, near_misses, parse
from rategate.measure.importers.rows import NO_ANSWER, SIDES, Log, Row, draft, is_review, said_in, scene_side, side

REQUIRED = ("cell_id", "artifact", "raised", "roll")
COLUMNS = (*REQUIRED, "detector", "class", "run", "prompt_sha256")
READ = (*COLUMNS, "error", "scan")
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
KNOWN_TITLES = (*READ, "scene", "findings", "answer", "says", "finding", "match")  # the last three, of a judge's labels
_BY_LETTERS = {name.replace("_", ""): name for name in KNOWN_TITLES} | {"prompthash": "prompt_sha256"}


def read_csv(text: str) -> Log:
    """The header may stand below a title, and may come again where tables were joined."""
    lines = io.StringIO(text, newline="")
    head = list(islice(lines, TITLE_LINES))
    above, separator = find_header(head, REQUIRED)
    for number, line in enumerate(head[:above], 1):
        titles = [title.strip(' "\r\n').lower() for title in line.split(separator)]
        if len(titles) >= len(REQUIRED) and SIDES.keys() & titles:
            raise ValueError(f"line {number}: looks like a roll, but stands above the header (line {above + 1})")
    csv.field_size_limit(limits.OUTPUT_BYTES)
    reader = csv.reader(chain(head[above:], lines), delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    try:
        header = next(reader)
        where = _positions(tuple(header))
        for fields in reader:
            if fields == header or not "".join(fields).strip():
                continue
            if len(fields) <= max(where.values()) or "".join(fields[len(header) :]).strip():
                raise ValueError(f"has {len(fields)} fields, and the header has {len(header)}")
            rows.append(_row(f"line {above + reader.line_num}", {name: fields[at] for name, at in where.items()}))
    except (csv.Error, ValueError) as error:
        raise ValueError(f"line {above + reader.line_num}: {error}") from None
    return Log(rows)


def find_header(lines: list[str], required: tuple[str, ...]) -> tuple[int, str]:
    """The line and separator that give the most required columns."""
    scores = {
        (index, separator): len({_column(title) for title in line.split(separator)} & set(required))
        for index, line in enumerate(lines)
        for separator in SEPARATORS
    }
    if not any(scores.values()):
        raise ValueError(f"has no header with the columns {', '.join(required)}")
    return max(scores, key=lambda place: scores[place])


@lru_cache(maxsize=64)
def _positions(header: tuple[str, ...]) -> dict[str, int]:
    """Where each known column is. A title that is nearly a known one is an error, not an extra column."""
    names = [_column(title) for title in header]
    if typos := near_misses(dict.fromkeys(names), COLUMNS):
        raise ValueError(typos[0])
    if missing := [name for name in REQUIRED if name not in names]:
        raise ValueError(f"has no column {', '.join(missing)}")
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise ValueError(f"has the column {twice[0]} twice")
    return {name: names.index(name) for name in READ if name in names}


def _column(title: str) -> str:
    """`Cell ID`, `cell-id` and `cellId` are all `cell_id`."""
    return _BY_LETTERS.get(re.sub(r"[\W_]", "", title).lower(), title)


def read_json_lines(text: str) -> Log:
    return read_objects(_parsed_lines(text))


def _parsed_lines(text: str) -> Iterator[tuple[str, Any]]:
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
    return {name: _text(name, values[at]) for name, at in _positions(tuple(item)).items()}


def _review(place: str, item: dict[str, Any], seen: Counter[str]) -> Row:
    """It needs no `roll`, being the next of its kind in the file, and a scene's `artifact` is by default `head`."""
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
    cell_id, artifact, raised, roll, detector, class_id, run, stated = (fields.get(n, "").strip() for n in COLUMNS)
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
    return Row(
        place, number[1], draft(outcome, stated.lower(), run=_label(run), scan=scan, **where), detector, class_id
    )


def _label(text: str) -> str:
    """1, 01 and 1.0 name one run, or one scan."""
    numbered = WHOLE_NUMBER.fullmatch(text)
    return numbered[1] if numbered else text
