"""What comes back from a call."""

from collections.abc import Iterable

from msgspec import Struct


class Reply(Struct, frozen=True):
    text: str = ""
    error: str | None = None
    model: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    answered: bool = True  # false if the server refused, or never replied


def foreign_part(kinds: Iterable[str]) -> str | None:
    """A message may hold text and reasoning. Anything else, such as a refusal, is no review."""
    for kind in kinds:
        if kind not in ("text", "thinking", "redacted_thinking", "reasoning"):
            return f"the answer holds a part of the type {kind}"
    return None
