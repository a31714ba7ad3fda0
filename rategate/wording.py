"""Phrases and numbers that must read the same wherever they appear."""

import re
import shlex
from collections.abc import Sequence

MUTANT_NOTE = (
    "The discriminator-mutant axis (renamed, cosmetic, polarity and null mutations of a vuln cell) "
    "is unbuilt: it has 0 artifacts, and no coverage of it is claimed."
)
A_JUDGE = 'write it as {"adapter": {"type": "openai", "model": "MODEL", "api_key_env": "OPENAI_API_KEY"}}'
_NUMBERS = re.compile(r"(\d+)")


def pinned_note(detectors: Sequence[str]) -> str:
    return f"pinned: {some(detectors)}. The prompt is not in this repository, so drift cannot be seen from here."


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count} {noun}{ending}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


def natural(text: str) -> list[str]:
    """Sort key that puts S2 before S10."""
    return [part.zfill(20) if part.isdigit() else part for part in _NUMBERS.split(text)]


def decimal(rate: float, places: int = 3) -> str:
    """Round a rate, but never to a false 0 or 1."""
    step = 10**-places
    if 0 < rate < 1:
        rate = min(max(rate, step), 1 - step)
    return f"{rate:.{places}f}"


def span(interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{decimal(low, 2)}-{decimal(high, 2)}"


def restore(path: str) -> str:
    return f"`git restore {shlex.quote(path)}`"
