"""The words that every other file uses: axes, pairs, hashes and statuses.

With them are the phrases and numbers that must read the same wherever they appear.
"""

import re
import shlex
from collections.abc import Sequence
from enum import StrEnum
from fractions import Fraction
from typing import Literal

from msgspec import Struct

MIN_K = 3
DEFAULT_ALPHA = 0.05
DEFAULT_DOMAIN = "security"
DEFAULT_FLOOR = Fraction(2, 3)
PRECISION_METRIC = "anti-canary-green-rate"
Side = Literal["vuln", "safe"]
SceneSide = Literal["head", "patched"]
# Whose fault an error is. Only the answer's is a bad roll in a comparison.
Cause = Literal["answer", "transport", "setup"]
Provenance = Literal["rolled", "imported"]
# The hashes of the prompt, the artifact and the settings. Only a rolled count has the last two.
Binding = tuple[str | None, str | None, str | None]
Grid = list[list[str]]  # the first row is the header
UNMEASURED = "UNMEASURED"  # a routed pair with no record, and so with no status
MUTANT_NOTE = (
    "The discriminator-mutant axis (renamed, cosmetic, polarity and null mutations of a vuln cell) "
    "is unbuilt: it has 0 artifacts, and no coverage of it is claimed."
)
A_JUDGE = 'write it as {"adapter": {"type": "openai", "model": "MODEL", "api_key_env": "OPENAI_API_KEY"}}'
_NUMBERS = re.compile(r"(\d+)")


class Axis(StrEnum):
    """Recall: raised the canonical on `vuln`. Precision: did not raise it on `safe`."""

    RECALL = "recall"
    PRECISION = "precision"

    @property
    def side(self) -> Side:
        return "vuln" if self == "recall" else "safe"

    @property
    def subject(self) -> str:
        return "flawed side" if self == "recall" else "safe twin"

    @property
    def filename(self) -> str:
        return "records.json" if self == "recall" else "precision_records.json"

    @property
    def metric(self) -> str:
        return "catch-rate" if self == "recall" else PRECISION_METRIC


AXIS_OF: dict[str, Axis] = {axis.side: axis for axis in Axis}


class Pair(Struct, frozen=True, order=True, gc=False, cache_hash=True):
    """What one record measures: a detector and a cell, on one axis."""

    detector: str
    cell_id: str
    axis: Axis


class Status(StrEnum):
    """A record gets the first of these that applies."""

    MALFORMED = "MALFORMED"
    UNKNOWN_CELL = "UNKNOWN_CELL"
    UNKNOWN_DETECTOR = "UNKNOWN_DETECTOR"
    DUPLICATE = "DUPLICATE"
    SINGLE_RUN = "SINGLE_RUN"
    STALE = "STALE"
    EVIDENCE_MISMATCH = "EVIDENCE_MISMATCH"
    BELOW_FLOOR = "BELOW_FLOOR"
    OK = "OK"


def pinned_note(detectors: Sequence[str]) -> str:
    return f"pinned: {some(detectors)}. The prompt is not in this repository, so drift cannot be seen from here."


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count} {noun}{ending}"


def some(names: Sequence[str], most: int = 5) -> str:
    """List the first few names, and count the rest."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


def natural(text: str) -> list[str]:
    """Return a sort key that puts S2 before S10."""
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
