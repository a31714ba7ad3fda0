"""Compare two detectors on the cells that both measured."""

from msgspec.structs import replace

from rategate.diff.changes import Change, Diff, Noise
from rategate.diff.compare import compare, describe, moved, net_between
from rategate.diff.sides import validated
from rategate.errors import RategateError, UsageError
from rategate.gate.snapshot import Snapshot
from rategate.recount.noise import noise_by_detector
from rategate.terms import Pair
from rategate.wording import pinned_note, plural, some


def in_each_domain(heads: list[Snapshot], first: str, second: str, alpha: float) -> dict[str, Diff]:
    """A diff for each domain that has both."""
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
    notes = []
    if pinned := [name for name in head.recall.pinned if name in (first, second)]:
        notes.append(pinned_note(pinned))
    alone = sum(pair.detector in (first, second) for pair in counts) - 2 * len(changes)
    if not changes:
        problems.append(RategateError(f"{first} and {second} have no validated cell in common", "measure both"))
    elif alone:
        notes.append(f"not compared: {plural(alone, 'record')} that only one of them has")
    comparisons = [replace(one, net=net_between(one.cells)) for one in compare(changes, alpha)]
    causes = list(problems)
    for comparison in comparisons:
        if comparison.regressed:
            show = head.domain.command("show", comparison.blamed[0].pair.cell_id, "--axis", comparison.axis)
            path = head.domain.rate_file(comparison.axis)
            causes.append(RategateError(describe(comparison), f"see why with {show}", path))
    title = f"{second} against {first}"
    diff = Diff(
        title, alpha, comparisons, moved(comparisons), notes=notes, problems=problems, causes=causes, between=True
    )
    old = noise_by_detector(head.domain, {change.pair: change.before for change in changes})
    new = noise_by_detector(head.domain, {change.pair: change.after for change in changes})
    diff.noise = [Noise(second, old[second], new[second])] if old and new else []
    return diff
