"""Where a finding is, and its other fields, under the names that detectors usually give them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from rategate.domain.findings import Scalar

FILE_KEYS = ("file", "path", "filename", "filepath", "uri", "relativepath", "sourcefile")
LINE_KEYS = ("line", "startline", "linenumber", "lineno", "linestart", "beginline", "lines", "linerange", "linenumbers")
END_KEYS = ("endline", "lineend", "endlinenumber", "endlineno")
HOLDERS = ("", "location", "loc", "position", "range", "region", "start", "locationstart", "rangestart", "codelocation")
LINES = re.compile(r"(?i)\s*(?:lines?|l)?\s*([0-9]{1,9})(?:\.0)?(?:\s*(?:[-\u2013,]|\.\.|to)\s*l?([0-9]{1,9}))*\s*")
FILE_AND_LINES = re.compile(r"(.+?)(?::|#L)([0-9]+(?:-L?[0-9]+)?)(?::[0-9]+)?")
LONGEST_FIELD = 200  # a longer text is prose, which the finding's text holds already


class Place(NamedTuple):
    file: str | None
    line: int | None
    end_line: int | None


def place_of(item: dict[str, Any]) -> Place:
    values = {re.sub(r"[\W_]", "", key).lower(): value for key, value in _flat(item)}
    file = next((value for value in _under(values, FILE_KEYS) if isinstance(value, str) and value.strip()), None)
    spans = [_span(value) for value in _under(values, LINE_KEYS)]
    if found := FILE_AND_LINES.fullmatch(file or str(values.get("location"))):  # such as "a.py:12"
        file = found[1]
        spans.append(_span(found[2]))
    span = next(filter(None, spans), None)
    if span is None:
        return Place(file and tidy(file), None, None)
    ends = [end[1] for end in map(_span, _under(values, END_KEYS)) if end]
    end = max([span[1], *ends])
    return Place(file and tidy(file), span[0], end if end > span[0] else None)


def scalars(item: dict[str, Any]) -> dict[str, Scalar] | None:
    fields = {}
    for key, value in _flat(item):
        if isinstance(value, Scalar) and 0 < len(str(value).strip()) <= LONGEST_FIELD:
            fields[key] = value
    return fields or None


def tidy(path: str) -> str:
    path = path.strip().replace("\\", "/")
    if path.startswith("file:"):
        path = unquote(re.sub(r"^file:(//[^/]*)?", "", path))
    return re.sub(r"^(\./)+", "", path)


def _flat(item: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _under(values: dict[str, Any], keys: tuple[str, ...]) -> Iterator[Any]:
    for holder in HOLDERS:
        for key in keys:
            if holder + key in values:
                yield values[holder + key]


def _span(value: Any) -> tuple[int, int] | None:
    """From 12, "12-15", "L12" or [12, 15]. Line 0 is how a model says that it does not know."""
    found = LINES.fullmatch("-".join(map(str, value)) if isinstance(value, list) else str(value))
    if not found or not int(found[1]):
        return None
    first, last = int(found[1]), int(found[2] or found[1])
    return max(1, min(first, last)), max(first, last)
