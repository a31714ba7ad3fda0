"""Where a finding is, and its other fields, under the names that detectors usually give them."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from rategate.domain.findings import Scalar

FILE_KEYS = ("file", "filename", "filepath", "relativepath", "sourcefile", "path", "uri")
LINE_KEYS = ("line", "startline", "linenumber", "lineno", "linestart", "beginline", "lines", "linerange", "linenumbers")
END_KEYS = ("endline", "lineend", "endlinenumber", "endlineno")
HOLDERS = ("", "location", "loc", "position", "range", "region", "start", "locationstart", "rangestart", "codelocation")
LINES = re.compile(r"(?i)\s*(?:lines?|l)?\s*([0-9]{1,9})(?:\.0)?(?:\s*(?:[-\u2013]|\.\.|to)\s*l?([0-9]{1,9}))?\s*")
FILE_AND_LINES = re.compile(r"(?i)(.+?)(?::|#L|,? \(?lines? )([0-9]+(?:-L?[0-9]+)?)(?::[0-9][-:0-9]*|\))?")
QUOTES = " `'\""
LONGEST_FIELD = 200  # a longer text is prose, which the finding's text holds already


class Place(NamedTuple):
    file: str | None
    line: int | None
    end_line: int | None


def place_of(item: dict[str, Any]) -> Place:
    values = {re.sub(r"[\W_]", "", key).lower(): value for key, value in _flat(item)}
    file = next((value for value in _under(values, FILE_KEYS) if isinstance(value, str) and value.strip()), None)
    spans = [_span(value) for value in _under(values, LINE_KEYS)]
    if found := FILE_AND_LINES.fullmatch((file or str(values.get("location"))).strip(QUOTES)):  # such as "a.py:12"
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
        if isinstance(value, list) and all(isinstance(part, Scalar) for part in value):
            value = ", ".join(map(str, value))
        if isinstance(value, Scalar) and 0 < len(str(value).strip()) <= LONGEST_FIELD:
            fields[key] = value
    return fields or None


def tidy(path: str) -> str:
    path = path.strip(QUOTES).replace("\\", "/")
    if path.startswith("file:"):
        path = unquote(re.sub(r"^file:(//[^/]*)?", "", path))
    return re.sub(r"^(\./)+", "", path)


def resolve(path: str, folder: str, names: Collection[str]) -> str | None:
    """Which of an artifact's files a detector means. It may put more before a name, or give only its end.

    Any other path stays as it is, and what is no path at all, such as "unknown", is None.
    """
    for spelling in (path, path.removeprefix("b/").removeprefix(f"{folder}/")):
        if spelling in names:
            return spelling
    if ends := [name for name in names if path.endswith(f"/{name}")]:
        return max(ends, key=len)
    if wholes := [name for name in names if name.endswith(f"/{path}")]:
        return wholes[0] if len(wholes) == 1 else None
    return path if re.search(r"\.\w+$", path) else None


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
    """From 12, "12-15", "L12" or [12, 15]. Scattered lines are no span, and 0 is a model's way to say none."""
    if isinstance(value, list):
        unbroken = all(type(line) is int and line == value[0] + step for step, line in enumerate(value))
        value = "-".join(map(str, [*value[:1], *value[-1:]] if unbroken else value))
    found = LINES.fullmatch(str(value))
    if not found or not int(found[1]):
        return None
    first, last = int(found[1]), int(found[2] or found[1])
    return max(1, min(first, last)), max(first, last)
