"""`diff`: pair up two measurements, and run the tests on them.

The sides are the working tree and its merge base, or two detectors. To add a test, write a function that takes the
diff and its old side and yields `Result`s, and list it in TESTS.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from rategate.compare.base import open_base
from rategate.compare.before import Before, Measured, before_of, same_claim, validated
from rategate.compare.broad import broad_test, compare, net_between, regressions, suspects, unmatched
from rategate.compare.cell import cell_test, settle, settling_notes
from rategate.compare.coverage import coverage_test
from rategate.compare.effort import effort_changes
from rategate.compare.margin import margin_test
from rategate.compare.noise import noise_between, noise_test
from rategate.compare.release import releases, with_blame
from rategate.compare.results import SAME_HASHES, SAME_ROLLS, WAIVED, Change, Diff, Result
from rategate.compare.worth import by_detector
from rategate.compare.yardstick import changed_rules, new_overrulings
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.loading import load_domain
from rategate.gate.model import Domain
from rategate.gate.records import Record
from rategate.gate.settings import carried_data, carried_note
from rategate.gate.snapshot import Snapshot, validate
from rategate.gate.tally import Tally
from rategate.gate.terms import Pair, pinned_note, plural, some
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy

TESTS = broad_test, cell_test, margin_test, noise_test, coverage_test, changed_rules, effort_changes


def take_and_compare(tree: Tree, name: str, policy: Policy, ref: str, alpha: float) -> tuple[Snapshot, Diff]:
    domain = replace(load_domain(tree, name), base=ref)
    head = validate(domain, policy)
    return head, against_base(head, ref, alpha)


def against_base(head: Snapshot, ref: str, alpha: float) -> Diff:
    """Compare the working tree with its merge base. If git cannot give the base, the diff fails and says why."""
    try:
        base = open_base(head, ref)
        if head.problems:
            return Diff(base.title, alpha, problems=head.problems)
        diff = Diff(base.title, alpha, notes=[pinned_note(head.recall.pinned)] if head.recall.pinned else [])
        diff.notes += base.notes
        if base.past:
            _test(diff, before_of(base.past, head))
    except RategateError as error:
        return Diff(f"against {ref}", alpha, problems=[error])
    diff.results += new_overrulings(base.past.domain if base.past else None, head.domain)
    diff.results += [*unmatched(diff, head.domain), *_carried(head.domain)]
    if base.removed:
        diff.results.append(Result("coverage", "noted", headline=f"{plural(len(base.removed), 'domain')} removed"))
    return diff


def _carried(domain: Domain) -> Iterator[Result]:
    """Show each waiver of instruction files, new or old: either way, today's files are not what was measured."""
    for name, waiver in domain.carried.items():
        text, data = carried_note(name, waiver), {"carried": [carried_data(name, waiver)]}
        yield Result("coverage", "accepted", text=text, headline="records carried", data=data)


def _test(diff: Diff, before: Before) -> None:
    diff.before = before
    for pair, was in before.pairs.items():
        if pair in before.after and not was.tally.unjudged:
            diff.cells.append(_change(pair, before))
    settle(diff.cells, before, diff.alpha)
    first_k = {name: versions.first_k for name, versions in before.versions.items()}
    diff.comparisons = compare(diff.cells, diff.alpha, first_k, before.settling)
    diff.notes += before.notes + settling_notes(before, diff.cells, diff.alpha)
    diff.results += [*suspects(diff), *releases(diff)]
    for test in TESTS:
        diff.results += [with_blame(result, diff, before) for result in test(diff, before)]


def _change(pair: Pair, before: Before) -> Change:
    """Put a pair's two counts side by side, and decide whether the tests leave it out."""
    was, after, record = before.pairs[pair], before.after[pair], before.records[pair]
    scene = before.today.cells[pair.cell_id].scene
    change = Change(pair, was.own_release or was.tally, after, label=was.label, scene=scene.id if scene else None)
    if answered := was.tally.answered - change.before.answered:
        change.control = was.tally.catches - change.before.catches, answered
    change.rehashed = was.binding != record.binding
    pooled = not change.rehashed and was.tally.provenance == after.provenance != "transcribed"
    whole = pair not in before.deleted.gone
    if pooled and whole and after.answered > was.tally.answered:
        good, n, all_good, answered = change.table
        change.added = good, n, min(max(0, all_good - good), answered - n), answered - n
    if whole and _same_rolls(was, record, after):
        change.left_out = SAME_ROLLS
    elif pooled and pair.detector in before.settling:
        change.left_out = SAME_HASHES  # the after holds the rolls of the before, and more of the same
    elif before.drop_waivers.get(pair):
        change.left_out, change.accepted = WAIVED, change.drop > 0
    return change


def _same_rolls(was: Measured, record: Record, after: Tally) -> bool:
    if was.tally.provenance != after.provenance:
        return False
    if after.provenance == "transcribed":
        return was.record is not None and same_claim(was.record, record)
    before = was.tally
    same_counts = (before.catches, before.k, before.errors) == (after.catches, after.k, after.errors)
    return same_counts and was.binding == record.binding


def in_each_domain(heads: list[Snapshot], first: str, second: str, alpha: float) -> dict[str, Diff]:
    """Compare two detectors in each domain that has both."""
    if first == second:
        raise UsageError("--detectors needs two different detectors")
    diffs = {}
    known: set[str] = set()
    for head in heads:
        known.update(head.domain.detectors)
        if first in head.domain.detectors and second in head.domain.detectors:
            diffs[head.domain.name] = between_detectors(head, first, second, alpha)
    if diffs:
        return diffs
    for head in heads:
        if head.problems:
            raise head.problems[0]
    raise UsageError(f"no domain has both {first} and {second}; the detectors are {some(sorted(known), 20)}")


def between_detectors(head: Snapshot, first: str, second: str, alpha: float) -> Diff:
    counts = validated(head)
    changes = []
    for pair, after in counts.items():
        if pair.detector == second and (before := counts.get(Pair(first, pair.cell_id, pair.axis))):
            changes.append(Change(pair, before, after))
    problems = head.problems
    notes = [carried_note(name, waiver) for name, waiver in head.domain.carried.items() if name in (first, second)]
    if pinned := [name for name in head.recall.pinned if name in (first, second)]:
        notes.append(pinned_note(pinned))
    alone = sum(pair.detector in (first, second) for pair in counts) - 2 * len(changes)
    if not changes:
        problems.append(RategateError(f"{first} and {second} have no validated cell in common", "measure both"))
    elif alone:
        notes.append(f"not compared: {plural(alone, 'record')} that only one of them has")
    comparisons = [replace(one, net=net_between(one.cells)) for one in compare(changes, alpha, {})]
    diff = Diff(f"{second} against {first}", alpha, changes, comparisons, notes=notes, problems=problems, between=True)
    for result in regressions(diff):
        worst = result.pairs[0]
        show = head.domain.command("show", worst.cell_id, "--axis", worst.axis)
        diff.results.append(replace(result, fix=f"see why with {show}", path=head.domain.rate_file(worst.axis)))
    old = by_detector(head.domain, {change.pair: change.before for change in changes})
    new = by_detector(head.domain, {change.pair: change.after for change in changes})
    if old and new:
        diff.results.append(noise_between(second, old[second], new[second], head.domain).result())
    diff.results += [*suspects(diff), *unmatched(diff, head.domain), *releases(diff)]
    return diff
