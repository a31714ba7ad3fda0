"""Count rolls into a tally for each pair. The gate, `rebuild`, `roll` and `diff` all count here.

A tally also keeps when each roll was asked for. Comparisons go by that order and not by the order of the lines,
since short, clean answers land first.
"""

import shlex
from bisect import insort
from collections.abc import Mapping
from operator import attrgetter
from typing import Literal
from zlib import crc32

from msgspec import Struct, field

from rategate.gate.errors import FileError, RategateError
from rategate.gate.evidence import Bound, Evidence, Roll, Wanted, bound_to
from rategate.gate.model import Detector, Domain
from rategate.gate.outcome import Doubt, Outcome, outcome_in
from rategate.gate.records import Record
from rategate.gate.terms import AXIS_OF, MIN_K, Pair, Provenance, plural

ID_BITS = 2**32 - 1  # the part of a time that is the same wherever the roll's file lies
BY_TIME = attrgetter("time")
UNUSABLE = Outcome("bad", "its answer was unusable")


class Mark(Struct, frozen=True, gc=False):
    """One answered roll of a tally, with what its call took, as far as the roll says."""

    time: int  # when it was asked for
    outcome: Outcome
    scan: str | None  # the call that it shares with rolls of other cells
    cost: float | None
    tokens_in: int | None
    tokens_out: int | None
    tokens_cached: int | None
    tokens_to_cache: int | None
    seconds: float | None


class Tally(Struct, gc=False):
    """A pair's rolls of one provenance and one set of hashes. An error is in neither `catches` nor `k`."""

    provenance: Provenance | Literal["transcribed"]
    catches: int = 0
    k: int = 0
    errors: int = 0
    overruled: int = 0
    unmatched: int = 0  # good rolls on the safe twin that had findings: the rule may have missed their wording
    judged: bool = False  # a judge matches its findings, so their wording is no worry
    in_doubt: bool = False  # a finding that raises the flaw on the safe twin is real, so the fix may be incomplete
    unjudged: int = 0
    doubt: Doubt | None = None  # why the last unjudged roll is so
    unusable: int = 0  # the errors that the answer caused
    marks: list[Mark] = field(default_factory=list)  # in the order in which the rolls were asked for
    latest: str = ""  # the time of its last roll
    models: tuple[str, ...] = ()  # as the server named them
    versions: tuple[str, ...] = ()  # of the agent's program
    has_prose: bool = False
    has_findings: bool = False
    has_scans: bool = False  # some of its rolls share their call with other cells

    def add(self, roll: Roll, found: Outcome, file_number: int = 0) -> None:
        self._note_origin(roll)
        if found.kind == "unjudged":
            self.unjudged += 1
            self.doubt = found.doubt
            return
        if found.kind == "error":
            self.errors += 1
            if found.cause != "answer":
                return
            self.unusable += 1
            found = UNUSABLE
        else:
            self.k += 1
            self.overruled += found.overruled
        if found.kind == "good":
            self.catches += 1
            if roll.artifact == "safe" and (found.others or found.matched):
                self.unmatched += 1
                self.judged |= found.judged
        elif not found.overruled and found.has_real(found.matched):
            self.in_doubt = True
        usage = roll.cost, roll.tokens_in, roll.tokens_out, roll.tokens_cached, roll.tokens_to_cache, roll.seconds
        insort(self.marks, Mark(_time_of(roll, file_number), found, roll.scan, *usage), key=BY_TIME)

    def _note_origin(self, roll: Roll) -> None:
        if roll.findings is not None:
            self.has_findings = True
        elif roll.prose is not None:
            self.has_prose = True
        if roll.scan:
            self.has_scans = True
        if roll.time and roll.time > self.latest:
            self.latest = roll.time
        if roll.model and roll.model not in self.models:
            self.models += (roll.model,)
        if roll.version and roll.version not in self.versions:
            self.versions += (roll.version,)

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
    def in_words(self) -> str:
        if not self.unusable:
            return self.counts
        verb = "was" if self.unusable == 1 else "were"
        return f"{self.counts}, and {plural(self.unusable, 'more answer')} {verb} unusable"

    def has(self, roll: Roll) -> bool:
        time = _time_of(roll, 0)
        return any(mark.time & ID_BITS == time & ID_BITS for mark in self.marks)

    def first(self, n: int) -> tuple[int, int]:
        """Count the good rolls and all rolls among the first n answers. A count with no rolls is taken whole."""
        if self.answered <= n or not self.marks:
            return self.catches, self.answered
        return sum(mark.outcome.kind == "good" for mark in self.marks[:n]), n

    def only_first(self, n: int) -> "Tally":
        """Return the tally as it was after its first n answers."""
        marks = self.marks[:n]
        good = [mark.outcome for mark in marks if mark.outcome.kind == "good"]
        unusable = sum(mark.outcome is UNUSABLE for mark in marks)
        first = Tally(self.provenance, self.first(n)[0], len(marks) - unusable, marks=marks, versions=self.versions)
        first.errors = first.unusable = unusable
        first.has_scans = self.has_scans
        first.unmatched = min(self.unmatched, sum(bool(found.others) for found in good))
        return first

    def may_replace(self, provenance: object, measured_against: object, detector: Detector) -> bool:
        """Whether this tally may take a record's place.

        An import cannot see a change of model or artifact, so it never replaces a record rolled on today's prompt.
        """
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
    with_old_rolls: set[str]  # the files that hold a roll which is not current

    def of(self, provenance: str) -> dict[Pair, Tally]:
        return self.rolled if provenance == "rolled" else self.imported

    def speaking(self) -> Mapping[Pair, Tally]:
        """Return the tally that speaks for each pair. Rolled outranks imported, and the two are never pooled."""
        tallies = self.imported | self.rolled
        for pair in self.imported.keys() & self.rolled.keys():
            rivals = self.rolled[pair], self.imported[pair]
            tallies[pair] = max(rivals, key=lambda tally: (tally.is_enough, tally.k > 0))
        return tallies


