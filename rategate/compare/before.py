"""The old side of a diff: what the base had measured, counted with today's rules.

One yardstick for both sides keeps a changed rule from passing for a changed detector. A red base still has an old
side, from its records, or a broken main would let every regression through.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import cast

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.base import Past
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Bound, Evidence, Roll
from rategate.gate.manifests import Known
from rategate.gate.model import Cell, Detector, Domain
from rategate.gate.outcome import Outcome, outcome_in
from rategate.gate.records import Record
from rategate.gate.rules import Match, Rule
from rategate.gate.snapshot import Snapshot
from rategate.gate.status import drift
from rategate.gate.tally import Tally, count, current_for, of_records
from rategate.gate.terms import MIN_K, Binding, Pair, plural, some
from rategate.gate.verdicts import Verdict
from rategate.history.commit import CommitTree
from rategate.history.rebuild import drop_reason

MOST_CELLS, MOST_IDS, MOST_KINDS = 20, 30, 3  # in one fix
STALE = "STALE"
UNBACKED = "as recorded"  # its rolls are missing, or today's rule cannot judge them


class Measured(Struct, frozen=True, gc=False):
    """What the base had measured for one pair."""

    pair: Pair  # under its old names
    tally: Tally
    binding: Binding
    record: Record | None
    label: str = ""


class DeletedEvidence(Struct, frozen=True):
    gone: set[Pair] = field(default_factory=set)  # a roll that would still count was deleted or edited
    restamped: set[Pair] = field(default_factory=set)  # a roll counts now because its hashes were edited


class Before(Struct, frozen=True, dict=True):
    past: Past
    yardstick: Domain  # the base's domain, with today's rules
    pairs: dict[Pair, Measured]  # by today's names
    kept: dict[str, str]  # its evidence files that are still there, unchanged, with their names today
    notes: list[str]
    versions: dict[str, tuple[Detector, Detector]]  # each detector at the base and today, by today's name
    head: Snapshot
    problems: list[RategateError]  # what could not be read at the base
    later: set[Pair] = field(default_factory=set)  # those with rolls of the old side in the working tree

    @property
    def today(self) -> Domain:
        return self.head.domain

    @cached_property
    def verdicts(self) -> dict[Pair, Verdict]:
        return self.head.verdicts()

    @cached_property
    def after(self) -> dict[Pair, Tally]:
        return validated(self.head)

    @cached_property
    def deleted(self) -> DeletedEvidence:
        return _deleted_evidence(self)

    @cached_property
    def drop_waivers(self) -> dict[Pair, str | None]:
        """Each reason for a drop. A waiver accepts one drop, so a reason that the base had already is None."""
        reasons = {}
        for pair, verdict in self.verdicts.items():
            waiver = verdict.record and verdict.record.waiver
            if waiver and waiver.regression_ok and waiver.holds(self.head.policy.today):
                was = self.pairs.get(pair)
                old = was and was.record and was.record.waiver
                reasons[pair] = None if old and drop_reason(old) == drop_reason(waiver) else drop_reason(waiver)
        return reasons

    def limit(self, detector: str, key: str) -> float | None:
        """A number of its manifest. The tighter side holds, or one change could loosen a test and fail it too."""
        limits = [getattr(version.manifest, key) for version in self.versions[detector]]
        return min((limit for limit in limits if limit is not None), default=None)

    def waived(self, detector: str, key: str) -> str | None:
        """The reason in its manifest's `waivers`. That accepts one change, so it must be new since the base."""
        old, new = (version.manifest.waivers.get(key) for version in self.versions[detector])
        return None if new == old else new

    def spent_on(self, detector: str, key: str) -> str:
        """What to add to a failure that this waiver did not lift."""
        spent = key in self.today.detectors[detector].manifest.waivers
        return ". Its waiver repeats the base's reason, so it accepts nothing new" if spent else ""

    def spent(self, pairs: list[Pair]) -> str:
        """The same for the waivers of these pairs."""
        cells = [pair.cell_id for pair in pairs if self.drop_waivers.get(pair, "") is None]
        if not cells:
            return ""
        return f". The waiver of {some(cells)} repeats the base's reason, so it accepts no new drop: give a new reason"

    def command(self, *words: str) -> str:
        return self.today.command(*words, "--base", self.past.ref)

    def show(self, pair: Pair) -> str:
        return self.command("show", pair.cell_id, "--detector", pair.detector, "--axis", pair.axis)

    def accept(self, pairs: list[Pair]) -> str:
        return "accept it with " + self.today.waive_command(pairs[:MOST_CELLS], "--regression")

    def void(self, pairs: list[Pair]) -> str:
        """What to add to the fix of a failure that may rest on errors: the command for each kind of them."""
        tallies = {pair: self.after[pair] for pair in pairs if self.after[pair].unusable}
        bound = of_records({pair: record for pair in tallies if (record := self.verdicts[pair].record)})
        kinds: dict[str, dict[str, None]] = defaultdict(dict)
        for roll in chain.from_iterable(Evidence(self.today).behind(bound).values()):
            if (found := outcome_in(roll, self.today)).cause == "answer":
                kinds[textwrap.shorten(found.why, 100, placeholder="...")][roll.id[:12]] = None
        fix = ""
        for why, ids in sorted(kinds.items(), key=lambda kind: -len(kind[1]))[:MOST_KINDS]:
            command = self.today.command("overrule", *list(ids)[:MOST_IDS], "--as", "void", "--reason", "WHY")
            fix += f'. If "{why}" was nobody\'s answer, as after a broken wrapper, run {command}'
        return fix

    @cached_property
    def settling(self) -> set[str]:
        return {name for name, both in self.versions.items() if any(one.manifest.settle for one in both)}

    @cached_property
    def first_k(self) -> dict[str, int]:
        """The detectors for which `roll --base` rolls on, by how the first rolls fell. Each with its smaller `k`."""
        found = {}
        for name, both in self.versions.items():
            if any(one.manifest.rolls_on for one in both):
                found[name] = min(one.manifest.k for one in both)
        return found

    def can_roll(self, pair: Pair) -> bool:
        """Whether the old side can get more rolls. Where only `version` changed, its model is gone."""
        was, (old, new) = self.pairs[pair], self.versions[pair.detector]
        changed = {key for key, _ in old.settings.items() ^ new.settings.items()}
        gone = changed == {"version"} and old.prompt_sha256 == new.prompt_sha256
        return was.tally.provenance == "rolled" and bool(old.adapter) and not (was.label or old.pinned or gone)

    def bound(self, pairs: list[Pair]) -> Bound:
        """The hashes behind these pairs' counts, under the base's names."""
        known = (self.pairs[pair] for pair in pairs if pair in self.pairs)
        return {was.pair: (was.tally.provenance, was.binding) for was in known}

    def rolls(self, pairs: list[Pair]) -> dict[Pair, list[Roll]]:
        at_the_base = Evidence(self.yardstick).behind(self.bound(pairs))
        since = Evidence(self.today).behind(self.bound_today(self.later.intersection(pairs)))
        rolls = {}
        for pair in pairs:
            found = at_the_base[self.pairs[pair].pair] + since[pair] if pair in self.pairs else []
            rolls[pair] = list({roll.key: roll for roll in found}.values())
        return rolls

    def outcome(self, pair: Pair, roll: Roll) -> Outcome:
        """Of a roll of this pair's old side, under whichever name it is stored."""
        return outcome_in(replace(roll, cell_id=self.pairs[pair].pair.cell_id), self.yardstick)

    def adapter(self, pair: Pair) -> Known | None:
        old = self.yardstick.detectors.get(self.pairs[pair].pair.detector)
        return old.adapter if old else None

    def bound_today(self, pairs: Iterable[Pair]) -> Bound:
        """The same hashes under today's names, as `roll --base` stores them."""
        return {pair: (self.pairs[pair].tally.provenance, self.pairs[pair].binding) for pair in pairs}


