"""Find the base's rolls that were deleted or edited since. Evidence only grows, so either could hide a drop."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from rategate.compare.base import Past
from rategate.gate.evidence import Evidence
from rategate.gate.model import Domain
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Counts, current_for
from rategate.gate.terms import Pair


class DeletedEvidence(NamedTuple):
    gone: set[Pair]  # a roll that would still count was deleted or edited
    restamped: set[Pair]  # a roll counts now because its hashes were edited


def unchanged_files(past: Past, then: Counts, head: Snapshot) -> dict[str, str]:
    """Return today's name for each of the base's evidence files that still has the same bytes."""
    unchanged = {}
    for name, sha256 in then.files.items():
        detector, _, inner = name.removeprefix(past.domain.rolls_folder("")).partition("/")
        name_today = f"{head.domain.rolls_folder(past.names.detector(detector))}/{inner}"
        if head.counts.files.get(name_today) == sha256:
            unchanged[name] = name_today
    return unchanged


def deleted_evidence(past: Past, yardstick: Domain, today: Domain, unchanged: dict[str, str]) -> DeletedEvidence:
    """Look in today's evidence for each roll of the base's files that went or changed."""
    gone, restamped = set(), set()
    for old_name in yardstick.detectors:
        detector, evidence = past.names.detector(old_name), Evidence(yardstick)
        files = [name for name in evidence.files(old_name) if name not in unchanged]
        if not files or detector not in today.detectors:
            continue
        is_current, still_there = current_for(today, detector), defaultdict(list)
        for roll in Evidence(today).rolls(detector):
            heir = replace(roll, cell_id=past.names.cell(roll.cell_id))
            still_there[heir.name].append(heir)
        for roll in evidence.rolls(old_name, files=files):
            was = replace(roll, cell_id=past.names.cell(roll.cell_id))
            heirs = still_there[was.name]
            if any(map(was.agrees_with, heirs)):
                continue
            if is_current(was):
                gone.add(was.pair(detector))
            else:
                restamped |= {heir.pair(detector) for heir in heirs if heir.source == was.source and is_current(heir)}
    return DeletedEvidence(gone, restamped)
