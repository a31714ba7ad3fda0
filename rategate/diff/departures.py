"""What became of the base's rolls. Evidence only grows, so this reads nothing unless a file went or changed."""

from msgspec import Struct, field

from rategate.diff.sides import Before
from rategate.domain.evidence import Reading, any_roll, stored_rolls
from rategate.domain.rolls import Roll
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import current_for
from rategate.terms import AXIS_OF, Pair


class Departures(Struct, frozen=True):
    gone: set[Pair] = field(default_factory=set)  # a roll that would still count was deleted or edited
    restamped: set[Pair] = field(default_factory=set)  # a roll counts now because its hashes were edited


def departures(before: Before, head: Snapshot) -> Departures:
    found = Departures()
    for detector in before.domain.detectors.keys() & head.domain.detectors.keys():
        folder = head.domain.rolls_folder(detector) + "/"
        kept = {digest for name, digest in head.counts.inputs.items() if name.startswith(folder)}
        reading = Reading(before.domain)
        names = [name for name in reading.files(detector) if before.counts.inputs.get(name) not in kept]
        if names:
            _follow({roll.id: roll for roll in reading.rolls(names, Roll, any_roll)}, detector, head, found)
    return found


def _follow(old: dict[str, Roll], detector: str, head: Snapshot, found: Departures) -> None:
    is_current = current_for(head.domain, detector)
    for roll in stored_rolls(head.domain, detector, Roll, lambda roll: roll.id in old):
        was = old[roll.id]
        if was.agrees_with(roll):
            del old[roll.id]
        elif was.source == roll.source and is_current(roll) and not is_current(was):
            found.restamped.add(Pair(detector, roll.cell_id, AXIS_OF[roll.artifact]))
    for roll in filter(is_current, old.values()):
        found.gone.add(Pair(detector, roll.cell_id, AXIS_OF[roll.artifact]))


def with_new_imports(pairs: list[Pair], before: Before, head: Snapshot) -> set[Pair]:
    """Those of the pairs that have a current imported roll which the base did not hold."""
    fresh = set()
    for detector in {pair.detector for pair in pairs}:
        old = {roll.id for roll in stored_rolls(before.domain, detector, Roll, any_roll)}
        for roll in stored_rolls(head.domain, detector, Roll, current_for(head.domain, detector)):
            if roll.provenance == "imported" and roll.id not in old:
                fresh.add(Pair(detector, roll.cell_id, AXIS_OF[roll.artifact]))
    return fresh
