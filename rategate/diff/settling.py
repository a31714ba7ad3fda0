"""The part of a diff that is about detectors with `"settle": true`."""

from collections import defaultdict

from rategate.diff.changes import Change
from rategate.diff.sides import Before
from rategate.domain.model import Domain
from rategate.stats import settling
from rategate.wording import plural


def judge_cells(changes: list[Change], before: Before, today: Domain, alpha: float) -> int:
    """Give each change its state. Returns how many take the test."""
    compared = sum(not change.left_out for change in changes)
    for change in changes:
        change.state = "clear"
        if change.drop > 0 and not change.left_out:
            change.state = settling.state(change.table, compared, alpha, _rollable(change, before, today))
    return compared


def notes(before: Before, today: Domain, changes: list[Change], alpha: float) -> list[str]:
    found = []
    for old in before.past.domain.detectors.values():
        new = today.detectors.get(before.past.names.detector(old.id))
        if new and new.manifest.k < old.manifest.k:
            found.append(f"{new.id} lowered `k` from {old.manifest.k} to {new.manifest.k}")
        if new and old.manifest.settle and not new.manifest.settle:
            found.append(f"{new.id} switched `settle` off; it still applies here, as the base has it")
    tested = defaultdict(set)
    for change in changes:
        if not change.left_out and change.pair.detector not in before.settling_k:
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
