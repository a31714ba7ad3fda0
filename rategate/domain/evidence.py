"""The evidence files: one JSON line a roll, under rolls/<detector>/."""

import codecs
import io
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from rategate import limits
from rategate.domain.findings import Finding
from rategate.domain.model import Domain
from rategate.storage.parsing import Text
from rategate.storage.tree import Tree
from rategate.terms import Problem, Side

Hash = Annotated[str, Meta(min_length=64, max_length=64)]
Provenance = Literal["rolled", "imported"]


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
    run: str | None = None  # of an imported roll
    source: str | None = None  # a hash of the rows that it was imported with

    def __post_init__(self) -> None:
        if (self.findings is None) + (self.raised is None) + (self.error is None) != 2:
            raise ValueError("a roll has exactly one of `findings`, `raised` and `error`")

    def agrees_with(self, other: "Roll") -> bool:
        """Whether both would be counted alike."""
        return self == other or _counted(self) == _counted(other)


_counted = attrgetter(
    "cell_id", "artifact", "provenance", "prompt_sha256", "artifact_sha256", "settings_sha256", "findings", "raised"
)


class RollLine(Roll, frozen=True, omit_defaults=True):
    """One line of an evidence file: a roll, and what is kept for people to read."""

    answer: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    seconds: float | None = None


class Evidence(Struct, frozen=True):
    rolls: dict[str, dict[str, Roll]]  # by detector, then by id
    problems: list[Problem]
    warnings: list[str]


def folder_of(domain: Domain, detector: str) -> Path:
    return domain.folder / "rolls" / detector


def storable(text: str) -> str:
    """Spell out a lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def encode(rolls: list[Roll]) -> bytes:
    return msgspec.json.Encoder().encode_lines(rolls)


def load_evidence(domain: Domain) -> Evidence:
    """Every distinct roll of the domain's detectors."""
    evidence = Evidence({detector: {} for detector in domain.detectors}, [], [])
    for detector, rolls in evidence.rolls.items():
        folder = folder_of(domain, detector)
        try:
            names = [name for name, _ in domain.tree.walk(folder) if name.endswith(".jsonl")]
        except Problem as problem:
            evidence.problems.append(problem)
            continue
        for name in names:
            try:
                _read_into(rolls, domain.tree, folder / name, evidence.warnings)
            except Problem as problem:
                evidence.problems.append(problem)
    return evidence


def _read_into(rolls: dict[str, Roll], tree: Tree, path: Path, warnings: list[str]) -> None:
    for number, roll in _lines(tree, path, warnings):
        known = rolls.setdefault(roll.id, roll)
        if known is roll:
            continue
        if not known.agrees_with(roll):
            detail = f"line {number}: roll {roll.id} is stored twice, differently; restore the file from git"
            raise Problem(tree.name(path), detail)
        rolls[roll.id] = min(known, roll, key=repr)  # whichever file came first


def _lines(tree: Tree, path: Path, warnings: list[str]) -> Iterator[tuple[int, Roll]]:
    decode = msgspec.json.Decoder(Roll).decode
    data = tree.read(path, limits.LOG_BYTES).removeprefix(codecs.BOM_UTF8)
    for number, line in enumerate(io.BytesIO(data), 1):
        if line.isspace():
            continue
        try:
            yield number, decode(line)
        except (ValueError, RecursionError) as error:
            if line.endswith(b"\n") or isinstance(error, msgspec.ValidationError):
                cause = "a merge conflict marker" if line.startswith(b"<<<<<<<") else error
                detail = f"line {number} is not a roll ({cause}); restore the file from git"
                raise Problem(tree.name(path), detail) from None
            warnings.append(f"{tree.name(path)}: skipped line {number}, which is torn: its run was cut short")
