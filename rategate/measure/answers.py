"""Read a detector's answer. Whatever is not plainly a finished review is an error, never a clean one."""

import json
import re
from contextlib import suppress
from typing import Any

from rategate.domain.adapters.base import Adapter
from rategate.domain.rules import Finding
from rategate.measure import sarif
from rategate.measure.cwe import cwes
from rategate.storage.parsing import parse

RULE_KEYS = ("rule", "rule_id", "ruleId", "check_id", "test_id", "id")
ERROR_KEYS = {"error", "code", "status", "type", "message", "detail", "details"}  # all that an API's error has
FAILED = {
    "status": {"error", "failed", "failure", "timeout", "timed_out", "cancelled", "aborted", "incomplete", "skipped"},
    "review_completed": {"false", "0"},
    "success": {"false", "0"},
}


def read_answer(text: str, adapter: Adapter) -> tuple[Finding, ...] | bool:
    """The findings, or a verdict's "raised". A ValueError says why there is neither."""
    answer: Any = text.removeprefix("\ufeff")
    if adapter.output_path and answer.strip():
        answer = _unwrap(_json_in(answer), adapter.output_path)
    if isinstance(answer, str) and not answer.strip():
        raise ValueError("the answer is empty")
    if adapter.output == "verdict":
        return _verdict(answer, adapter)
    document = _json_in(answer) if isinstance(answer, str) else answer
    _refuse_failure(document)
    return sarif.read(document) if adapter.output == "sarif" else _findings(document)


def _json_in(text: str) -> Any:
    """The answer as JSON: bare, or in the one fenced block that holds any."""
    with suppress(ValueError):
        return parse(text)
    found = []
    fences = re.split(r"(?m)^[ \t]*```|```[ \t\r]*$|```(?=json\b)", text)
    if len(fences) % 2 == 0:
        raise ValueError("the answer has a fenced block that is never closed")
    for block in fences[1::2]:
        label, body = re.split(r"(?=[^\w+-]|$)", block, maxsplit=1)
        try:
            value = parse(body)
        except ValueError as error:
            if label.lower() == "json":
                raise ValueError(f"a json block of the answer {error}") from None
            continue
        if isinstance(value, dict | list) and value not in found:
            found.append(value)
    if len(found) != 1:
        raise ValueError("the answer holds several different JSON blocks" if found else "the answer holds no JSON")
    return found[0]


def _unwrap(document: Any, path: str) -> Any:
    for key in [path] if isinstance(document, dict) and path in document else path.split("."):
        _refuse_failure(document)
        if not isinstance(document, dict) or document.get(key) is None:
            raise ValueError(f"the answer has no `{path}`")
        document = document[key]
    return document


def _refuse_failure(document: Any) -> None:
    if not isinstance(document, dict):
        return
    for key in ("error", "errors", "is_error", "refusal"):
        if document.get(key):
            raise ValueError(f"the detector reports its own failure: {key}: {document[key]}")
    for key, failures in FAILED.items():
        if (value := str(document.get(key)).lower()) in failures:
            raise ValueError(f"the detector reports its own failure: {key} is {value}")
    _refuse_failure(document.get("analysis_summary"))


def _verdict(answer: Any, adapter: Adapter) -> bool:
    text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    document = None
    with suppress(ValueError):
        document = parse(text)
    _refuse_failure(document)
    raised, clear = (bool(re.search(str(p), text, re.MULTILINE)) for p in (adapter.raised, adapter.clear))
    if raised == clear:
        raise ValueError(f"the answer matches {'both `raised` and' if raised else 'neither `raised` nor'} `clear`")
    return raised


def _findings(document: Any) -> tuple[Finding, ...]:
    items = document.get("findings") if isinstance(document, dict) else document
    if not isinstance(items, list) or not all(isinstance(item, dict | str) for item in items):
        raise ValueError('the answer is neither a list of findings nor {"findings": [...]}')
    return tuple(_finding({"text": item} if isinstance(item, str) else item) for item in items)


def _finding(item: dict[str, Any]) -> Finding:
    if "error" in item and item.keys() <= ERROR_KEYS:
        _refuse_failure(item)
    text = "\n".join(_strings(item))
    if not item:
        raise ValueError("the answer holds an empty finding")
    numbers = re.findall(r"[0-9]+", str([value for key, value in item.items() if "cwe" in key.lower()]))
    rule = next((item[key] for key in RULE_KEYS if isinstance(item.get(key), str)), "")
    return Finding(text, rule, cwes(" CWE-".join([text, *numbers])))


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _strings(item)]
    return [value] if isinstance(value, str) else []
