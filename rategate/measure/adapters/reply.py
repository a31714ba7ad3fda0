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
    lost: bool = False  # the call was made, and its reply never came: it may be billed all the same
    inner: str | None = None  # the text at `output_path`
    cost: float | None = None  # as an envelope states it


def foreign_part(kinds: Iterable[str]) -> str | None:
    """A message may hold text and reasoning. Anything else, such as a refusal, is no review."""
    for kind in kinds:
        if kind not in ("text", "thinking", "redacted_thinking", "reasoning"):
            return f"the answer holds a part of the type {kind}"
    return None


def billed_output(
    tokens_in: int | None, tokens_out: int | None, total: int | None, reasoning: int | None
) -> int | None:
    """Some servers leave reasoning out of the answer's tokens, and bill it. The total shows that, or else its size."""
    if total and tokens_in is not None and total - tokens_in > (tokens_out or 0):
        return total - tokens_in
    if reasoning and reasoning >= (tokens_out or 0) and not (total and reasoning == tokens_out):
        return reasoning + (tokens_out or 0)
    return tokens_out
