"""Why does a pair have its count? Its rolls with their outcomes, and what changed since the base."""

import difflib
import json
from typing import TYPE_CHECKING

from msgspec import Struct, field

from rategate.domain.model import Cell, Detector, Domain
from rategate.domain.rolls import RollLine
from rategate.domain.rules import Rule
from rategate.errors import UsageError
from rategate.gate.bound import bound_rolls, of_records
from rategate.gate.outcome import Outcome
from rategate.gate.snapshot import Snapshot, take
from rategate.gate.tally import Tally, judge_roll
from rategate.gate.verdicts import Policy, Verdict
from rategate.storage.tree import Tree
from rategate.terms import Axis, Pair, Status

if TYPE_CHECKING:
    from rategate.diff.changes import Diff
    from rategate.diff.sides import Before

WORST_FIRST = {"bad": 0, "error": 1, "good": 2}


class Judged(Struct, frozen=True):
    roll: RollLine
    outcome: Outcome
    current: bool


class Story(Struct, frozen=True):
    """One pair: its rolls now, and at the base."""

    pair: Pair
    verdict: Verdict | None  # None if it has no record
    rolls: list[Judged]
    was: Tally | None = None
    before: list[Judged] = field(default_factory=list)

    def contrast(self) -> tuple[Judged | None, Judged | None]:
        """The two rolls that best show a drop: a good one before, and a bad one after."""
        return self.before[-1] if self.before else None, self.rolls[0] if self.rolls else None


class Edit(Struct, frozen=True):
    """What changed in one detector."""

    text: str  # the prompt and the bound files, as a unified diff
    settings: list[str]


class Account(Struct, frozen=True):
    stories: list[Story] = field(default_factory=list)
    edits: dict[str, Edit] = field(default_factory=dict)


class Shown(Struct, frozen=True):
    domain: Domain
    cell: Cell
    account: Account
    base: str | None
    old_cell: Cell | None
    problems: list[str]


def show(
    tree: Tree, names: list[str], cell_id: str, detector: str | None, axis: str | None, base: str | None
) -> list[Shown]:
    """The cell, in each of these domains that has it."""
    heads = [take(tree, name, Policy()) for name in names]
    holders = [head for head in heads if cell_id in head.domain.cells]
    if not holders:
        for head in heads:
            if head.domain.blockers:
                raise head.domain.blockers[0]
        raise UsageError(f"no cell is named {cell_id}")
    if detector and not any(detector in head.domain.detectors for head in holders):
        raise UsageError(f"no detector is named {detector}")
    return [_show(head, head.domain.cells[cell_id], detector, axis, base) for head in holders]


def of_drops(head: Snapshot, diff: "Diff", most: int) -> Account:
    """The pairs that fell furthest."""
    if diff.before is None:
        return Account()
    return account(head, diff.before, [change.pair for change in diff.changes if change.drop > 0][:most])


def account(head: Snapshot, before: "Before | None", pairs: list[Pair]) -> Account:
    verdicts = head.verdicts()
    now = _rolls_now(head, pairs, verdicts)
    if before is None:
        return Account([Story(pair, verdicts.get(pair), now[pair]) for pair in pairs])
    then = before.rolls(pairs, RollLine)
    found = Account()
    for pair in pairs:
        was = before.pairs.get(pair)
        rolls = _worst_first([Judged(roll, before.outcome(pair, roll), False) for roll in then[pair]])
        found.stories.append(Story(pair, verdicts.get(pair), now[pair], was.tally if was else None, rolls))
    for old in before.past.domain.detectors.values():
        name = before.past.names.detector(old.id)
        if any(pair.detector == name for pair in pairs):
            found.edits[name] = _edit(old, head.domain.detectors[name])
    return found


def describe(rule: Rule | None) -> str:
    if rule is None:
        return "none, so only a `verdict` output can be judged"
    if isinstance(rule, str):
        return f'a finding raises the flaw if it holds "{rule}", in any letter case'
    return f"a finding raises the flaw if it meets all of {json.dumps(rule.given(), ensure_ascii=False)}"


def _show(head: Snapshot, cell: Cell, detector: str | None, axis: str | None, base: str | None) -> Shown:
    before = old_cell = None
    if base is not None:
        from rategate.diff import sides
        from rategate.diff.base import open_base

        if past := open_base(head, base).past:
            before = sides.before(past, head)
            olds = (old for old in past.domain.cells.values() if past.names.cell(old.id) == cell.id)
            old_cell = next(olds, None)
    known = head.verdicts().keys() | head.counts.speaking().keys()
    for result in head.results:
        known |= {*result.expected, *result.skipped}
    pairs = []
    for name in [detector] if detector else head.domain.detectors:
        for one in [Axis(axis)] if axis else Axis:
            if name in head.domain.detectors and Pair(name, cell.id, one) in known:
                pairs.append(Pair(name, cell.id, one))
    problems = [str(problem) for problem in head.problems]
    return Shown(head.domain, cell, account(head, before, pairs), base, old_cell, problems)


def _rolls_now(head: Snapshot, pairs: list[Pair], verdicts: dict[Pair, Verdict]) -> dict[Pair, list[Judged]]:
    """The current rolls, and those of a STALE record."""
    domain, tallies = head.domain, head.counts.speaking()
    current, stale = {}, {}
    for pair in pairs:
        if tally := tallies.get(pair):
            binding = domain.detectors[pair.detector].binding(domain.cells[pair.cell_id], pair.axis, tally.provenance)
            current[pair] = tally.provenance, binding
        verdict = verdicts.get(pair)
        if verdict and verdict.record and verdict.status is Status.STALE:
            stale[pair] = verdict.record
    new, old = bound_rolls(domain, current, RollLine), bound_rolls(domain, of_records(stale), RollLine)
    rolls = {pair: _judged(new[pair], domain, current=True) for pair in pairs}
    for pair in stale:
        rolls[pair] += _judged(old[pair], domain, current=False)
    return rolls


def _judged(rolls: list[RollLine], domain: Domain, current: bool) -> list[Judged]:
    return _worst_first([Judged(roll, judge_roll(roll, domain), current) for roll in rolls])


def _worst_first(judged: list[Judged]) -> list[Judged]:
    return sorted(judged, key=lambda one: WORST_FIRST[one.outcome.kind])


def _edit(old: Detector, new: Detector) -> Edit:
    lines = []
    if old.prompt is not None and new.prompt is not None:
        lines += _unified(str(new.prompt_path).rpartition("/")[2], old.prompt, new.prompt)
    for name in sorted(old.binds.keys() | new.binds.keys()):
        lines += _unified(name, old.binds.get(name, b""), new.binds.get(name, b""))
    before, after = (_settings(detector) for detector in (old, new))
    if old.pinned or new.pinned:
        before["prompt_sha256"], after["prompt_sha256"] = str(old.prompt_sha256), str(new.prompt_sha256)
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    settings = [f"{key}: {before.get(key, 'unset')} -> {after.get(key, 'unset')}" for key in changed]
    return Edit("".join(f"{line}\n" for line in lines), settings)


def _unified(name: str, old: bytes, new: bytes) -> list[str]:
    before, after = (data.decode(errors="replace").splitlines() for data in (old, new))
    if before == after and old != new:
        return [f"{name}: only its line ends or its encoding changed"]
    return list(difflib.unified_diff(before, after, f"before/{name}", f"after/{name}", lineterm=""))


def _settings(detector: Detector) -> dict[str, str]:
    settings = detector.adapter.settings() if detector.adapter else {}
    return {key: json.dumps(value, ensure_ascii=False, sort_keys=True) for key, value in settings.items()}
