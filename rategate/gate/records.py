"""The rate files: `catches` good rolls out of `k`, for one detector and cell, with the interval of that rate.

People may edit these files, so one bad entry is kept as `Malformed`, and the others are still read.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date
from fractions import Fraction
from functools import lru_cache
from math import fsum, sqrt
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rategate.gate import limits
from rategate.gate.errors import FileError, MissingFileError
from rategate.gate.parsing import WHOLE_HASH, ConflictError, Text, convert, near_misses, parse, sha256
from rategate.gate.terms import Binding, restore

SCHEMA = "recall-records/v1"
Count = Annotated[int, Meta(ge=0, le=limits.K)]
HashText = Annotated[str, Meta(extra_json_schema={"pattern": WHOLE_HASH})]  # unchecked, until `_hash`
Z95 = 1.959963984540054


class Waiver(Struct, frozen=True, omit_defaults=True):
    """Accepts a low rate or a drop, for a reason. It never lifts a hard status."""

    reason: Text
    below_floor_ok: bool = False
    regression_ok: bool = False
    expires: date | None = None
    regression_reason: str | None = None  # of a waiver of both kinds: the part of `reason` that is about the drop

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("`reason` is empty")

    def holds(self, today: date) -> bool:
        return self.expires is None or today <= self.expires


class Record(Struct, omit_defaults=True, gc=False):
    """One measured rate, bound to the hashes that it was measured against."""

    cell_id: Text
    detector: Text
    catches: Count
    k: Count
    metric: Text
    measured_against: HashText
    provenance: Literal["rolled", "imported", "transcribed"] = "transcribed"
    errors: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    overruled: Count = 0
    measured_when: str | None = None
    artifact_sha256: HashText | None = None
    settings_sha256: HashText | None = None
    settings_parts: dict[str, str] | None = None
    report_ref: str | None = None
    note: str | None = None
    waiver: Waiver | None = None

    def __post_init__(self) -> None:
        if self.catches > self.k:
            raise ValueError(f"`catches` ({self.catches}) is more than `k` ({self.k})")
        self.measured_against = _hash("measured_against", self.measured_against)
        if self.artifact_sha256 is not None:
            self.artifact_sha256 = _hash("artifact_sha256", self.artifact_sha256)
        if self.settings_sha256 is not None:
            self.settings_sha256 = _hash("settings_sha256", self.settings_sha256)

    @property
    def rate(self) -> float:
        return self.catches / self.k

    @property
    def counts(self) -> str:
        return f"{self.catches}/{self.k}"

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.rate, self.k)

    @property
    def binding(self) -> Binding:
        return self.measured_against, self.artifact_sha256, self.settings_sha256


@lru_cache(maxsize=2**15)
def _hash(key: str, value: str) -> str:
    """Check a hash, and return it in lower case. Many records have the same one."""
    if not re.match(WHOLE_HASH, value):
        raise ValueError(f"`{key}` is not a 64-digit hex hash")
    return value.lower()


PLAIN_KEYS = set(Record.__struct_fields__) - {"waiver"}  # a record with only these has no typo


class Malformed(Struct, frozen=True):
    """An entry that is no record, with as much of its identity as it has."""

    detector: str
    cell_id: str
    metric: object
    reason: str


class Envelope(Struct, frozen=True, omit_defaults=True, rename={"comment": "_comment"}):
    """What a rate file must be even if its records are not."""

    schema: str
    records: list[Any]
    comment: str | None = None


class Flawless(Envelope, frozen=True):
    """records.json and precision_records.json."""

    schema: Literal["recall-records/v1"]
    records: list[Record]


class RateFile(Struct, frozen=True):
    name: str
    entries: Sequence[Record | Malformed] = ()
    comment: str | None = None
    warnings: Sequence[str] = ()
    sha256: str | None = None
    problem: FileError | None = None


def load_rate_file(name: str, read: Callable[[str, int], bytes]) -> RateFile:
    """Read a rate file. If it cannot be read, the result has no entries, and says why in `problem`."""
    try:
        data = read(name, limits.RATE_FILE_BYTES)
    except MissingFileError:
        fix = f"run {restore(name)}, or make it with `rategate rebuild`"
        return RateFile(name, problem=MissingFileError(name, fix))
    except FileError as problem:
        return RateFile(name, problem=problem)
    try:
        document = read_document(name, data)
    except FileError as problem:
        return RateFile(name, sha256=sha256(data), problem=problem)
    entries = [_entry(raw) for raw in document["records"]]
    warnings = [warning for raw in document["records"] for warning in _typos(raw)]
    return RateFile(name, entries, document.get("_comment"), warnings, sha256(data))


def read_document(name: str, data: bytes) -> dict[str, Any]:
    """Parse a rate file into plain JSON, unknown keys included. Its records are not checked here."""
    try:
        document: dict[str, Any] = parse(data)
        schema = convert(document, Envelope).schema
        if schema != SCHEMA:
            raise ValueError(f"`schema` is `{schema}`, and this rategate reads `{SCHEMA}`")
    except ValueError as error:
        fix = f"correct it, or run {restore(name)}"
        if isinstance(error, ConflictError):
            fix = "run `rategate rebuild`, which merges both sides"
        raise FileError(name, str(error), fix) from None
    return document


def _entry(raw: Any) -> Record | Malformed:
    try:
        return convert(raw, Record)
    except ValueError as error:
        metric = raw.get("metric") if isinstance(raw, dict) else None
        return Malformed(*identity(raw), metric, str(error))


def identity(entry: Any) -> tuple[str, str]:
    """Return the detector and cell of a raw record, as far as it has them."""
    if not isinstance(entry, dict):
        return "", ""
    detector, cell_id = entry.get("detector"), entry.get("cell_id")
    return detector if isinstance(detector, str) else "", cell_id if isinstance(cell_id, str) else ""


def _typos(raw: Any) -> list[str]:
    if not isinstance(raw, dict) or PLAIN_KEYS.issuperset(raw):
        return []
    detector, cell_id = identity(raw)
    typos = near_misses(raw, Record.__struct_fields__) + near_misses(raw.get("waiver"), Waiver.__struct_fields__)
    return [f"{cell_id} ({detector}): {typo}" for typo in typos]


def wilson(rate: float, n: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval for a share observed in `n` trials."""
    centre = rate + Z95**2 / (2 * n)
    spread = Z95 * sqrt(rate * (1 - rate) / n + Z95**2 / (4 * n**2))
    scale = 1 + Z95**2 / n
    low = 0.0 if rate == 0 else (centre - spread) / scale
    high = 1.0 if rate == 1 else (centre + spread) / scale
    return low, high


def mean_rate(rates: list[float]) -> tuple[float, tuple[float, float]]:
    """Return the mean of the cells' rates, with its interval. n counts cells, as a cell's rolls are not independent."""
    mean = fsum(rates) / len(rates)
    return mean, wilson(mean, len(rates))


def share(value: str | float | Fraction) -> Fraction:
    """Read `0.8` or `4/5` exactly. A float stands for the simple fraction next to it."""
    complaint = f"{value} is not a share from 0 to 1, such as 0.8 or 4/5"
    try:
        exact = Fraction(value)
    except (ValueError, ArithmeticError):
        raise ValueError(complaint) from None
    if isinstance(value, float):
        exact = exact.limit_denominator(10**9)
    if not 0 <= exact <= 1:
        raise ValueError(complaint)
    return exact