def validated(snapshot: Snapshot) -> dict[Pair, Tally]:
    """The count behind each validated record."""
    counts = snapshot.counts
    tallies = {}
    for result in snapshot.results:
        for pair, rate in result.rates.items():
            if rate.record.provenance == "transcribed":
                tallies[pair] = Tally("transcribed", rate.record.catches, rate.record.k, rate.verdict.errors)
            else:
                tallies[pair] = counts.of(rate.record.provenance)[pair]
    return tallies


def before_of(past: Past, head: Snapshot) -> Before:
    yardstick = _with_todays_rules(past, head.domain)
    counts = count(yardstick)
    records, notes = _records(past)
    pairs = {}
    for pair, tally in counts.speaking().items():
        record, detector = records.get(pair), yardstick.detectors[pair.detector]
        waits = tally.unjudged and tally.is_enough
        if waits or tally.may_replace(record and record.provenance, record and record.measured_against, detector):
            binding = detector.binding(yardstick.cells[pair.cell_id], pair.axis, tally.provenance)
            pairs[pair] = Measured(pair, tally, binding, records.pop(pair, None))
    others = [_as_recorded(pair, record, yardstick) for pair, record in records.items()]
    for was in _recounted(others, yardstick):
        pairs[was.pair] = was
    problems = [file.problem for file in past.files.values() if file.problem] + yardstick.blockers + counts.problems
    notes += [f"at the base, {problem.brief}" for problem in problems]
    kept = _kept_files(past, counts.files, head)
    found = Before(
        past, yardstick, past.names.rekeyed(pairs), kept, notes, _versions(past, head.domain), head, problems
    )
    for name in found.first_k:
        _add_later_rolls(found, head, name)
    return found


