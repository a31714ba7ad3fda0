"""An agent's command line wraps its answer in JSON. Whoever shows an answer shows what is inside."""

import json
from contextlib import suppress
from typing import Any

from rategate.domain.adapters import Adapter
from rategate.domain.lines import RollLine
from rategate.storage.parsing import parse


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


def answer_of(roll: RollLine, adapter: Adapter | None) -> str | None:
    """The first two releases stored the envelope as the answer."""
    if roll.envelope is None and roll.answer and adapter and adapter.output_path:
        with suppress(ValueError):
            if (inner := at_path(parse(roll.answer), adapter.output_path)) is not None:
                return as_text(inner)
    return roll.answer
