"""The test of one cell, for detectors with `"settle": true` and for rolls added under unchanged hashes.

It is a sequential test, so `roll --base` may look after every roll. E (`results.e_value`) is a likelihood ratio
against the best fit with no change, so with no change it rarely grows large, however often it is looked at. A fifth of
alpha goes to the cells, and the rest to the broad test.
"""

from collections import defaultdict
from collections.abc import Iterator

from rategate.compare import advice
from rategate.compare.before import Before
from rategate.compare.broad import counts_of
from rategate.compare.results import WAIVED, Change, Diff, Result, State, Table, e_value
from rategate.gate.terms import DEFAULT_ALPHA, plural

ENOUGH = 40  # rolls a side


def cell_state(cell: Table, compared: int, alpha: float, rollable: bool = True) -> State:
    """Decide one pair. `compared` counts the pairs of the whole domain that take this test."""
    good_before, k_before, good_after, k_after = cell
    drop = good_before * k_after - good_after * k_before  # in units of 1 / (k_before * k_after)
    if drop > 0 and e_value(cell) >= 10 * compared / alpha:
        return "regressed"
    if rollable and 3 * drop > k_before * k_after and min(k_before, k_after) < ENOUGH:
        return "open"
    return "clear"


def state_of(change: Change, compared: int, alpha: float, rollable: bool) -> State:
    """Decide one pair by its prompts, and then by its releases, since the control must not dilute a release's fall.

    The old release cannot be rolled again, and its few rolls could never reach a level that all the pairs share. So
    that second test is at the level of a pair alone.
    """
    if change.drop <= 0:
        return "clear"
    state = cell_state(change.by_prompt, compared, alpha, rollable)
    needs_control = state == "open" and not change.control
    if change.new_release and not needs_control and cell_state(change.by_release, 1, alpha) == "regressed":
        return "regressed"
    return state


def next_sides(cell: Table) -> tuple[bool, bool]:
    """Say whether to roll the old side, and the new one. The side with fewer usable rolls goes next."""
    _, k_before, _, k_after = cell
    return k_before <= k_after, k_after <= k_before


def settled(changes: list[Change], before: Before) -> list[Change]:
    """Return the pairs that take this test, and so share its part of alpha."""
    return [change for change in changes if change.pair.detector in before.settling and not change.left_out]


def settle(changes: list[Change], before: Before, alpha: float) -> None:
    """Give each change its state."""
    for change in changes:
        if change.pair.detector in before.settling:
            change.state = "clear"
    tested = settled(changes, before)
    for change in tested:
        change.state = state_of(change, len(tested), alpha, _rollable(change, before))
    # Pooled with the base's, new rolls under the same hashes could hide a fall of the model.
    grown = [(change, change.added) for change in changes if change.added]
    for change, table in grown:
        if cell_state(table, len(grown), alpha, rollable=False) != "regressed":
            continue
        if not before.drop_waivers.get(change.pair):
            change.state = "regressed"
        elif change.left_out != WAIVED:
            change.accepted = True


def cell_test(diff: Diff, before: Before) -> Iterator[Result]:
    """Fail the pairs that are still open. A pair that regressed is reported with its detector's broad test."""
    groups = defaultdict(list)
    for change in diff.open:
        groups[change.pair.detector, change.pair.axis].append(change)
    level = () if diff.alpha == DEFAULT_ALPHA else ("--alpha", f"{diff.alpha:g}")
    roll, headline = before.today.command("roll", "--base", before.past.ref, *level), plural(len(diff.open), "pair")
    for (detector, axis), changes in groups.items():
        pairs = [change.pair for change in changes]
        text = f"open, {detector} {axis}: {counts_of(changes)}, on too few rolls to tell a drop from chance"
        text += advice.spent_waivers(before, pairs)
        fix = f"run {roll}; or see {advice.show(before, pairs[0])}, and {advice.accept(before, pairs)}"
        fix += advice.void(before, pairs)
        yield Result("cell", "open", pairs, text, fix, f"{headline} open", before.today.rate_file(axis))


def settling_notes(before: Before, changes: list[Change], alpha: float) -> list[str]:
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


def _rollable(change: Change, before: Before) -> bool:
    """Whether more rolls could decide the pair. If the old release is gone, today's rolls alone must do."""
    if change.new_release and not before.can_roll(change.pair) and change.after.answered >= ENOUGH:
        return False
    old, new = before.versions[change.pair.detector]
    rolled = change.before.provenance == change.after.provenance == "rolled"
    return rolled and not old.pinned and not new.pinned