def current_for(domain: Domain, detector_id: str) -> Wanted:
    """Return a test for current rolls. A rolled one needs today's three hashes, an imported one today's prompt."""
    detector = domain.detectors[detector_id]

    def is_current(roll: Roll) -> bool:
        if roll.prompt_sha256 != detector.prompt_sha256 or (cell := domain.cells.get(roll.cell_id)) is None:
            return False
        if roll.scene and not detector.routed_to(cell):
            return False
        if roll.provenance == "imported":
            return True
        artifact = cell.artifact_sha256(AXIS_OF[roll.artifact])
        return roll.artifact_sha256 == artifact and roll.settings_sha256 == detector.settings_sha256

    return is_current


def count(domain: Domain, bound: Bound | None = None) -> Counts:
    """Count the current rolls, by this domain's rules. With `bound`, count the rolls that it names instead."""
    evidence = Evidence(domain)
    counts = Counts({}, {}, evidence.inputs, evidence.problems, evidence.warnings, evidence.with_unwanted)
    if bound is None:
        wanted = {detector: current_for(domain, detector) for detector in domain.detectors}
    else:
        wanted = bound_to({pair: hashes for pair, hashes in bound.items() if pair.cell_id in domain.cells})
    for detector in wanted:
        _add_rolls(counts, evidence, detector, wanted[detector])
    for name, path in domain.overruling_files.items():
        if domain.overrulings[name].roll in evidence.unseen:
            counts.warnings.append(f"{path} overrules no stored roll; remove it with `git rm {shlex.quote(path)}`")
    return counts


def _add_rolls(counts: Counts, evidence: Evidence, detector: str, wanted: Wanted) -> None:
    too_slow: set[str] = set()  # the cells whose rule has timed out
    for roll in evidence.rolls(detector, wanted):
        if roll.cell_id in too_slow:
            continue
        found = outcome_in(roll, evidence.domain)
        tallies, pair = counts.of(roll.provenance), roll.pair(detector)
        if (tally := tallies.get(pair)) is None:
            tally = tallies[pair] = Tally(roll.provenance)
        tally.add(roll, found, evidence.file_number)
        if found.too_slow:
            too_slow.add(roll.cell_id)
            what = f"the cell {roll.cell_id} cannot be judged: {found.why} on a finding of {detector}"
            path = f"{evidence.domain.cells[roll.cell_id].folder}/canonical.json"
            counts.problems.append(FileError(path, what, "take out its nested repeats"))


def _time_of(roll: Roll, file_number: int) -> int:
    """Return when a roll was asked for. A roll that does not say is ordered by its file, and then by its id."""
    return roll.started or (file_number << 32 | crc32(roll.id.encode()))


def of_tallies(domain: Domain, tallies: Mapping[Pair, Tally]) -> Bound:
    """Return the hashes that the rolls behind these current counts have."""
    bound = {}
    for pair, tally in tallies.items():
        binding = domain.detectors[pair.detector].binding(domain.cells[pair.cell_id], pair.axis, tally.provenance)
        bound[pair] = tally.provenance, binding
    return bound


def of_records(records: Mapping[Pair, Record]) -> Bound:
    return {pair: (record.provenance, record.binding) for pair, record in records.items()}
