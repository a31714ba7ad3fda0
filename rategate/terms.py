"""The words that every other file uses: axes, pairs, statuses and errors."""

import re
from enum import StrEnum
from typing import Literal, NamedTuple

MIN_K = 3
DEFAULT_ALPHA = 0.05
PRECISION_METRIC = "anti-canary-green-rate"
MUTANT_NOTE = (
    "The discriminator-mutant axis (renamed, cosmetic, polarity and null mutations of a vuln cell) "
    "is unbuilt: it has 0 artifacts, and no coverage of it is claimed."
)

Side = Literal["vuln", "safe"]


class Axis(StrEnum):
    """Recall: raised the canonical on `vuln`. Precision: did not raise it on `safe`."""

    RECALL = "recall"
    PRECISION = "precision"

    @property
    def side(self) -> Side:
        return "vuln" if self == "recall" else "safe"

    @property
    def filename(self) -> str:
        return "records.json" if self == "recall" else "precision_records.json"

    @property
    def metric(self) -> str:
        return "catch-rate" if self == "recall" else PRECISION_METRIC


AXIS_OF = {axis.side: axis for axis in Axis}


class Pair(NamedTuple):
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


class Cause(NamedTuple):
    """One reason why a gate failed, however many records share it."""

    message: str
    path: str | None = None

    @property
    def brief(self) -> str:
        return self.message.partition(". Fix: ")[0]


class RategateError(Exception):
    """Bad data or a failed step: shown as a message, with exit code 1."""


class UsageError(RategateError):
    """The command line asks for something that cannot be: exit code 2."""


class Problem(RategateError):
    """A fault in one file. Loaders collect these, so that one run shows them all."""

    def __init__(self, path: str, detail: str, kind: str = "unreadable_manifest") -> None:
        super().__init__(f"{path}: {detail}")
        self.path = path
        self.detail = detail
        self.kind = kind  # as a gap in the ledger

    @property
    def cause(self) -> Cause:
        return Cause(str(self), self.path)


def natural(text: str) -> list[str]:
    """Sort key that puts S2 before S10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count} {noun}{ending}"


def pinned_note(detectors: list[str]) -> str:
    return f"pinned: {some(detectors)}. The prompt is not in this repository, so drift cannot be seen from here."


def some(names: list[str], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
