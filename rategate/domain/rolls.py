"""A roll, as one line of an evidence file holds it."""

from operator import attrgetter
from typing import Annotated

from msgspec import Meta, Struct

from rategate.domain.findings import Finding
from rategate.storage.parsing import Text
from rategate.terms import Binding, Provenance, Side

Hash = Annotated[str, Meta(min_length=64, max_length=64)]
Microseconds = Annotated[int, Meta(gt=0, lt=2**60)]  # since 1970

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")


class Roll(Struct, frozen=True, omit_defaults=True, gc=False):
    """One run of a detector on one artifact. Exactly one of `findings`, `raised` and `error` is set."""

    id: Text
    cell_id: Text
    artifact: Side
    provenance: Provenance
    prompt_sha256: Hash
    artifact_sha256: Hash | None = None
    settings_sha256: Hash | None = None
    findings: tuple[Finding, ...] | None = None
    raised: bool | None = None
    error: str | None = None
    model: str | None = None
    time: str | None = None
    started: Microseconds | None = None  # when it was asked for
    scan: str | None = None  # the one call that made this imported roll and those of other cells
    run: str | None = None  # of an imported roll
    source: str | None = None  # a hash of the rows that it was imported with

    def __post_init__(self) -> None:
        if (self.findings is None) + (self.raised is None) + (self.error is None) != 2:
            raise ValueError("a roll has exactly one of `findings`, `raised` and `error`")

    @property
    def binding(self) -> Binding:
        if self.provenance == "rolled":
            return self.prompt_sha256, self.artifact_sha256, self.settings_sha256
        return self.prompt_sha256, None, None

    @property
    def key(self) -> str:
        """What makes it one roll. Two branches may each import another table under the same file name."""
        if self.run and self.run.lower().endswith(TABLE_ENDINGS):
            return f"{self.id} {self.source}"
        return self.id

    def agrees_with(self, other: "Roll") -> bool:
        """Whether both would be counted alike."""
        return _counted(self) == _counted(other)


_counted = attrgetter("cell_id", "artifact", "provenance", "binding", "findings", "raised")
