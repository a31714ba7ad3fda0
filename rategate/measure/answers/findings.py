"""`"output": "findings"`: a JSON list of findings."""

from collections.abc import Iterator
from typing import Any

from rategate.domain.adapters import Adapter
from rategate.domain.findings import Finding
from rategate.measure.answers import cwe
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import refuse_contradiction, refuse_failure, refuse_non_finding, refuse_refusal
from rategate.measure.answers.places import place_of, scalars

RULE_KEYS = ("rule", "rule_id", "ruleId", "check_id", "test_id", "id")


def read(answer: str, adapter: Adapter) -> tuple[Finding, ...]:
    document, prose = json_and_prose(answer)
    refuse_failure(document)
    findings = _findings(document)
    if not findings:
        refuse_refusal("\n".join([prose, *_strings(document)]))
        refuse_contradiction(document)
    return findings


def _findings(document: Any) -> tuple[Finding, ...]:
    items = document.get("findings") if isinstance(document, dict) else document
    if not isinstance(items, list) or not all(isinstance(item, dict | str) for item in items):
        raise ValueError('the answer is neither a list of findings nor {"findings": [...]}')
    return tuple(map(_finding, items))


def _finding(item: dict[str, Any] | str) -> Finding:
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
    return Finding(text, rule, numbers, *place_of(item), scalars(item))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
