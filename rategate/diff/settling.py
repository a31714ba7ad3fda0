"""The test of one cell: for detectors with `"settle": true`, and for rolls added under unchanged hashes."""

from collections import defaultdict
from collections.abc import Mapping

from rategate.diff.changes import WAIVED, Change, Entry
from rategate.diff.sides import Before
from rategate.domain.model import Domain
from rategate.stats import settling
from rategate.terms import Pair
from rategate.wording import plural


def judge_cells(changes: list[Change], before: Before, today: Domain, alpha: float) -> int:
    """Give each change its state. Returns how many take the test."""
    compared = sum(not change.left_out for change in changes)
    for change in changes:
        change.state = "clear"
        if change.drop > 0 and not change.left_out:
            change.state = settling.state(change.table, compared, alpha, _rollable(change, before, today))
    return compared


def judge_added(changes: list[Change], waived: Mapping[Pair, str], alpha: float) -> list[Entry]:
    """Pooled with the base's, new rolls could hide a fall of the model. Returns the falls that a waiver accepts."""
    grown = [(change, change.added) for change in changes if change.added]
    accepted = []
    for change, table in grown:
        if settling.state(table, len(grown), alpha, rollable=False) != "regressed":
            continue
        if change.pair not in waived:
            change.state = "regressed"
        elif change.left_out != WAIVED:
            accepted.append(Entry(change.pair, f"{change.told}: {waived[change.pair]}"))
    return accepted


def notes(before: Before, changes: list[Change], alpha: float) -> list[str]:
    found = []
    for old, new in before.versions.values():
        if new.manifest.k < old.manifest.k:
            found.append(f"{new.id} lowered `k` from {old.manifest.k} to {new.manifest.k}")
        if old.manifest.settle and not new.manifest.settle:
            found.append(f"{new.id} switched `settle` off; it still applies here, as the base has it")
    tested = defaultdict(set)
    for change in changes:
        if not change.left_out and change.pair.detector not in before.settling:
            tested[change.pair.detector].add(change.pair.axis)
    if len(tested) > 1:
        tests = sum(map(len, tested.values()))
        risk = f"a harmless change fails up to {1 - (1 - alpha) ** tests:.0%} of the time"
        cure = 'set "settle": true in each detector.json'
        found.append(f"{plural(len(tested), 'detector')} are tested one by one, so false alarms add up: {risk}; {cure}")
    return found


def _rollable(change: Change, before: Before, today: Domain) -> bool:
    old = before.yardstick.detectors.get(before.pairs[change.pair].pair.detector)
    rolled = change.before.provenance == change.after.provenance == "rolled"
    return rolled and old is not None and not old.pinned and not today.detectors[change.pair.detector].pinned
