"""What a green verdict could hide. The verification record's banner and `report` in a terminal both say it."""

from collections import defaultdict
from collections.abc import Iterator

from rategate.compare.check import Check
from rategate.compare.rechecks import still_applies, stored_rechecks
from rategate.gate.settings import carried_note
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import Status, plural, some
from rategate.report.notes import error_notes


def reservations(check: Check) -> Iterator[str]:
    """Yield a sentence for each thing that a green verdict could hide. A red verdict gets only what was excused."""
    if check.passed:
        yield from _limits(check.snapshot)
    yield from map(carried_note, check.domain.carried, check.domain.carried.values())
    accepted: dict[str, set[str]] = defaultdict(set)
    for result in check.diff.results if check.diff else ():
        if result.state == "accepted":
            accepted[result.headline].update(pair.cell_id for pair in result.pairs)
    for headline, cells in accepted.items():
        yield headline.capitalize() + (f": {some(sorted(cells))}." if cells else ".")
    if check.ledger.overruled:
        yield f"{plural(check.ledger.overruled, 'roll')} overruled by a person."
    if skipped := [pair for result in check.snapshot.results for pair in result.skipped]:
        yield f"{plural(len(skipped), 'pair')} skipped: {some(sorted({pair.cell_id for pair in skipped}))}."


def _limits(head: Snapshot) -> Iterator[str]:
    if low := sum(rate.verdict.status is Status.BELOW_FLOOR for rate in head.rates().values()):
        yield f"{plural(low, 'rate')} below the floor of {head.policy.floor}."
    if not head.rates():
        yield "Nothing is measured yet."
    elif pending := sum(len(result.unmeasured) for result in head.results):
        yield f"{plural(pending, 'rate')} pending: not measured yet."
    yield from error_notes(head)
    for name, one in stored_rechecks(head.domain).last.items():
        if one.passed and one.cells and still_applies(one, name, head):
            yield f"In the last recheck of {name}, these fell, though chance may explain it: {some(one.cells)}."
