"""What became of the base's rolls. Evidence only grows, so this reads nothing unless a file went or changed."""

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.diff.sides import Before
from rategate.domain.evidence import Reading
from rategate.domain.rolls import Roll
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import current_for
from rategate.recount.bound import any_roll, pair_of, stored_rolls
from rategate.terms import Pair


class Departures(Struct, frozen=True):
    gone: set[Pair] = field(default_factory=set)  # a roll that would still count was deleted or edited
    restamped: set[Pair] = field(default_factory=set)  # a roll counts now because its hashes were edited


def departures(before: Before, head: Snapshot) -> Departures:
    found = Departures()
    names = before.past.names
    for old_name in before.yardstick.detectors:
        detector = names.detector(old_name)
        if detector not in head.domain.detectors:
            continue
        reading = Reading(before.yardstick)
        files = [name for name in reading.files(old_name) if name not in before.kept]
        old = {
            roll.key: replace(roll, cell_id=names.cell(roll.cell_id)) for roll in reading.rolls(files, Roll, any_roll)
        }
        if old:
            _follow(old, detector, before, head, found)
    return found


def _follow(old: dict[str, Roll], detector: str, before: Before, head: Snapshot, found: Departures) -> None:
    is_current = current_for(head.domain, detector)
    still_there: dict[str, list[Roll]] = {}
    ids = {roll.id for roll in old.values()}
    for roll in stored_rolls(head.domain, detector, Roll, lambda roll: roll.id in ids):
        heir = replace(roll, cell_id=before.past.names.cell(roll.cell_id))
        still_there.setdefault(heir.name, []).append(heir)
    for was in old.values():
        heirs = still_there.get(was.name, [])
        if any(map(was.agrees_with, heirs)):
            continue
        if is_current(was):
            found.gone.add(pair_of(detector, was))
        for roll in heirs:
            if roll.source == was.source and is_current(roll) and not is_current(was):
                found.restamped.add(pair_of(detector, roll))


def without_new_imports(pairs: list[Pair], before: Before, head: Snapshot) -> set[Pair]:
    """Those of the pairs whose every current imported roll was at the base already."""
    unchanged = set(pairs)
    for old_name, detector in {(before.pairs[pair].pair.detector, pair.detector) for pair in pairs}:
        old = {roll.key for roll in stored_rolls(before.yardstick, old_name, Roll, any_roll)}
        for roll in stored_rolls(head.domain, detector, Roll, current_for(head.domain, detector)):
            if roll.provenance == "imported" and roll.key not in old:
                unchanged.discard(pair_of(detector, roll))
    return unchanged
