"""The envelope: the JSON that an agent's command line prints around its answer, which lies at `output_path`.

Each release of an agent adds keys to it. So only its own status counts, and a top-level key that reports a failure
and is neither zero nor empty. Whatever lies deeper, off the path, is ignored.
"""

import json
import re
from contextlib import suppress
from typing import Any

from rategate.gate.evidence import Roll
from rategate.gate.manifests import Adapter
from rategate.gate.parsing import parse
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import refuse_denials, refuse_status
from rategate.measure.answers.unusable import Unusable


def unwrap(text: str, path: str, allow_denials: bool) -> str:
    """Return the answer at `output_path`. Raise ValueError if it is missing, or the envelope reports a failure."""
    document, _ = json_and_prose(text)
    for key in keys_of(path, document):
        if isinstance(document, dict):
            refuse_status({name: value for name, value in document.items() if name != key})
            if document.get("num_turns") == 0 and not document.get("total_cost_usd"):  # a forked review has a cost
                raise ValueError(f"the agent never asked its model: {as_text(document.get(key))}")
            if not allow_denials:
                refuse_denials(document)
        if not isinstance(document, dict) or document.get(key) is None:
            raise Unusable(f"the answer has no `{path}`", "correct `output_path`")
        document = document[key]
    return as_text(document)


def keys_of(path: str, document: Any) -> list[str]:
    """Split a dotted path into its keys, unless the document has that very key, dots and all."""
    return [path] if isinstance(document, dict) and path in document else path.split(".")


def at_path(document: Any, path: str) -> Any:
    """Return the value at a dotted path, or None if there is none."""
    for key in keys_of(path, document):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def likely_setting(document: Any, adapter: Adapter) -> str | None:
    """Name the setting that would read JSON which is not in the form that the adapter expects."""
    if not isinstance(document, dict):
        return None
    if "runs" in document:
        return 'set "output": "sarif"'
    path = _likely_path(document)
    if path and adapter.output_path:
        path = f"{adapter.output_path}.{path}"
    return path and f'set "output_path": "{path}"'


def _likely_path(document: dict[str, Any]) -> str | None:
    """Return the path of the first list or text that holds JSON, or else of the longest text."""
    for key, value in document.items():
        if key != "permission_denials" and re.search(r"[\[{]", str(value)[:200]):
            inner = _likely_path(value) if isinstance(value, dict) else ""
            if inner is not None:
                return f"{key}.{inner}" if inner else key
    texts = [key for key, value in document.items() if isinstance(value, str) and " " in value]
    return max(texts, key=lambda key: len(document[key]), default=None)


def answer_of(roll: Roll, adapter: Adapter | None) -> str | None:
    """Return a stored roll's answer. The first two releases stored the whole envelope in its place."""
    if roll.envelope is None and roll.answer and adapter and adapter.output_path:
        with suppress(ValueError):
            if (inner := at_path(parse(roll.answer), adapter.output_path)) is not None:
                return as_text(inner)
    return roll.answer
