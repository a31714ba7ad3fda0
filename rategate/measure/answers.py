"""Read a detector's answer. Whatever is not plainly a finished review is an error, never a clean one."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from rategate.domain.adapters.base import Adapter
from rategate.domain.findings import Finding
from rategate.domain.rules import found
from rategate.measure import cwe, sarif
from rategate.measure.extraction import final_text, json_and_prose
from rategate.measure.failures import refuse_contradiction, refuse_failure, refuse_non_finding, refuse_refusal
from rategate.measure.places import place_of, scalars

RULE_KEYS = ("rule", "rule_id", "ruleId", "check_id", "test_id", "id")


def read_answer(text: str, adapter: Adapter) -> tuple[Finding, ...] | bool:
    """The findings, or a verdict's "raised". A ValueError says why there is neither."""
    answer: Any = text.removeprefix("\ufeff")
    if adapter.output_path and answer.strip():
        envelope, _ = json_and_prose(answer)
        answer = _unwrap(envelope, adapter.output_path)
    if not isinstance(answer, str):
        answer = json.dumps(answer, ensure_ascii=False)
    if not answer.strip():
        raise ValueError("the answer is empty")
    if adapter.output == "verdict":
        return _verdict(final_text(answer), adapter)
    document, prose = json_and_prose(answer)
    refuse_failure(document)
    findings = sarif.read(document) if adapter.output == "sarif" else _findings(document)
    if not findings:
        refuse_refusal(prose)
    if not findings and adapter.output == "findings":
        refuse_refusal("\n".join(_strings(document)))
        refuse_contradiction(document)
    return tuple(replace(finding, dropped=not adapter.keeps(finding)) for finding in findings)


def _unwrap(document: Any, path: str) -> Any:
    keys = [path] if isinstance(document, dict) and path in document else path.split(".")
    for key in keys:
        refuse_failure(document)
        if not isinstance(document, dict) or document.get(key) is None:
            raise ValueError(f"the answer has no `{path}`")
        document = document[key]
    return document


def _verdict(text: str, adapter: Adapter) -> bool:
    document = None
    with suppress(ValueError):
        document, _ = json_and_prose(text)
    if isinstance(document, list):
        for item in document:
            if isinstance(item, dict):
                refuse_non_finding(item)
    try:
        raised, clear = (found(str(pattern), text, re.MULTILINE) for pattern in (adapter.raised, adapter.clear))
        # A `status` that the patterns ask about is the verdict itself.
        asked = isinstance(document, dict) and str(document.get("status")) in f"{adapter.raised} {adapter.clear}"
    except TimeoutError as error:
        raise ValueError(str(error)) from None
    refuse_failure(document, ignored="status" if asked else None)
    if raised and clear:
        raise ValueError("the answer matches both `raised` and `clear`")
    if not raised and not clear:
        raise ValueError("the answer matches neither `raised` nor `clear`")
    if clear:
        refuse_refusal(text)
    return raised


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
