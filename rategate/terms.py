"""The words that every other file uses: axes, pairs, hashes and statuses."""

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
Provenance = Literal["rolled", "imported"]

# The hashes of the prompt, the artifact and the settings. Only a rolled count has the last two.
Binding = tuple[str | None, str | None, str | None]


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


Grid = list[list[str]]  # the first row is the header


UNMEASURED = "UNMEASURED"  # a routed pair with no record, and so with no status
