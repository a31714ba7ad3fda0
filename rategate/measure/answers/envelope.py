"""The envelope: the JSON that an agent's command line prints around its answer, which lies at `output_path`.

Each release of an agent adds keys to it. So only its own status counts, and a top-level key that reports a failure
and is neither zero nor empty. Whatever lies deeper, off the path, is ignored.
"""

import json
from contextlib import suppress
from typing import Any

from rategate.gate.evidence import Roll
from rategate.gate.manifests import Adapter
from rategate.gate.parsing import parse
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.failures import refuse_denials, refuse_status


def unwrap(text: str, path: str, allow_denials: bool) -> str:
    """The answer at `output_path`. A ValueError says why there is none to trust."""
    document, _ = json_and_prose(text)
    for key in keys_of(path, document):
        if isinstance(document, dict):
            refuse_status({name: value for name, value in document.items() if name != key})
            if document.get("num_turns") == 0 and not document.get("total_cost_usd"):  # a forked review has a cost
                raise ValueError(f"the agent never asked its model: {as_text(document.get(key))}")
            if not allow_denials:
                refuse_denials(document)
        if not isinstance(document, dict) or document.get(key) is None:
            raise ValueError(f"the answer has no `{path}`")
        document = document[key]
    return as_text(document)


def keys_of(path: str, document: Any) -> list[str]:
    """A key that has dots of its own comes before the nested keys that it spells."""
    return [path] if isinstance(document, dict) and path in document else path.split(".")


def at_path(document: Any, path: str) -> Any:
    """None if it is not there."""
    for key in keys_of(path, document):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def answer_of(roll: Roll, adapter: Adapter | None) -> str | None:
    """The first two releases stored the envelope as the answer."""
    if roll.envelope is None and roll.answer and adapter and adapter.output_path:
        with suppress(ValueError):
            if (inner := at_path(parse(roll.answer), adapter.output_path)) is not None:
                return as_text(inner)
    return roll.answer
