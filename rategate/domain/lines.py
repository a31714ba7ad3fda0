"""A whole line of evidence, with the parts that the gate has no need to read."""

from collections.abc import Sequence

import msgspec

from rategate.domain.judgements import Judgement
from rategate.domain.rolls import Roll


class RollLine(Roll, frozen=True, omit_defaults=True, kw_only=True):
    """One line of an evidence file: a roll, and what is kept for people to read."""

    answer: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    seconds: float | None = None
    envelope: str | None = None  # all that the command printed, where `answer` is a part of it
    cost: float | None = None  # as the envelope states it


def encode(rolls: Sequence[Roll | Judgement]) -> bytes:
    return msgspec.json.Encoder().encode_lines(rolls)


def storable(text: str) -> str:
    """Spell out a lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


class JudgementLine(Judgement, frozen=True, omit_defaults=True):
    """One line under judgements/: a judgement, and what is kept for people to read."""

    why: str = ""
    model: str | None = None
    time: str | None = None