def _kept_files(past: Past, files: Iterable[str], head: Snapshot) -> dict[str, str]:
    then, today = past.domain, head.domain
    present = set(head.counts.files)
    kept = {}
    for name in files:
        detector, _, inner = name.removeprefix(then.rolls_folder("")).partition("/")
        twin = f"{today.rolls_folder(past.names.detector(detector))}/{inner}"
        if twin in present and cast(CommitTree, then.tree).same_bytes(name, today.tree, twin):
            kept[name] = twin
    return kept


def _add_later_rolls(before: Before, head: Snapshot, detector: str) -> None:
    """`roll --base` stores rolls of the old prompt in the working tree. They belong to the before."""
    evidence, is_current = Evidence(head.domain), current_for(head.domain, detector)
    changed = head.counts.with_old_rolls.difference(before.kept.values())
    files = [name for name in evidence.files(detector) if name in changed]
    for roll in evidence.rolls(detector, lambda roll: roll.provenance == "rolled" and not is_current(roll), files):
        pair = roll.pair(detector)
        was = before.pairs.get(pair)
        if was and was.binding == roll.binding and (was.tally.marks or was.tally.unjudged) and not was.tally.has(roll):
            was.tally.add(roll, before.outcome(pair, roll), evidence.file_number)
            before.later.add(pair)


def _with_todays_rules(past: Past, today: Domain) -> Domain:
    cells = dict(past.domain.cells)
    for name, cell in cells.items():
        now = today.cells.get(past.names.cell(name))
        if now and (rule := _rule_for(cell, now)) != cell.rule:
            cells[name] = replace(cell, rule=rule)
    for name, cell in today.cells.items():  # a new cell of an old scene is counted on the base's rolls too
        scene = cell.scene and past.domain.scenes.get(cell.scene.id)
        is_new = name not in cells and name not in past.names.cells.values()
        if is_new and scene and cell.scene and scene.artifacts == cell.scene.artifacts:
            cells[name] = cell
    judged = replace(past.domain, cells=cells, judge=today.judge, judgements=today.judgements)
    return replace(judged, overrulings=today.overrulings, overruling_files=today.overruling_files)


