"""Count rolls into a tally for each pair. The gate, `rebuild`, `roll` and `diff` all count here.

A tally also keeps when each roll was asked for. Comparisons go by that order and not by the order of the lines,
since short, clean answers land first.
"""

import shlex
from collections.abc import Callable, Mapping
from operator import itemgetter
from sys import intern
from typing import Any, Literal
from zlib import crc32

from msgspec import Struct, field

from rategate.gate.errors import FileError, RategateError
from rategate.gate.evidence import Bound, Evidence, Roll, Wanted, bound_to
from rategate.gate.model import Detector, Domain
from rategate.gate.outcome import Outcome, outcome
from rategate.gate.records import Record
from rategate.gate.rules import Rule
from rategate.gate.terms import AXIS_OF, MIN_K, Pair, Provenance, plural

ID_BITS = 2**32 - 1  # the part of a time that is the same wherever the roll's file lies
UNUSABLE = Outcome("bad", "its answer was unusable")
Mark = tuple[int, Outcome, str | None]  # when a roll was asked for, its outcome and its scan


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
    # The rest is for those who compare, write and show. A lean count leaves it empty.
    unusable: int = 0  # the errors that the answer caused
    flat: list[Any] = field(default_factory=list)  # the marks end to end: a tuple for each would double the memory
    latest: str = ""  # the time of its last roll
    models: tuple[str, ...] = ()  # as the server named them
    versions: tuple[str, ...] = ()  # of the agent's program
    has_prose: bool = False
    has_findings: bool = False
    scanned: bool = False  # some roll was made in one call with those of other cells

    def add(self, roll: Roll, found: Outcome, file_number: int = 0) -> None:
        self.add_lean(roll, found)
        if roll.findings is not None:
            self.has_findings = True
        elif roll.prose is not None:
            self.has_prose = True
        if roll.time and roll.time > self.latest:
            self.latest = roll.time
        if roll.model and roll.model not in self.models:
            self.models += (intern(roll.model),)
        if roll.version and roll.version not in self.versions:
            self.versions += (roll.version,)
        if found.kind in ("error", "unjudged"):
            if found.cause != "answer":
                return
            self.unusable += 1
            found = UNUSABLE
        self.flat += roll.started or _stand_in(roll, file_number), found, roll.scan
        self.scanned = self.scanned or bool(roll.scan)

    def add_lean(self, roll: Roll, found: Outcome) -> None:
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

    @property
    def answered(self) -> int:
        return self.k + self.unusable

    @property
    def told(self) -> str:
        if not self.unusable:
            return self.counts
        verb = "was" if self.unusable == 1 else "were"
        return f"{self.counts}, and {plural(self.unusable, 'more answer')} {verb} unusable"

    def marks(self) -> list[Mark]:
        """Of the answered rolls, in order."""
        return sorted(zip(self.flat[::3], self.flat[1::3], self.flat[2::3], strict=True), key=itemgetter(0))

    def has(self, roll: Roll) -> bool:
        own = roll.started or _stand_in(roll, 0)
        return any(time & ID_BITS == own & ID_BITS for time in self.flat[::3])

    def first(self, n: int) -> tuple[int, int]:
        """The good and the answered among its first n answers. A count with no rolls behind it is taken whole."""
        answered = self.answered
        if answered <= n or not self.flat:
            return self.catches, answered
        if self.catches in (0, answered):
            return min(self.catches, n), n
        return [found.kind for _, found, _ in self.marks()[:n]].count("good"), n

    def only_first(self, n: int) -> "Tally":
        marks = self.marks()[:n]
        good = [found for _, found, _ in marks if found.kind == "good"]
        first = Tally(self.provenance, self.first(n)[0], flat=[part for mark in marks for part in mark])
        first.errors = first.unusable = sum(found is UNUSABLE for _, found, _ in marks)
        first.k, first.scanned = len(marks) - first.unusable, self.scanned
        first.unmatched = min(self.unmatched, sum(bool(found.others) for found in good))
        return first

    def may_replace(self, provenance: object, measured_against: object, detector: Detector) -> bool:
        """Imports see no change of model or artifact, so they cannot freshen a record rolled on this prompt."""
        if not self.makes_record:
            return False
        if self.provenance == "imported" and provenance == "rolled":
            return str(measured_against).lower() != detector.prompt_sha256
        return True


class Counts(Struct, frozen=True):
    """A domain's evidence, reduced to a tally for each pair with current rolls."""

    rolled: dict[Pair, Tally]
    imported: dict[Pair, Tally]
    files: dict[str, str]  # those that were read, with their sha256
    problems: list[RategateError]
    warnings: list[str]
    with_old_rolls: set[str]  # those of them that hold a roll which is not current

    def of(self, provenance: str) -> dict[Pair, Tally]:
        return self.rolled if provenance == "rolled" else self.imported

    def speaking(self) -> Mapping[Pair, Tally]:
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


def count(domain: Domain, bound: Bound | None = None, lean: bool = False) -> Counts:
    """Stream the current rolls into tallies, or else those that are `bound`, by this domain's rules.

    A `lean` count has only what a status needs, and takes a sixth less time and memory.
    """
    evidence = Evidence(domain)
    counts = Counts({}, {}, evidence.inputs, evidence.problems, evidence.warnings, evidence.with_unwanted)
    if bound is None:
        wanted = {detector: current_for(domain, detector) for detector in domain.detectors}
    else:
        wanted = bound_to({pair: hashes for pair, hashes in bound.items() if pair.cell_id in domain.cells})
    for detector in wanted:
        _add_rolls(counts, evidence, detector, wanted[detector], lean)
    for name, path in domain.overruling_files.items():
        if domain.overrulings[name].roll in evidence.unseen:
            counts.warnings.append(f"{path} overrules no stored roll; remove it with `git rm {shlex.quote(path)}`")
    return counts


def _add_rolls(counts: Counts, evidence: Evidence, detector: str, wanted: Wanted, lean: bool) -> None:
    """This loop is most of the time of `check`, so it looks each thing up once."""
    cells, overrulings, judgements = evidence.domain.cells, evidence.domain.overrulings, evidence.domain.judgements
    places: dict[tuple[str, str, str], tuple[Tally, Rule | None]] = {}
    too_slow: set[str] = set()
    for roll in evidence.rolls(detector, wanted):
        if too_slow and roll.cell_id in too_slow:
            continue
        key = roll.cell_id, roll.artifact, roll.provenance
        place = places.get(key)
        if place is None:
            cell = cells[roll.cell_id]
            place = places[key] = Tally(roll.provenance), cell.rule
            counts.of(roll.provenance)[Pair(detector, cell.id, AXIS_OF[roll.artifact])] = place[0]
        tally, rule = place
        found = outcome(roll, rule, judgements, overrulings.get(roll.name) if overrulings else None)
        if lean:
            tally.add_lean(roll, found)
        else:
            tally.add(roll, found, evidence.file_number)
        if found.too_slow:
            too_slow.add(roll.cell_id)
            what = f"the cell {roll.cell_id} cannot be judged: {found.why} on a finding of {detector}"
            path = f"{cells[roll.cell_id].folder}/canonical.json"
            counts.problems.append(FileError(path, what, "take out its nested repeats"))


def _stand_in(roll: Roll, file_number: int) -> int:
    """The time of a roll with no `started`: it goes by its run's place, and then by its id."""
    return file_number << 32 | crc32(roll.id.encode())


def of_records(records: Mapping[Pair, Record]) -> Bound:
    return {pair: (record.provenance, record.binding) for pair, record in records.items()}
