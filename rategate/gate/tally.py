"""Count the rolls that still hold. The gate, `rebuild`, `roll` and `diff` all count here."""

import shlex
from collections.abc import Callable, Mapping
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from rategate.domain.evidence import Reading
from rategate.domain.model import Detector, Domain
from rategate.domain.rolls import Roll
from rategate.domain.rules import Rule
from rategate.errors import FileError, RategateError
from rategate.gate.outcome import Outcome, outcome
from rategate.terms import AXIS_OF, MIN_K, Pair, Provenance


class Tally(Struct, gc=False):
    """A pair's rolls of one provenance and one set of hashes. An error is in neither `catches` nor `k`."""

    provenance: Provenance | Literal["transcribed"]
    catches: int = 0
    k: int = 0
    errors: int = 0
    overruled: int = 0
    unmatched: int = 0  # good rolls on the safe twin that had findings: the rule may have missed their wording
    unjudged: int = 0
    doubt: str = ""  # why one of those is

    def add(self, roll: Roll, found: Outcome, file_number: int = 0) -> None:
        kind = found.kind
        if kind == "error":
            self.errors += 1
            return
        if kind == "unjudged":
            self.unjudged += 1
            self.doubt = found.why
            return
        self.k += 1
        if found.overruled:
            self.overruled += 1
        if kind == "good":
            self.catches += 1
            if roll.artifact == "safe" and (found.others or found.matched):
                self.unmatched += 1

    @property
    def rate(self) -> float:
        return self.catches / self.k

    @property
    def counts(self) -> str:
        return f"{self.catches}/{self.k}"

    @property
    def is_enough(self) -> bool:
        return self.k + self.unjudged >= MIN_K

    @property
    def makes_record(self) -> bool:
        return self.k >= MIN_K and not self.unjudged

    def may_replace(self, provenance: object, measured_against: object, detector: Detector) -> bool:
        """Imports see no change of model or artifact, so they cannot freshen a record rolled on this prompt."""
        if not self.makes_record:
            return False
        if self.provenance == "imported" and provenance == "rolled":
            return str(measured_against).lower() != detector.prompt_sha256
        return True


T = TypeVar("T", bound=Tally, covariant=True)


class Counts(Struct, Generic[T], frozen=True):
    """A domain's evidence, reduced to a tally for each pair with current rolls."""

    rolled: dict[Pair, T]
    imported: dict[Pair, T]
    files: dict[str, str]  # those that were read; with their sha256, if that was asked for
    problems: list[RategateError]
    warnings: list[str]
    with_old_rolls: set[str]  # those of them that hold a roll which is not current

    def of(self, provenance: str) -> dict[Pair, T]:
        return self.rolled if provenance == "rolled" else self.imported

    def speaking(self) -> Mapping[Pair, T]:
        """The tally that speaks for each pair: rolled before imported, never pooled."""
        if not self.imported:
            return self.rolled
        tallies = self.imported | self.rolled
        for pair in self.imported.keys() & self.rolled.keys():
            rivals = self.rolled[pair], self.imported[pair]
            tallies[pair] = max(rivals, key=lambda tally: (tally.is_enough, tally.k > 0))
        return tallies


def current_for(domain: Domain, detector_id: str) -> Callable[[Roll], bool]:
    """Whether a roll is current: a rolled one by its prompt, artifact and settings, an imported one by its prompt."""
    detector = domain.detectors[detector_id]
    prompt, settings, artifacts = detector.prompt_sha256, detector.settings_sha256, domain.artifact_hashes

    def is_current(roll: Roll) -> bool:
        if roll.prompt_sha256 != prompt:
            return False
        of_side = artifacts[roll.artifact]
        if roll.cell_id not in of_side or (roll.scene and not detector.routed_to(domain.cells[roll.cell_id])):
            return False
        if roll.provenance == "imported":
            return True
        return roll.artifact_sha256 == of_side[roll.cell_id] and roll.settings_sha256 == settings

    return is_current


def count(domain: Domain, kind: type[T], hashed: bool = False) -> Counts[T]:
    """Stream the evidence into tallies. No roll stays in memory, but for what this `kind` of tally keeps."""
    reading = Reading(domain, hashed)
    counts: Counts[T] = Counts({}, {}, reading.inputs, reading.problems, reading.warnings, reading.with_unwanted)
    for detector in domain.detectors:
        add_rolls(counts, reading, detector, current_for(domain, detector), kind)
    for name, path in domain.overruling_files.items():
        if domain.overrulings[name].roll in reading.unseen:
            counts.warnings.append(f"{path} overrules no stored roll; remove it with `git rm {shlex.quote(path)}`")
    return counts


def add_rolls(
    counts: Counts[T], reading: Reading, detector: str, wanted: Callable[[Roll], bool], kind: type[T]
) -> None:
    cells, overrulings, judgements = reading.domain.cells, reading.domain.overrulings, reading.domain.judgements
    places: dict[tuple[str, str, str], tuple[T, Rule | None]] = {}
    too_slow: set[str] = set()
    for roll in reading.rolls(reading.files(detector), Roll, wanted):
        if too_slow and roll.cell_id in too_slow:
            continue
        key = roll.cell_id, roll.artifact, roll.provenance
        place = places.get(key)
        if place is None:
            cell = cells[roll.cell_id]
            place = places[key] = kind(roll.provenance), cell.rule
            counts.of(roll.provenance)[Pair(detector, cell.id, AXIS_OF[roll.artifact])] = place[0]
        tally, rule = place
        found = outcome(roll, rule, judgements, overrulings.get(roll.name) if overrulings else None)
        tally.add(roll, found, reading.file_number)
        if found.too_slow:
            too_slow.add(roll.cell_id)
            what = f"the cell {roll.cell_id} cannot be judged: {found.why} on a finding of {detector}"
            path = f"{cells[roll.cell_id].folder}/canonical.json"
            counts.problems.append(FileError(path, what, "take out its nested repeats"))
