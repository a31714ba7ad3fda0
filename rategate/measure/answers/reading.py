"""Read a detector's answer. Whatever is not plainly a finished review is an error, never a clean one."""

import json
from importlib import import_module
from typing import Any

from rategate.domain.adapters import Adapter
from rategate.domain.findings import Finding
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import refuse_failure
from rategate.measure.answers.keep import filtered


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
    said = import_module(f"{__package__}.{adapter.output}").read(answer, adapter)
    return said if isinstance(said, bool) else filtered(said, adapter)


def _unwrap(document: Any, path: str) -> Any:
    keys = [path] if isinstance(document, dict) and path in document else path.split(".")
    for key in keys:
        refuse_failure(document)
        if not isinstance(document, dict) or document.get(key) is None:
            raise ValueError(f"the answer has no `{path}`")
        document = document[key]
    return document
