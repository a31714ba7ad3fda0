"""A roll, as one line of an evidence file holds it."""

from operator import attrgetter
from typing import Annotated, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from rategate.domain.findings import Finding
from rategate.storage.parsing import Text
from rategate.terms import AXIS_OF, Binding, Provenance, SceneSide, Side

Hash = Annotated[str, Meta(min_length=64, max_length=64)]
Microseconds = Annotated[int, Meta(gt=0, lt=2**60)]  # since 1970

WHICH_FLAW = "the answer is a verdict, which cannot say which of the scene's flaws it means"
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")


class Roll(Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """One run of a detector on one artifact. Exactly one of `findings`, `prose`, `raised` and `error` is set."""

    id: Text
    cell_id: str = ""
    scene: str = ""  # in place of `cell_id`
    artifact: Side | SceneSide
    provenance: Provenance
    prompt_sha256: Hash
    artifact_sha256: Hash | None = None
    settings_sha256: Hash | None = None
    findings: tuple[Finding, ...] | None = None
    prose: str | None = None  # the hash by which the judge's split of its answer is found
    raised: bool | None = None
    error: str | None = None
    model: str | None = None
    time: str | None = None
    started: Microseconds | None = None  # when it was asked for
    scan: str | None = None  # the one call that made this roll and those of other cells
    run: str | None = None  # of an imported roll
    source: str | None = None  # a hash of the rows that it was imported with

    def __post_init__(self) -> None:
        if (self.findings is None) + (self.prose is None) + (self.raised is None) + (self.error is None) != 3:
            raise ValueError("a roll has exactly one of `findings`, `prose`, `raised` and `error`")
        if not (self.cell_id if self.artifact in AXIS_OF else self.scene and not self.cell_id):
            raise ValueError("a roll has a `cell_id` with vuln or safe, or a `scene` with head or patched")

    def for_cells(self, cells: list[tuple[str, Side]]) -> list[Self]:
        """A scene's roll, as a roll of each of these cells."""
        roll = replace(self, raised=None, error=WHICH_FLAW) if self.raised and len(cells) > 1 else self
        return [replace(roll, cell_id=cell, artifact=side, scan=self.scan or self.id) for cell, side in cells]

    @property
    def binding(self) -> Binding:
        if self.provenance == "rolled":
            return self.prompt_sha256, self.artifact_sha256, self.settings_sha256
        return self.prompt_sha256, None, None

    @property
    def name(self) -> str:
        """What an overruling knows it by."""
        return f"{self.id}-{self.cell_id}" if self.scene else self.id

    @property
    def key(self) -> str:
        """What makes it one roll. Two branches may each import another table under the same file name."""
        if self.run and self.run.lower().endswith(TABLE_ENDINGS):
            return f"{self.name} {self.source}"
        return self.name

    def agrees_with(self, other: "Roll") -> bool:
        """Whether both would be counted alike."""
        return _counted(self) == _counted(other)


_counted = attrgetter("cell_id", "scene", "artifact", "provenance", "binding", "findings", "prose", "raised")
