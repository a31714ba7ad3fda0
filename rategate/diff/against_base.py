"""Did the change make it worse? The working tree against its merge base."""

from datetime import date

from rategate.diff import sides
from rategate.diff.changes import SAME_ROLLS, WAIVED, Change, Diff, Entry, grouped, incomplete
from rategate.diff.compare import compare, describe, moved
from rategate.diff.departures import departures, with_new_imports
from rategate.diff.sides import Before
from rategate.domain.loading import load_domain
from rategate.domain.records import Record
from rategate.errors import RategateError
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Tally
from rategate.gate.verdicts import Verdict
from rategate.storage import git
from rategate.storage.commit import Commit, CommitTree
from rategate.terms import Pair
from rategate.wording import pinned_note, some

WAIVER = '"waiver": {"regression_ok": true, "reason": "why this drop is acceptable"}'


def against_base(head: Snapshot, ref: str, alpha: float) -> Diff:
    """When git cannot give the base, the diff fails and says why."""
    tree, name = head.domain.tree, head.domain.name
    try:
        commit = Commit(git.toplevel(tree.root), git.merge_base(tree.root, ref))
        past = CommitTree(tree.root, commit)
        title = f"against {ref} (merge base {commit.sha[:10]})"
        if head.problems:
            return incomplete(title, alpha, head.problems)
        diff = Diff(title, alpha)
        if head.recall.pinned:
            diff.notes.append(pinned_note(head.recall.pinned))
        if name in past.domains():
            commit.prepare(past.locate(head.domain.folder))
            _fill(diff, sides.before(load_domain(past, name), head.policy), head)
        else:
            diff.notes.append("the base has no such domain, so there is nothing to compare")
        for gone in sorted(set(past.domains()) - set(tree.domains())):
            diff.notes.append(f"the domain {gone} was removed, with all that it measured")
    except RategateError as error:
        return incomplete(f"against {ref}", alpha, [error])
    return diff


def _fill(diff: Diff, before: Before, head: Snapshot) -> None:
    diff.notes.extend(before.notes)
    after, verdicts = sides.validated(head), head.verdicts()
    left = departures(before, head)
    imported = [p for p, old in before.tallies.items() if p in after and old.provenance != after[p].provenance]
    fell_back = set(imported) - with_new_imports(imported, before, head)
    changes = []
    for pair, old in before.tallies.items():
        new, verdict = after.get(pair), verdicts.get(pair)
        if reason := _withdrawn(pair, before, head):
            if new is None:
                diff.dropped.append(Entry(pair, reason))
        elif pair in left.gone:
            diff.lost.append(Entry(pair, "some of its current rolls are gone or edited", "restore them under rolls/"))
        elif verdict is None and _only_errors(pair, head):
            diff.dropped.append(Entry(pair, "every roll under the current hashes errored"))
        elif lost := _lost(pair, old, verdict, pair in fell_back, head):
            diff.lost.append(lost)
        if new and verdict and verdict.record:
            left_out = None
            if pair not in left.gone and _same_rolls(before.records[pair], verdict.record, old, new):
                left_out = SAME_ROLLS
            elif _newly_waived(before.records[pair], verdict.record, head.policy.today):
                left_out = WAIVED
            changes.append(Change(pair, old, new, left_out))
    for pair, rate in head.rates().items():
        if pair in left.restamped:
            diff.restamped.append(
                Entry(pair, "its rolls were stored under other hashes at the base", "measure it again")
            )
        elif pair in before.records and _restamped(before.records[pair], rate.record):
            diff.restamped.append(
                Entry(pair, "its hash changed, but not its counts, date or source", "measure it again")
            )
    diff.comparisons.extend(compare(changes, diff.alpha))
    diff.changes.extend(moved(diff.comparisons))
    for comparison in diff.comparisons:
        if comparison.regressed:
            path = head.domain.rate_file(comparison.axis)
            fix = f"mend it, or give each of these records in {path} a {WAIVER}"
            diff.causes.append(RategateError(describe(comparison), fix, path))
    for label, entries in (("lost coverage", diff.lost), ("re-stamp", diff.restamped)):
        for entry, cells in grouped(entries):
            what = f"{label}, {entry.pair.detector} {entry.pair.axis} ({some(cells)}): {entry.reason}"
            diff.causes.append(RategateError(what, entry.fix, head.domain.rate_file(entry.pair.axis)))


def _withdrawn(pair: Pair, before: Before, head: Snapshot) -> str | None:
    """Why nobody is asked to measure this pair any more."""
    cell, detector = head.domain.cells.get(pair.cell_id), head.domain.detectors.get(pair.detector)
    if cell is None:
        return "the cell was removed"
    if detector is None:
        return "the detector was removed"
    if detector.routed_to(cell):
        return None
    was_routed = before.domain.detectors[pair.detector].routed_to(before.domain.cells[pair.cell_id])
    return "routing was narrowed" if was_routed else "it was never routed"


def _only_errors(pair: Pair, head: Snapshot) -> bool:
    tallies = [found[pair] for found in (head.counts.rolled, head.counts.imported) if pair in found]
    return bool(tallies) and not any(tally.k for tally in tallies)


def _lost(pair: Pair, old: Tally, verdict: Verdict | None, fell_back: bool, head: Snapshot) -> Entry | None:
    if verdict is None:
        if not head.domain.cells[pair.cell_id].counts_on(pair.axis):
            return Entry(pair, "its record and its safe twin are gone", "restore both, or remove the whole cell")
        return Entry(pair, "its record is gone", "measure it again with `rategate roll` or `rategate import`")
    if verdict.hard or verdict.record is None:
        return Entry(pair, f"its record is now {verdict.status}", verdict.fix)
    provenance = verdict.record.provenance
    if provenance == "transcribed" != old.provenance:
        fix = "measure it with `rategate roll` or `rategate import`"
        return Entry(pair, f"it was {old.provenance} and is now transcribed", fix)
    if (old.provenance, provenance) == ("rolled", "imported") and fell_back:
        return Entry(pair, "it was rolled, and now rests on imports that the base had already", "run `rategate roll`")
    return None


def _same_rolls(old: Record, new: Record, before: Tally, after: Tally) -> bool:
    if old.provenance != new.provenance:
        return False
    if new.provenance == "transcribed":
        return _same_claim(old, new)
    return old.binding == new.binding and before.k + before.errors == after.k + after.errors


def _newly_waived(before: Record, after: Record, today: date) -> bool:
    old, new = before.waiver, after.waiver
    if not (new and new.regression_ok and new.holds(today)):
        return False
    return not (old and old.regression_ok and old.reason == new.reason)


def _restamped(before: Record, after: Record) -> bool:
    if after.provenance != "transcribed" or not _same_claim(before, after):
        return False
    return any(old and old != new for old, new in zip(before.binding, after.binding, strict=True))


def _same_claim(before: Record, after: Record) -> bool:
    """Taking the date or the source away does not make a new measurement."""
    return (
        before.counts == after.counts
        and (not after.measured_when or after.measured_when == before.measured_when)
        and (not after.report_ref or after.report_ref == before.report_ref)
    )
