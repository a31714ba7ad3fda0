"""Count the rolls that still hold. The gate, `rebuild`, `roll` and `diff` all count here."""

import shlex
from collections.abc import Callable, Collection, Mapping
from sys import intern
from typing import Literal

from msgspec import Struct

from rategate.domain.evidence import Reading
from rategate.domain.model import Detector, Domain
from rategate.domain.rolls import Roll
from rategate.errors import FileError, RategateError
from rategate.gate.order import Order, good_among_first, stand_in
from rategate.gate.outcome import Outcome, outcome
from rategate.terms import AXIS_OF, MIN_K, Pair, Provenance, Side


class Tally(Struct, gc=False):
    """A pair's rolls of one provenance and one set of hashes. An error is in neither `catches` nor `k`."""

    provenance: Provenance | Literal["transcribed"]
    catches: int = 0
    k: int = 0
    errors: int = 0
    overruled: int = 0
    unmatched: int = 0  # good rolls on the safe twin that had findings: the rule may have missed their wording
    latest: str = ""  # the time of its last roll
    models: tuple[str, ...] = ()  # as the server named them
    scans: dict[str, tuple[int, int]] | None = None  # the good and the usable rolls of each
    order: Order | None = None  # only where a diff will settle

    def add(self, roll: Roll, found: Outcome, file_number: int = 0) -> None:
        kind = found.kind
        if kind == "error":
            self.errors += 1
        else:
            self.k += 1
            if found.overruled:
                self.overruled += 1
            if roll.scan:
                self._add_to_scan(roll.scan, kind == "good")
        if kind == "good":
            self.catches += 1
            if roll.findings and roll.artifact == "safe" and not all(finding.dropped for finding in roll.findings):
                self.unmatched += 1
        if self.order is not None:
            self.order.extend((roll.started or stand_in(roll, file_number), kind))
        if roll.time and roll.time > self.latest:
            self.latest = roll.time
        if roll.model and roll.model not in self.models:
            self.models += (intern(roll.model),)

    def _add_to_scan(self, scan: str, good: bool) -> None:
        if self.scans is None:
            self.scans = {}
        catches, k = self.scans.get(scan, (0, 0))
        self.scans[intern(scan)] = catches + good, k + 1

    def first(self, k: int) -> tuple[int, int]:
        """`catches` and `k` of the first usable rolls. An imported or transcribed count is taken whole."""
        if self.k <= k or self.order is None or self.provenance != "rolled":
            return self.catches, self.k
        return good_among_first(self.order, k), k

    @property
    def rate(self) -> float:
        return self.catches / self.k

    @property
    def counts(self) -> str:
        return f"{self.catches}/{self.k}"

    @property
    def day(self) -> str:
        return self.latest[:10]

    @property
    def makes_record(self) -> bool:
        return self.k >= MIN_K

    def more_unmatched_than(self, before: "Tally") -> bool:
        """As a share, since k may differ."""
        return self.unmatched * max(1, before.k) > before.unmatched * self.k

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
    files: list[str]  # those that were read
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
            tallies[pair] = max(rivals, key=lambda tally: (tally.makes_record, tally.k > 0))
        return tallies


def current_for(domain: Domain, detector_id: str) -> Callable[[Roll], bool]:
    """Whether a roll is current: a rolled one by its prompt, artifact and settings, an imported one by its prompt."""
    detector = domain.detectors[detector_id]
    prompt, settings, artifacts = detector.prompt_sha256, detector.settings_sha256, domain.artifact_hashes

    def is_current(roll: Roll) -> bool:
        if roll.prompt_sha256 != prompt:
            return False
        of_side = artifacts[roll.artifact]
        if roll.cell_id not in of_side:
            return False
        if roll.provenance == "imported":
            return True
        return roll.artifact_sha256 == of_side[roll.cell_id] and roll.settings_sha256 == settings

    return is_current


def judge_roll(roll: Roll, domain: Domain) -> Outcome:
    """The outcome of any stored roll, by this domain's rules."""
    cell = domain.cells.get(roll.cell_id)
    return outcome(roll, cell.rule if cell else None, domain.overrulings.get(roll.id))


def count(domain: Domain, in_order: Collection[str] = ()) -> Counts:
    """Stream the evidence into tallies. No roll stays in memory, but for its place in order where that is asked."""
    reading = Reading(domain)
    counts = Counts({}, {}, reading.inputs, reading.problems, reading.warnings, reading.with_unwanted)
    for detector in domain.detectors:
        add_rolls(counts, reading, detector, current_for(domain, detector), detector in in_order)
    for roll_id in sorted(reading.unseen):
        path = domain.overruling_files[roll_id]
        counts.warnings.append(f"{path} overrules no stored roll; remove it with `git rm {shlex.quote(path)}`")
    return counts


def add_rolls(counts: Counts, reading: Reading, detector: str, wanted: Callable[[Roll], bool], in_order: bool) -> None:
    cells, overrulings = reading.domain.cells, reading.domain.overrulings
    tallies: dict[tuple[str, Side, Provenance], Tally] = {}
    too_slow = set()
    for roll in reading.rolls(reading.files(detector), Roll, wanted):
        cell = cells[roll.cell_id]
        if cell.id in too_slow:
            continue
        key = cell.id, roll.artifact, roll.provenance
        tally = tallies.get(key)
        if tally is None:
            tally = tallies[key] = Tally(roll.provenance, order=[] if in_order else None)
            counts.of(roll.provenance)[Pair(detector, cell.id, AXIS_OF[roll.artifact])] = tally
        found = outcome(roll, cell.rule, overrulings.get(roll.id))
        tally.add(roll, found, reading.file_number)
        if found.too_slow:
            too_slow.add(cell.id)
            what = f"the cell {cell.id} cannot be judged: {found.why} on a finding of {detector}"
            counts.problems.append(FileError(f"{cell.folder}/canonical.json", what, "take out its nested repeats"))
