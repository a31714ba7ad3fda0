"""The rolls behind a count whose hashes need not be current: a STALE record's, or the base's."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from rategate.domain.evidence import R, Reading
from rategate.domain.model import Domain
from rategate.domain.records import Record
from rategate.domain.rolls import Roll
from rategate.gate.outcome import Outcome, outcome
from rategate.gate.tally import Counts, add_rolls
from rategate.recount.tallies import Marked
from rategate.terms import AXIS_OF, Binding, Pair

Bound = Mapping[Pair, tuple[str, Binding]]  # the provenance and hashes that each pair's rolls must have


def of_records(records: Mapping[Pair, Record]) -> Bound:
    return {pair: (record.provenance, record.binding) for pair, record in records.items()}


def pair_of(detector: str, roll: Roll) -> Pair:
    return Pair(detector, roll.cell_id, AXIS_OF[roll.artifact])


def behind(bound: Bound, detector: str) -> Callable[[Roll], bool]:
    return lambda roll: bound.get(pair_of(detector, roll)) == (roll.provenance, roll.binding)


def bound_rolls(domain: Domain, bound: Bound, kind: type[R]) -> dict[Pair, list[R]]:
    rolls = defaultdict(list)
    for detector in _detectors(bound):
        for roll in stored_rolls(domain, detector, kind, behind(bound, detector)):
            rolls[pair_of(detector, roll)].append(roll)
    return rolls


def bound_tallies(domain: Domain, bound: Bound) -> Mapping[Pair, Marked]:
    """Counted by the rules of this domain."""
    known = {pair: hashes for pair, hashes in bound.items() if pair.cell_id in domain.cells}
    reading = Reading(domain)
    counts: Counts[Marked] = Counts({}, {}, {}, [], [], set())
    for detector in _detectors(known):
        add_rolls(counts, reading, detector, behind(known, detector), Marked)
    return counts.speaking()


def _detectors(bound: Bound) -> Iterator[str]:
    yield from sorted({pair.detector for pair, (provenance, _) in bound.items() if provenance != "transcribed"})


def stored_rolls(domain: Domain, detector: str, kind: type[R], wanted: Callable[[R], bool]) -> Iterator[R]:
    """A second look at evidence whose faults the gate has named already."""
    reading = Reading(domain)
    return reading.rolls(reading.files(detector), kind, wanted)


def stored_lines(domain: Domain, detector: str, kind: type[R]) -> Iterator[R]:
    """All that a detector has stored, with a scene's roll as the one line that it is."""
    reading = _WholeLines(domain)
    return reading.rolls(reading.files(detector), kind, any_roll)


class _WholeLines(Reading):
    def _by_cell(self, batch: list[R]) -> list[R]:
        return batch


def any_roll(roll: Roll) -> bool:
    return True


def judge_roll(roll: Roll, domain: Domain) -> Outcome:
    """The outcome of any stored roll, by this domain's rules."""
    cell = domain.cells.get(roll.cell_id)
    return outcome(roll, cell.rule if cell else None, domain.judgements, domain.overrulings.get(roll.name))
