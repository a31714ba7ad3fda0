"""The two sides of a diff. Both are counted with today's rules, and a red base still has a before."""

from collections.abc import Iterable
from functools import cached_property
from typing import cast

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.diff.base import Past
from rategate.domain.adapters import Known
from rategate.domain.evidence import R, Reading
from rategate.domain.model import Cell, Detector, Domain
from rategate.domain.records import Record
from rategate.domain.rolls import Roll
from rategate.domain.rules import Match, Rule
from rategate.gate.drift import drift
from rategate.gate.outcome import Outcome
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import count, current_for
from rategate.recount.bound import Bound, bound_rolls, bound_tallies, judge_roll, of_records, pair_of
from rategate.recount.tallies import Marked, counted_as
from rategate.repository.commit import CommitTree
from rategate.terms import MIN_K, Binding, Pair
from rategate.wording import plural

STALE = "STALE"
UNBACKED = "as recorded"  # its rolls are missing, or today's rule cannot judge them


class Was(Struct, frozen=True, gc=False):
    """What the base had measured for one pair."""

    pair: Pair  # under its old names
    tally: Marked
    binding: Binding
    record: Record | None
    label: str = ""


class Before(Struct, frozen=True, dict=True):
    past: Past
    yardstick: Domain  # the base's domain, with today's rules
    pairs: dict[Pair, Was]  # by today's names
    kept: dict[str, str]  # its evidence files that are still there, unchanged, with their names today
    notes: list[str]
    versions: dict[str, tuple[Detector, Detector]]  # each detector at the base and today, by today's name
    today: Domain
    later: set[Pair] = field(default_factory=set)  # those with rolls of the old side in the working tree

    @cached_property
    def settling(self) -> set[str]:
        return {name for name, both in self.versions.items() if any(one.manifest.settle for one in both)}

    @cached_property
    def first_k(self) -> dict[str, int]:
        """The detectors for which `roll --base` rolls on, by how the first rolls fell. Each with its smaller `k`."""
        found = {}
        for name, both in self.versions.items():
            if any(one.manifest.settle or one.manifest.margin for one in both):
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

    def rolls(self, pairs: list[Pair], kind: type[R]) -> dict[Pair, list[R]]:
        at_the_base = bound_rolls(self.yardstick, self.bound(pairs), kind)
        since = bound_rolls(self.today, self.bound_today(self.later.intersection(pairs)), kind)
        rolls = {}
        for pair in pairs:
            found = at_the_base[self.pairs[pair].pair] + since[pair] if pair in self.pairs else []
            rolls[pair] = list({roll.key: roll for roll in found}.values())
        return rolls

    def outcome(self, pair: Pair, roll: Roll) -> Outcome:
        """Of a roll of this pair's old side, under whichever name it is stored."""
        return judge_roll(replace(roll, cell_id=self.pairs[pair].pair.cell_id), self.yardstick)

    def adapter(self, pair: Pair) -> Known | None:
        old = self.yardstick.detectors.get(self.pairs[pair].pair.detector)
        return old.adapter if old else None

    def bound_today(self, pairs: Iterable[Pair]) -> Bound:
        """The same hashes under today's names, as `roll --base` stores them."""
        return {pair: (self.pairs[pair].tally.provenance, self.pairs[pair].binding) for pair in pairs}


def validated(snapshot: Snapshot) -> dict[Pair, Marked]:
    """The count behind each validated record."""
    counts = counted_as(Marked, snapshot)
    tallies = {}
    for result in snapshot.results:
        for pair, rate in result.rates.items():
            if rate.record.provenance == "transcribed":
                tallies[pair] = Marked("transcribed", rate.record.catches, rate.record.k, rate.verdict.errors)
            else:
                tallies[pair] = counts.of(rate.record.provenance)[pair]
    return tallies


def before(past: Past, head: Snapshot) -> Before:
    yardstick = _with_todays_rules(past, head.domain)
    counts = count(yardstick, Marked)
    records, notes = _records(past)
    pairs = {}
    for pair, tally in counts.speaking().items():
        record, detector = records.get(pair), yardstick.detectors[pair.detector]
        waits = tally.unjudged and tally.is_enough
        if waits or tally.may_replace(record and record.provenance, record and record.measured_against, detector):
            binding = detector.binding(yardstick.cells[pair.cell_id], pair.axis, tally.provenance)
            pairs[pair] = Was(pair, tally, binding, records.pop(pair, None))
    others = [_as_recorded(pair, record, yardstick) for pair, record in records.items()]
    for was in _recounted(others, yardstick):
        pairs[was.pair] = was
    problems = [file.problem for file in past.files.values() if file.problem] + yardstick.blockers + counts.problems
    notes += [f"at the base, {problem.brief}" for problem in problems]
    kept = _kept_files(past, counts.files, head)
    found = Before(past, yardstick, past.names.rekeyed(pairs), kept, notes, _versions(past, head.domain), head.domain)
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
    reading, is_current = Reading(head.domain), current_for(head.domain, detector)
    changed = head.counts.with_old_rolls.difference(before.kept.values())
    files = [name for name in reading.files(detector) if name in changed]
    for roll in reading.rolls(files, Roll, lambda roll: roll.provenance == "rolled" and not is_current(roll)):
        pair = pair_of(detector, roll)
        was = before.pairs.get(pair)
        if was and was.binding == roll.binding and (was.tally.flat or was.tally.unjudged) and not was.tally.has(roll):
            was.tally.add(roll, before.outcome(pair, roll), reading.file_number)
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


def _as_recorded(pair: Pair, record: Record, domain: Domain) -> Was:
    cell, detector = domain.cells.get(pair.cell_id), domain.detectors.get(pair.detector)
    label = "" if record.provenance == "transcribed" else UNBACKED
    if cell and detector and drift(record, cell, detector, pair.axis):
        label = STALE
    tally = Marked(record.provenance, record.catches, record.k, record.errors or 0)
    return Was(pair, tally, record.binding, record, label)


def _recounted(recorded: list[Was], yardstick: Domain) -> list[Was]:
    """A STALE record's rolls are most likely still there, and are counted like any others."""
    stale = {was.pair: was.record for was in recorded if was.record and was.label == STALE}
    tallies = bound_tallies(yardstick, of_records(stale))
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
