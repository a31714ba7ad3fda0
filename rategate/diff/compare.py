"""Did the change make it worse? Compares two judged snapshots, or two detectors. No I/O."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from rategate.diff.changes import SAME_ROLLS, Change, Comparison, Diff, Entry
from rategate.domain.evidence import Roll
from rategate.domain.records import Record
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import is_current
from rategate.gate.verdicts import Rate, Verdict
from rategate.stats.regression import Counts, p_value
from rategate.terms import Axis, Cause, Pair, pinned_note, plural


def against_base(base: Snapshot | None, head: Snapshot, title: str, alpha: float) -> Diff:
    diff = _start(head, title, alpha)
    if base is None:
        diff.notes.append("the base has no such domain, so there is nothing to compare")
        return diff
    if diff.problems:
        return diff
    diff.notes.extend(f"at the base, {problem}" for problem in base.problems)
    base_rates, base_verdicts = base.rates, base.verdicts
    if invalid := len(base_verdicts) - len(base_rates):
        diff.notes.append(f"not compared: {plural(invalid, 'record')} that the base's own gate fails")
    rates, verdicts, today = head.rates, head.verdicts, head.recall.policy.today
    changes = []
    for pair, before in base_rates.items():
        if reason := _withdrawn(pair, base, head):
            if pair not in rates:
                diff.dropped.append(Entry(pair, reason))
                continue
        elif reason := _rolls_gone(pair, base, head) or _lost(before.record, verdicts.get(pair), pair, base, head):
            diff.lost.append(Entry(pair, reason))
        elif pair not in rates:
            diff.dropped.append(Entry(pair, "every roll under the current hashes errored"))
        if after := rates.get(pair):
            same = _same_rolls(pair, before.record, after.record, base, head)
            left_out = SAME_ROLLS if same else "waived" if _newly_waived(before, after, today) else None
            changes.append(_change(before, after, left_out))
    for pair, old in base_verdicts.items():
        if old.record and pair in rates and _restamped(old.record, rates[pair].record):
            reason = "its hash changed, but not its counts, date or source; measure it again"
            diff.restamped.append(Entry(pair, reason))
        elif pair in rates and _rolls_restamped(pair, base, head):
            diff.restamped.append(Entry(pair, "its rolls were stored under other hashes at the base; measure it again"))
    diff.comparisons.extend(_compare(changes, alpha))
    return diff


def between_detectors(head: Snapshot, first: str, second: str, alpha: float) -> Diff:
    diff = _start(head, f"{second} against {first}", alpha, first, second)
    rates = head.rates
    twins = {pair: pair._replace(detector=second) for pair in rates if pair.detector == first}
    changes = [_change(rates[pair], rates[twin], None) for pair, twin in twins.items() if twin in rates]
    if not changes:
        diff.problems.append(Cause(f"{first} and {second} have no validated cell in common; measure both"))
    elif alone := sum(pair.detector in (first, second) for pair in rates) - 2 * len(changes):
        diff.notes.append(f"not compared: {plural(alone, 'record')} that only one of them has")
    diff.comparisons.extend(_compare(changes, alpha))
    return diff


def _start(head: Snapshot, title: str, alpha: float, *detectors: str) -> Diff:
    paths = {result.axis: result.path for result in head.results}
    pinned = [name for name in head.recall.pinned if not detectors or name in detectors]
    notes = [pinned_note(pinned)] if pinned else []
    problems = [problem.cause for problem in head.problems]
    return Diff(title, alpha, paths, notes=notes, problems=problems, by_base=not detectors)


def _change(before: Rate, after: Rate, left_out: str | None) -> Change:
    errors = before.verdict.errors, after.verdict.errors
    return Change(after.verdict.pair, before.record, after.record, *errors, left_out)


def _compare(changes: list[Change], alpha: float) -> list[Comparison]:
    groups: dict[tuple[str, Axis], list[Change]] = defaultdict(list)
    for change in changes:
        groups[change.pair.detector, change.pair.axis].append(change)
    comparisons = []
    for (detector, axis), cells in groups.items():
        tested = (change for change in cells if not change.left_out)
        p = p_value(Counts(c.before.catches, c.before.k, c.after.catches, c.after.k) for c in tested)
        cells.sort(key=lambda change: (-change.drop, change.pair.cell_id))
        comparisons.append(Comparison(detector, axis, cells, p, p <= alpha + 1e-12))
    return sorted(comparisons, key=lambda c: (c.detector, c.axis is Axis.PRECISION))


def _withdrawn(pair: Pair, base: Snapshot, head: Snapshot) -> str | None:
    """Why nobody is asked to measure this pair any more."""
    cell, detector = head.domain.cells.get(pair.cell_id), head.domain.detectors.get(pair.detector)
    if cell is None:
        return "the cell was removed"
    if detector is None:
        return "the detector was removed"
    if not detector.routed_to(cell):
        was_routed = base.domain.detectors[pair.detector].routed_to(base.domain.cells[pair.cell_id])
        return "routing was narrowed" if was_routed else "it was never routed"
    return None


def _rolls_gone(pair: Pair, base: Snapshot, head: Snapshot) -> str | None:
    rolls = base.tallies[pair].rolls if pair in base.tallies else []
    current = (roll for roll in rolls if is_current(roll, pair.detector, head.domain))
    if _all_among(current, head.evidence.rolls[pair.detector]):
        return None
    return "some of its current rolls are gone or edited; restore them under rolls/"


def _lost(before: Record, after: Verdict | None, pair: Pair, base: Snapshot, head: Snapshot) -> str | None:
    if after is None:
        if pair in head.tallies and all(roll.error is not None for roll in head.tallies[pair].rolls):
            return None
        if not head.domain.cells[pair.cell_id].counts_on(pair.axis):
            return "its record and its safe twin are gone; restore both, or remove the whole cell"
        return "its record is gone; measure it again with `rategate roll` or `rategate import`"
    if after.hard or after.record is None:
        return f"its record is now {after.status}; `rategate gate` names the fix"
    if after.record.provenance == "transcribed" != before.provenance:
        return f"it was {before.provenance} and is now transcribed; measure it with `rategate roll` or `import`"
    fell_back = (before.provenance, after.record.provenance) == ("rolled", "imported")
    if fell_back and _all_among(head.tallies[pair].rolls, base.evidence.rolls[pair.detector]):
        return "it was rolled, and now rests on imports that the base had already; run `rategate roll`"
    return None


def _same_rolls(pair: Pair, before: Record, after: Record, base: Snapshot, head: Snapshot) -> bool:
    if "transcribed" in (before.provenance, after.provenance):
        return before.provenance == after.provenance and _same_claim(before, after)
    old, new = base.tallies[pair].rolls, head.tallies[pair].rolls
    return len(old) == len(new) and _all_among(old, {roll.id: roll for roll in new})


def _all_among(rolls: Iterable[Roll], stored: dict[str, Roll]) -> bool:
    return all(roll.id in stored and roll.agrees_with(stored[roll.id]) for roll in rolls)


def _newly_waived(before: Rate, after: Rate, today: date) -> bool:
    old, new = before.record.waiver, after.record.waiver
    if not (new and new.regression_ok and new.holds(today)):
        return False
    return not (old and old.regression_ok and old.reason == new.reason)


def _restamped(before: Record, after: Record) -> bool:
    if after.provenance != "transcribed" or not _same_claim(before, after):
        return False
    hashes = (
        (before.measured_against, after.measured_against),
        (before.artifact_sha256, after.artifact_sha256),
        (before.settings_sha256, after.settings_sha256),
    )
    return any(old and old.lower() != (new or "").lower() for old, new in hashes)


def _rolls_restamped(pair: Pair, base: Snapshot, head: Snapshot) -> bool:
    """The same roll, from the same source, that the base holds under other hashes."""
    old = base.evidence.rolls.get(pair.detector, {})
    rolls = head.tallies[pair].rolls if pair in head.tallies else []
    known = (old[roll.id] for roll in rolls if roll.id in old and old[roll.id].source == roll.source)
    return not all(is_current(roll, pair.detector, head.domain) for roll in known)


def _same_claim(before: Record, after: Record) -> bool:
    """Taking the date or the source away does not make a new measurement."""
    return (
        before.counts == after.counts
        and (not after.measured_when or after.measured_when == before.measured_when)
        and (not after.report_ref or after.report_ref == before.report_ref)
    )
