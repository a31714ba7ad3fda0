"""The rate files: `catches` good rolls out of `k`, for one detector and cell, with the interval of that rate.

People may edit these files, so one bad entry is kept as `Malformed`, and the others are still read.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date
from fractions import Fraction
from functools import lru_cache
from math import fsum, sqrt
from sys import intern
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from rategate.gate import limits
from rategate.gate.errors import FileError
from rategate.gate.parsing import CONFLICT, HEX_HASH, Text, convert, near_misses, parse, sha256
from rategate.gate.terms import Binding, restore
from rategate.gate.tree import MISSING

SCHEMA = "recall-records/v1"
Count = Annotated[int, Meta(ge=0, le=limits.K)]
Hash = Annotated[str, Meta(extra_json_schema={"pattern": f"^{HEX_HASH}$"})]  # checked by `_shared_hash`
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
    measured_against: Hash
    provenance: Literal["rolled", "imported", "transcribed"] = "transcribed"
    errors: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    overruled: Count = 0
    measured_when: str | None = None
    artifact_sha256: Hash | None = None
    settings_sha256: Hash | None = None
    settings_parts: dict[str, str] | None = None
    report_ref: str | None = None
    note: str | None = None
    waiver: Waiver | None = None

    def __post_init__(self) -> None:
        if self.catches > self.k:
            raise ValueError(f"`catches` ({self.catches}) is more than `k` ({self.k})")
        # Thousands of records repeat these values. Sharing them makes a large file a third of the size.
        self.cell_id, self.detector, self.metric = intern(self.cell_id), intern(self.detector), intern(self.metric)
        if self.settings_parts:
            self.settings_parts = _shared_parts(*self.settings_parts.items())
        self.measured_against = _shared_hash("measured_against", self.measured_against)
        if self.artifact_sha256 is not None:
            self.artifact_sha256 = _shared_hash("artifact_sha256", self.artifact_sha256)
        if self.settings_sha256 is not None:
            self.settings_sha256 = _shared_hash("settings_sha256", self.settings_sha256)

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
def _shared_hash(field: str, text: str) -> str:
    if not re.fullmatch(HEX_HASH, text):
        raise ValueError(f"`{field}`: Expected a 64-digit hex hash")
    return text.lower()


@lru_cache(maxsize=256)
def _shared_parts(*parts: tuple[str, str]) -> dict[str, str]:
    return dict(parts)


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
    """A file that cannot be read gives no records, and its problem."""
    try:
        data = read(name, limits.RATE_FILE_BYTES)
    except FileError as problem:
        if problem.what == MISSING:
            problem = FileError(name, MISSING, f"run {restore(name)}, or make it with `rategate rebuild`")
        return RateFile(name, problem=problem)
    if flawless := _read_flawless(data):
        return RateFile(name, flawless.records, flawless.comment, sha256=sha256(data))
    try:
        document = read_document(name, data)
    except FileError as problem:
        return RateFile(name, sha256=sha256(data), problem=problem)
    entries = [_entry(raw) for raw in document["records"]]
    warnings = [warning for raw in document["records"] for warning in _typos(raw)]
    return RateFile(name, entries, document.get("_comment"), warnings, sha256(data))


def read_document(name: str, data: bytes) -> dict[str, Any]:
    """The file as it stands, for a rewrite that keeps unknown fields, or a reading that names every fault."""
    try:
        document: dict[str, Any] = parse(data)
        schema = convert(document, Envelope).schema
        if schema != SCHEMA:
            raise ValueError(f"`schema` is `{schema}`, and this rategate reads `{SCHEMA}`")
    except ValueError as error:
        fix = f"correct it, or run {restore(name)}"
        if str(error) == CONFLICT:
            fix = "run `rategate rebuild`, which merges both sides"
        raise FileError(name, str(error), fix) from None
    return document


def _read_flawless(data: bytes) -> Flawless | None:
    """Most files have no fault to name, and are read in a quarter of the time."""
    try:
        file = msgspec.json.decode(data, type=Flawless)
    except (ValueError, RecursionError):
        return None
    # The decoder passes over an unknown or repeated key. Each key has a colon, so the loss would show.
    parts = [replace(file, records=[]), *(file.records[at : at + 500] for at in range(0, len(file.records), 500))]
    kept = sum(msgspec.json.encode(part).count(b":") for part in parts)
    return file if kept == data.count(b":") else None


def _entry(raw: Any) -> Record | Malformed:
    try:
        return convert(raw, Record)
    except ValueError as error:
        metric = raw.get("metric") if isinstance(raw, dict) else None
        return Malformed(*identity(raw), metric, str(error))


def identity(entry: Any) -> tuple[str, str]:
    """The detector and cell of a raw record, as far as it has them."""
    if not isinstance(entry, dict):
        return "", ""
    detector, cell_id = entry.get("detector"), entry.get("cell_id")
    return detector if isinstance(detector, str) else "", cell_id if isinstance(cell_id, str) else ""


def _typos(raw: Any) -> list[str]:
    if not isinstance(raw, dict):
        return []
    detector, cell_id = identity(raw)
    typos = near_misses(raw, Record.__struct_fields__) + near_misses(raw.get("waiver"), Waiver.__struct_fields__)
    return [f"{cell_id} ({detector}): {typo}" for typo in typos]


def wilson(rate: float, n: int) -> tuple[float, float]:
    """The 95% Wilson score interval for a share observed in `n` trials."""
    centre = rate + Z95**2 / (2 * n)
    spread = Z95 * sqrt(rate * (1 - rate) / n + Z95**2 / (4 * n**2))
    scale = 1 + Z95**2 / n
    low = 0.0 if rate == 0 else (centre - spread) / scale
    high = 1.0 if rate == 1 else (centre + spread) / scale
    return low, high


def mean_rate(rates: list[float]) -> tuple[float, tuple[float, float]]:
    """The mean of cell rates, with Wilson on n = cells: the rolls of one cell are not independent."""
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
