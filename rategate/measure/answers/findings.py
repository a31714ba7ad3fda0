"""`"output": "findings"`: read a JSON list of findings, with the place and the CWE numbers of each.

Every detector has its own names for a finding's fields, and a user should not have to change a prompt to measure it.
So the usual names and spellings are all read. An object with neither words nor a place is no finding, and makes the
answer an error.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from rategate.gate.manifests import Adapter
from rategate.gate.rules import Finding, Scalar
from rategate.measure.answers.envelope import likely_setting
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import (
    refuse_contradiction,
    refuse_denials,
    refuse_failure,
    refuse_nested_failure,
    refuse_non_finding,
    refuse_refusal,
)
from rategate.measure.answers.unusable import Unusable

RULE_KEYS = ("rule", "rule_id", "ruleId", "check_id", "test_id", "id")
# A key under which a finding is usually described.
WORDS_KEY = re.compile(
    r"(?i)message|msg|desc|title|summary|text|comment|detail|issue|flaw|problem|finding|reason|why|explan|about|note"
    r"|vuln|bug|risk|concern|impact|suggest|recommend|fix|rule|check|test_id|function|symbol"
)
PHRASE = 3  # words; a name has two
# The keys of a place, in lower case and without signs. A holder is an object that they may be nested in.
FILE_KEYS = ("file", "filename", "filepath", "relativepath", "sourcefile", "path", "uri")
LINE_KEYS = ("line", "startline", "linenumber", "lineno", "linestart", "beginline", "lines", "linerange", "linenumbers")
END_KEYS = ("endline", "lineend", "endlinenumber", "endlineno")
HOLDERS = ("", "location", "loc", "position", "range", "region", "start", "locationstart", "rangestart", "codelocation")
# Such as "12", "L12", "lines 12-15" or "12 to 15".
LINES = re.compile(r"(?i)\s*(?:lines?|l)?\s*([0-9]{1,9})(?:\.0)?(?:\s*(?:[-\u2013]|\.\.|to)\s*l?([0-9]{1,9}))?\s*")
# Such as "a.py:12", "a.py:12:5", "a.py#L12-L15" or "a.py (line 12)".
FILE_AND_LINES = re.compile(r"(?i)(.+?)(?::|#L|,? \(?lines? )([0-9]+(?:-L?[0-9]+)?)(?::[0-9][-:0-9]*|\))?")
QUOTES = " `'\""
LONGEST_FIELD = 200  # a longer text is prose, which the finding's text holds already
# "CWE-89" or "cwe_89", but not a version such as "CWE 4.14".
NAMED_CWE = re.compile(r"(?i)(?<![a-z])cwe[-_: ]{0,2}([0-9]{1,9})(?![0-9]|\.[0-9])")
# "89" or "79, 89", which count only under a key that CWE_KEY matches.
BARE_CWE = re.compile(r"(?:^|[,;])\s*([0-9]{1,9})(?![0-9]|\.[0-9])")
CWE_KEY = re.compile(r"(?i)(issue|primary|related)?_?cwes?[-_ ]?(ids?|numbers?)?")


Place = tuple[str | None, int | None, int | None]  # the file, the first line and the last


def read_findings(answer: str, adapter: Adapter) -> tuple[Finding, ...]:
    document, prose = json_and_prose(answer)
    refuse_failure(document)
    if isinstance(document, dict) and not adapter.allow_denials:
        refuse_denials(document)
    items = document.get("findings") if isinstance(document, dict) else document
    if not isinstance(items, list) or not all(isinstance(item, dict | str) for item in items):
        what = 'the answer is neither a list of findings nor {"findings": [...]}'
        raise Unusable(what, likely_setting(document, adapter))
    findings = tuple(map(finding_of, items))
    # Beside a finding that is put in words, an apology is about something else.
    if not any(" " in finding.text.strip() for finding in findings):
        refuse_refusal(prose)
    if not findings:
        refuse_refusal("\n".join(_strings(document)))
        refuse_contradiction(document)
    return findings


def finding_of(item: dict[str, Any] | str) -> Finding:
    """Read one item of the list. Raise ValueError if it is no finding."""
    if isinstance(item, str):
        refuse_refusal(item)
        if item.strip():
            return sentence_finding(item)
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


def sentence_finding(text: str) -> Finding:
    return Finding(text, cwe=tuple(sorted(cwes_in_text(text))))


def _has_words(item: dict[str, Any]) -> bool:
    """Say whether an object has text under a key that findings use, or a phrase under any key."""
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
    """Return the finding with each of its texts put through `clean`."""
    fields = {}
    for name, value in (finding.fields or {}).items():
        fields[clean(name)] = clean(value) if isinstance(value, str) else value
    file = finding.file and clean(finding.file)
    return replace(finding, text=clean(finding.text), rule=clean(finding.rule), file=file, fields=fields or None)


def place_of(item: dict[str, Any]) -> Place:
    """Return a finding's file, first line and last line. The last is None if it is the same as the first."""
    values = {re.sub(r"[\W_]", "", key).lower(): value for key, value in _flat(item)}
    file = next((value for value in _under(values, FILE_KEYS) if isinstance(value, str) and value.strip()), None)
    spans = [_span(value) for value in _under(values, LINE_KEYS)]
    if found := FILE_AND_LINES.fullmatch((file or str(values.get("location"))).strip(QUOTES)):  # such as "a.py:12"
        file = found[1]
        spans.append(_span(found[2]))
    span = next(filter(None, spans), None)
    if span is None:
        return file and tidy(file), None, None
    ends = [end[1] for end in map(_span, _under(values, END_KEYS)) if end]
    end = max([span[1], *ends])
    return file and tidy(file), span[0], end if end > span[0] else None


def scalars(item: dict[str, Any]) -> dict[str, Scalar] | None:
    """Return a finding's short fields by their dotted names, for `keep` and rules to ask about."""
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
    """Return the file of the artifact that a detector means by a path, which may be longer or shorter than its name.

    The path of any other file is returned as it is. What is no path at all, such as "unknown", gives None.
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


def _under(values: dict[str, Any], keys: tuple[str, ...]) -> list[Any]:
    """Return the values of these keys, first those at the top and then those in a holder."""
    return [values[holder + key] for holder in HOLDERS for key in keys if holder + key in values]


def _span(value: Any) -> tuple[int, int] | None:
    """Read lines from 12, "12-15", "L12" or [12, 15]. Scattered lines give None, and so does line 0."""
    if isinstance(value, list):
        unbroken = all(type(line) is int and line == value[0] + step for step, line in enumerate(value))
        value = "-".join(map(str, [*value[:1], *value[-1:]] if unbroken else value))
    found = LINES.fullmatch(str(value))
    if not found or not int(found[1]):
        return None
    first, last = int(found[1]), int(found[2] or found[1])
    return max(1, min(first, last)), max(first, last)


def cwes_in_text(text: str) -> set[int]:
    """Return the CWE numbers in a text, as in `CWE-89`, `cwe_89` or `external/cwe/cwe-089`."""
    return set(map(int, NAMED_CWE.findall(text)))


def cwes_in_fields(fields: dict[str, Any]) -> set[int]:
    """Return the numbers under `cwe`, `cwe_ids` and the like, at any depth, but not under `cwe_confidence`."""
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
