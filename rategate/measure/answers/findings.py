"""`"output": "findings"`: a JSON list of findings.

Where a finding is, and its other fields, under the names that detectors usually give them.

The CWE numbers that a finding names.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from rategate.gate.manifests import Adapter
from rategate.gate.rules import Finding, Scalar
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import (
    refuse_contradiction,
    refuse_denials,
    refuse_failure,
    refuse_nested_failure,
    refuse_non_finding,
    refuse_refusal,
)

RULE_KEYS = ("rule", "rule_id", "ruleId", "check_id", "test_id", "id")
WORDS_KEY = re.compile(
    r"(?i)message|msg|desc|title|summary|text|comment|detail|issue|flaw|problem|finding|reason|why|explan|about|note"
    r"|vuln|bug|risk|concern|impact|suggest|recommend|fix|rule|check|test_id|function|symbol"
)
PHRASE = 3  # words; a name has two
FILE_KEYS = ("file", "filename", "filepath", "relativepath", "sourcefile", "path", "uri")
LINE_KEYS = ("line", "startline", "linenumber", "lineno", "linestart", "beginline", "lines", "linerange", "linenumbers")
END_KEYS = ("endline", "lineend", "endlinenumber", "endlineno")
HOLDERS = ("", "location", "loc", "position", "range", "region", "start", "locationstart", "rangestart", "codelocation")
LINES = re.compile(r"(?i)\s*(?:lines?|l)?\s*([0-9]{1,9})(?:\.0)?(?:\s*(?:[-\u2013]|\.\.|to)\s*l?([0-9]{1,9}))?\s*")
FILE_AND_LINES = re.compile(r"(?i)(.+?)(?::|#L|,? \(?lines? )([0-9]+(?:-L?[0-9]+)?)(?::[0-9][-:0-9]*|\))?")
QUOTES = " `'\""
LONGEST_FIELD = 200  # a longer text is prose, which the finding's text holds already
NAMED_CWE = re.compile(r"(?i)(?<![a-z])cwe[-_: ]{0,2}([0-9]{1,9})(?![0-9]|\.[0-9])")
BARE_CWE = re.compile(r"(?:^|[,;])\s*([0-9]{1,9})(?![0-9]|\.[0-9])")
CWE_KEY = re.compile(r"(?i)(issue|primary|related)?_?cwes?[-_ ]?(ids?|numbers?)?")


class Place(NamedTuple):
    file: str | None
    line: int | None
    end_line: int | None


def read_findings(answer: str, adapter: Adapter) -> tuple[Finding, ...]:
    document, prose = json_and_prose(answer)
    refuse_failure(document)
    if isinstance(document, dict) and not adapter.allow_denials:
        refuse_denials(document)
    findings = _findings(document)
    if not any(" " in finding.text.strip() for finding in findings):
        refuse_refusal(prose)
    if not findings:
        refuse_refusal("\n".join(_strings(document)))
        refuse_contradiction(document)
    return findings


def _findings(document: Any) -> tuple[Finding, ...]:
    items = document.get("findings") if isinstance(document, dict) else document
    if not isinstance(items, list) or not all(isinstance(item, dict | str) for item in items):
        raise ValueError('the answer is neither a list of findings nor {"findings": [...]}')
    return tuple(map(finding_of, items))


def finding_of(item: dict[str, Any] | str) -> Finding:
    if isinstance(item, str):
        refuse_refusal(item)
        if item.strip():
            return Finding(item, cwe=tuple(sorted(cwes_in_text(item))))
        item = {}
    refuse_non_finding(item)
    if not any(item.values()):
        raise ValueError("the answer holds an empty finding")
    text = "\n".join(_strings(item))
    rule = next((item[key] for key in RULE_KEYS if isinstance(item.get(key), str)), "")
    numbers = tuple(sorted(cwes_in_text(text) | cwes_in_fields(item)))
    place = place_of(item)
    if not any(place):
        refuse_nested_failure({key: item[key] for key in ("status", "state") if item.get(key) not in (None, "fail")})
        if not numbers and not _has_words(item):
            raise ValueError("the answer holds JSON that is no finding: it has neither words nor a place")
    return Finding(text, rule, numbers, *place, scalars(item))


def _has_words(item: dict[str, Any]) -> bool:
    """Text under a key that findings have, or a phrase under any."""
    for key, value in item.items():
        for text in _strings(value):
            if len(text.split()) >= PHRASE or (text.strip() and WORDS_KEY.search(key)):
                return True
        if isinstance(value, dict) and _has_words(value):
            return True
    return False


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def cleaned(finding: Finding, clean: Callable[[str], str]) -> Finding:
    fields = {}
    for name, value in (finding.fields or {}).items():
        fields[clean(name)] = clean(value) if isinstance(value, str) else value
    file = finding.file and clean(finding.file)
    return replace(finding, text=clean(finding.text), rule=clean(finding.rule), file=file, fields=fields or None)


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


def cwes_in_text(text: str) -> set[int]:
    """The numbers in `CWE-89`, `cwe_89` or `external/cwe/cwe-089`."""
    return set(map(int, NAMED_CWE.findall(text)))


def cwes_in_fields(fields: dict[str, Any]) -> set[int]:
    """The numbers under `cwe`, `cwe_ids` and the like, at any depth. `cwe_confidence` is no such key."""
    numbers = set()
    for key, value in fields.items():
        if CWE_KEY.fullmatch(key):
            numbers |= _cwes_in(value)
        elif isinstance(value, dict):
            numbers |= cwes_in_fields(value)
    return numbers


def _cwes_in(value: Any) -> set[int]:
    if isinstance(value, dict):
        return _cwes_in(value.get("id"))
    if isinstance(value, list):
        return set().union(*map(_cwes_in, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return cwes_in_text(str(value)) | set(map(int, BARE_CWE.findall(str(value))))
