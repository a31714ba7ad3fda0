"""`"output": "findings"`: a JSON list of findings."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from rategate.domain.adapters import Adapter
from rategate.domain.findings import Finding
from rategate.measure.answers import cwe
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import (
    refuse_contradiction,
    refuse_denials,
    refuse_failure,
    refuse_nested_failure,
    refuse_non_finding,
    refuse_refusal,
)
from rategate.measure.answers.places import place_of, scalars

RULE_KEYS = ("rule", "rule_id", "ruleId", "check_id", "test_id", "id")
WORDS_KEY = re.compile(
    r"(?i)message|msg|desc|title|summary|text|comment|detail|issue|flaw|problem|finding|reason|why|explan|about|note"
    r"|vuln|bug|risk|concern|impact|suggest|recommend|fix|rule|check|test_id|function|symbol"
)
PHRASE = 3  # words; a name has two


def read(answer: str, adapter: Adapter) -> tuple[Finding, ...]:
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
            return Finding(item, cwe=tuple(sorted(cwe.in_text(item))))
        item = {}
    refuse_non_finding(item)
    if not any(item.values()):
        raise ValueError("the answer holds an empty finding")
    text = "\n".join(_strings(item))
    rule = next((item[key] for key in RULE_KEYS if isinstance(item.get(key), str)), "")
    numbers = tuple(sorted(cwe.in_text(text) | cwe.in_fields(item)))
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