def _rule_for(old: Cell, now: Cell) -> Rule | None:
    """Today's rule. But today's files and lines say nothing of an artifact that has changed since."""
    placed = isinstance(now.rule, Match) and now.rule.placed
    if not placed or all(old.artifact_sha256(axis) == now.artifact_sha256(axis) for axis in old.artifacts):
        return now.rule
    if isinstance(now.rule, Match) and isinstance(old.rule, Match) and old.rule.placed:
        return replace(now.rule, lines=old.rule.lines, files=old.rule.files)
    return old.rule


def _records(past: Past) -> tuple[dict[Pair, Record], list[str]]:
    """Of two records for one pair, the higher is the before: a duplicate must not hide a drop."""
    records: dict[Pair, Record] = {}
    unusable = 0
    for axis, file in past.files.items():
        for record in file.entries:
            if not isinstance(record, Record) or record.k < MIN_K:
                unusable += 1
                continue
            pair = Pair(record.detector, record.cell_id, axis)
            if pair not in records or records[pair].rate < record.rate:
                records[pair] = record
    if unusable:
        return records, [f"the base has {plural(unusable, 'record')} with no usable count"]
    return records, []


def _as_recorded(pair: Pair, record: Record, domain: Domain) -> Measured:
    cell, detector = domain.cells.get(pair.cell_id), domain.detectors.get(pair.detector)
    label = "" if record.provenance == "transcribed" else UNBACKED
    if cell and detector and drift(record, cell, detector, pair.axis):
        label = STALE
    tally = Tally(record.provenance, record.catches, record.k, record.errors or 0)
    return Measured(pair, tally, record.binding, record, label)


def _recounted(recorded: list[Measured], yardstick: Domain) -> list[Measured]:
    """A STALE record's rolls are most likely still there, and are counted like any others."""
    stale = {was.pair: was.record for was in recorded if was.record and was.label == STALE}
    tallies = count(yardstick, of_records(stale)).speaking()
    pairs = []
    for was in recorded:
        tally = tallies.get(was.pair)
        pairs.append(replace(was, tally=tally) if tally and tally.is_enough else was)
    return pairs


def _versions(past: Past, today: Domain) -> dict[str, tuple[Detector, Detector]]:
    found = {}
    for old in past.domain.detectors.values():
        if new := today.detectors.get(past.names.detector(old.id)):
            found[new.id] = old, new
    return found


def _deleted_evidence(before: Before) -> DeletedEvidence:
    """Evidence only grows, so this reads nothing unless a file went or changed."""
    found = DeletedEvidence()
    names = before.past.names
    for old_name in before.yardstick.detectors:
        detector = names.detector(old_name)
        if detector not in before.today.detectors:
            continue
        evidence = Evidence(before.yardstick)
        files = [name for name in evidence.files(old_name) if name not in before.kept]
        old = {
            roll.key: replace(roll, cell_id=names.cell(roll.cell_id)) for roll in evidence.rolls(old_name, files=files)
        }
        if old:
            _follow(old, detector, before, found)
    return found


def _follow(old: dict[str, Roll], detector: str, before: Before, found: DeletedEvidence) -> None:
    is_current = current_for(before.today, detector)
    still_there: dict[str, list[Roll]] = {}
    ids = {roll.id for roll in old.values()}
    for roll in Evidence(before.today).rolls(detector, lambda roll: roll.id in ids):
        heir = replace(roll, cell_id=before.past.names.cell(roll.cell_id))
        still_there.setdefault(heir.name, []).append(heir)
    for was in old.values():
        heirs = still_there.get(was.name, [])
        if any(map(was.agrees_with, heirs)):
            continue
        if is_current(was):
            found.gone.add(was.pair(detector))
        for roll in heirs:
            if roll.source == was.source and is_current(roll) and not is_current(was):
                found.restamped.add(roll.pair(detector))


def same_claim(old: Record, new: Record) -> bool:
    """Taking the date or the source away does not make a new measurement."""
    return (
        old.counts == new.counts
        and (not new.measured_when or new.measured_when == old.measured_when)
        and (not new.report_ref or new.report_ref == old.report_ref)
    )
