"""What an agent's envelope says of a call's cost, and of the model that answered."""

from typing import Any

from msgspec.structs import replace

from rategate.domain.adapters import Adapter
from rategate.measure.adapters.reply import Reply
from rategate.measure.answers.extraction import json_and_prose
from rategate.recount.envelopes import as_text, at_path


def with_usage(reply: Reply, adapter: Adapter) -> Reply:
    """Also of a call that failed, which is paid for all the same. What a server said comes first."""
    if not adapter.output_path:
        return reply
    try:
        document, _ = json_and_prose(reply.text.removeprefix("\ufeff"))
    except ValueError:
        return reply
    paths, inner = adapter.usage, at_path(document, adapter.output_path)
    tokens_in, tokens_out, cost = (_amount(at_path(document, path)) for path in (paths.input, paths.output, paths.cost))
    return replace(
        reply,
        inner=None if inner is None else as_text(inner),
        model=reply.model or _model(at_path(document, paths.model)),
        tokens_in=reply.tokens_in or (None if tokens_in is None else int(tokens_in)),
        tokens_out=reply.tokens_out or (None if tokens_out is None else int(tokens_out)),
        cost=cost,
    )


def _amount(value: Any) -> float | None:
    """Anything but a number from 0 up is unknown, and never free."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 <= number < 2**53 else None


def _model(value: Any) -> str | None:
    """An agent that uses several models may list them, or keep an object by their names."""
    if isinstance(value, dict | list):
        return ", ".join(sorted(map(str, value))) or None
    return value if isinstance(value, str) else None
