"""The rate files: `catches` good rolls out of `k`, for one detector and cell."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rategate import limits
from rategate.stats.rates import wilson
from rategate.storage import files
from rategate.storage.parsing import Sha256, Text, convert, near_misses, parse
from rategate.storage.tree import Tree
from rategate.terms import Problem

SCHEMA = "recall-records/v1"

Count = Annotated[int, Meta(ge=0, le=limits.K)]


class Waiver(Struct, frozen=True):
    """Accepts a low rate or a drop, for a reason. It never lifts a hard status."""

    reason: Text
    below_floor_ok: bool = False
    regression_ok: bool = False
    expires: date | None = None

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("`reason` is empty")

    def holds(self, today: date) -> bool:
        return self.expires is None or today <= self.expires


class Record(Struct, frozen=True, gc=False):
    """One measured rate, bound to the hashes that it was measured against."""

    cell_id: Text
    detector: Text
    catches: Count
    k: Count
    metric: Text
    measured_against: Sha256
    provenance: Literal["rolled", "imported", "transcribed"] = "transcribed"
    errors: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    measured_when: str | None = None
    artifact_sha256: Sha256 | None = None
    settings_sha256: Sha256 | None = None
    settings_parts: dict[str, str] | None = None
    report_ref: str | None = None
    note: str | None = None
    waiver: Waiver | None = None

    def __post_init__(self) -> None:
        if self.catches > self.k:
            raise ValueError(f"`catches` ({self.catches}) is more than `k` ({self.k})")

    @property
    def rate(self) -> float:
        return self.catches / self.k

    @property
    def counts(self) -> str:
        return f"{self.catches}/{self.k}"

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.rate, self.k)


class Envelope(Struct, frozen=True, rename={"comment": "_comment"}):
    """Records stay raw here, so that one bad record does not hide the others."""

    schema: str
    records: list[Any]
    comment: str | None = None


class RateFile(Struct, frozen=True):
    name: str
    document: dict[str, Any]  # as read, so that a rewrite keeps unknown fields
    problem: Problem | None = None

    @property
    def entries(self) -> list[Any]:
        return list(self.document["records"])


def empty_document() -> dict[str, Any]:
    return {"schema": SCHEMA, "records": []}


def load_rate_file(tree: Tree, path: Path, *, confined: bool = True) -> RateFile:
    """Read a rate file. One that the caller named is not `confined` to the repository."""
    name, limit = tree.name(path) if confined else str(path), limits.RATE_FILE_BYTES
    try:
        document = parse(tree.read(path, limit) if confined else files.read(path, limit, name))
        if (schema := convert(document, Envelope).schema) != SCHEMA:
            raise ValueError(f"`schema` is `{schema}`, and this rategate reads `{SCHEMA}`")
    except ValueError as error:
        return RateFile(name, empty_document(), Problem(name, f"{error}. Mend it, or restore it from git"))
    except Problem as problem:
        hint = "; restore it from git, or make it with `rategate rebuild`" if problem.detail == files.MISSING else ""
        return RateFile(name, empty_document(), Problem(name, problem.detail + hint))
    return RateFile(name, document)


def identity(entry: Any) -> tuple[str, str]:
    """The detector and cell of a raw record, as far as it has them."""
    if not isinstance(entry, dict):
        return "", ""
    detector, cell_id = entry.get("detector"), entry.get("cell_id")
    return detector if isinstance(detector, str) else "", cell_id if isinstance(cell_id, str) else ""


def typos(entry: Any) -> list[str]:
    waiver = entry.get("waiver") if isinstance(entry, dict) else None
    return near_misses(entry, Record.__struct_fields__) + near_misses(waiver, Waiver.__struct_fields__)
