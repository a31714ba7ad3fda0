"""The old side of a diff: what the base had measured, counted with today's rules.

One yardstick for both sides keeps a changed rule from passing for a changed detector. A red base still has an old
side, from its records, or a broken main would let every regression through.
"""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from rategate.compare.base import Past, open_base
from rategate.compare.deleted import DeletedEvidence, deleted_evidence, unchanged_files
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Bound, Evidence, Roll, is_behind
from rategate.gate.model import Cell, Detector, Domain
from rategate.gate.outcome import outcome_in
from rategate.gate.records import Record
from rategate.gate.rules import Match, Rule
from rategate.gate.snapshot import Snapshot
from rategate.gate.status import drift
from rategate.gate.tally import Counts, Tally, count, current_for, of_records
from rategate.gate.terms import MIN_K, Binding, Pair, plural
from rategate.history.rebuild import drop_reason

STALE = "STALE"
UNBACKED = "as recorded"  # the record's rolls are missing, or today's rule cannot judge them


class Measured(Struct, frozen=True, gc=False):
    """What the base had measured for one pair."""

    pair: Pair  # under its old names
    tally: Tally
    binding: Binding
    record: Record | None
    label: str = ""  # STALE or UNBACKED, if the count was in doubt at the base
    own_release: Tally | None = None  # of an agent: `tally`, less the rolls that a later release added

    @property
    def hashes(self) -> tuple[str, Binding]:
        return self.tally.provenance, self.binding


class Versions(NamedTuple):
    """One detector, at the base and today. The stricter setting holds, so that no change loosens its own test."""

    old: Detector
    new: Detector

    @property
    def first_k(self) -> int | None:
        """How many rolls are made whatever they show. None if `roll --base` never adds more."""
        if self.old.manifest.rolls_on or self.new.manifest.rolls_on:
            return min(self.old.manifest.k, self.new.manifest.k)
        return None

    @property
    def only_version_changed(self) -> bool:
        changed = {key for key, _ in self.old.settings.items() ^ self.new.settings.items()}
        return changed == {"version"} and self.old.prompt_sha256 == self.new.prompt_sha256

    def limit(self, key: str) -> float | None:
        """Return the tighter of the two manifests' `margin` or `noise`."""
        limits = [getattr(version.manifest, key) for version in self]
        return min((limit for limit in limits if limit is not None), default=None)

    def waived(self, key: str) -> str | None:
        """Return the reason for waiving this limit. A waiver accepts one change, so the base's own does not count."""
        old, new = (version.manifest.waivers.get(key) for version in self)
        return None if new == old else new


class Before(Struct, frozen=True):
    """Both sides of a comparison with the base. Pairs and detectors go by today's names."""

    past: Past
    yardstick: Domain  # the base's domain, with today's rules
    pairs: dict[Pair, Measured]
    later: Bound  # the pairs for which `roll --base` has stored more rolls of the old side in the working tree
    versions: dict[str, Versions]
    settling: set[str]  # the detectors that have `settle` on either side
    head: Snapshot
    after: dict[Pair, Tally]
    records: dict[Pair, Record]  # today's validated records
    drop_waivers: dict[Pair, str | None]  # the reason for each accepted drop, or None if the base had the same one
    deleted: DeletedEvidence
    notes: list[str]
    problems: list[RategateError]  # what could not be read at the base

    @property
    def today(self) -> Domain:
        return self.head.domain

    def can_roll(self, pair: Pair) -> bool:
        """Whether the old side can get more rolls. It cannot if its model, or the release that it asks for, is gone."""
        was, versions = self.pairs[pair], self.versions[pair.detector]
        old, installed = versions.old, self.after[pair].versions if pair in self.after else ()
        if was.tally.provenance != "rolled" or was.label or old.adapter is None or old.pinned:
            return False
        return not versions.only_version_changed and all(map(old.adapter.allows, installed))

    def bound(self, pairs: list[Pair]) -> Bound:
        """Return the hashes behind these pairs' old counts, under the base's names."""
        return {self.pairs[pair].pair: self.pairs[pair].hashes for pair in pairs if pair in self.pairs}

    def rolls(self, pairs: list[Pair]) -> dict[Pair, list[Roll]]:
        """Return the rolls behind each pair's old count: the base's, and those that `roll --base` added."""
        at_the_base = Evidence(self.yardstick).behind(self.bound(pairs))
        since = Evidence(self.today).behind({pair: self.later[pair] for pair in pairs if pair in self.later})
        rolls = {}
        for pair in pairs:
            found = at_the_base[self.pairs[pair].pair] + since[pair] if pair in self.pairs else []
            rolls[pair] = list({roll.key: roll for roll in found}.values())
        return rolls

    def rolls_after(self, pairs: list[Pair]) -> dict[Pair, list[Roll]]:
        """Return the rolls behind each pair's record of today."""
        return Evidence(self.today).behind(of_records({pair: self.records[pair] for pair in pairs}))


def before_at(head: Snapshot, ref: str | None) -> Before | None:
    """Return the old side at the merge base with `ref`. Return None with no `ref`, or if the domain is new."""
    past = None if ref is None else open_base(head, ref).past
    return before_of(past, head) if past else None


def before_of(past: Past, head: Snapshot) -> Before:
    yardstick = _with_todays_rules(past, head.domain)
    counts = count(yardstick)
    old_records, notes = _records(past)
    pairs = {past.names.pair(was.pair): was for was in _measured(yardstick, counts, old_records)}
    problems = [file.problem for file in past.files.values() if file.problem] + yardstick.blockers + counts.problems
    notes += [f"at the base, {problem.brief}" for problem in problems]
    unchanged = unchanged_files(past, counts, head)
    new_files = head.counts.with_old_rolls.difference(unchanged.values())
    versions = {}
    later: dict[Pair, tuple[str, Binding]] = {}
    for old in past.domain.detectors.values():
        if new := head.domain.detectors.get(past.names.detector(old.id)):
            versions[new.id] = Versions(old, new)
            if versions[new.id].first_k and new_files:
                later |= _add_later_rolls(pairs, new.id, yardstick, head.domain, new_files)
    return Before(
        past=past,
        yardstick=yardstick,
        pairs=pairs,
        later=later,
        versions=versions,
        settling={name for name, (old, new) in versions.items() if old.manifest.settle or new.manifest.settle},
        head=head,
        after=validated(head),
        records={pair: rate.record for pair, rate in head.rates().items()},
        drop_waivers=_drop_waivers(head, pairs),
        deleted=deleted_evidence(past, yardstick, head.domain, unchanged),
        notes=notes,
        problems=problems,
    )


def validated(snapshot: Snapshot) -> dict[Pair, Tally]:
    """Return the count behind each validated record."""
    tallies = {}
    for pair, rate in snapshot.rates().items():
        if rate.record.provenance == "transcribed":
            tallies[pair] = Tally("transcribed", rate.record.catches, rate.record.k, rate.verdict.errors)
        else:
            tallies[pair] = snapshot.counts.of(rate.record.provenance)[pair]
    return tallies


def _with_todays_rules(past: Past, today: Domain) -> Domain:
    cells = dict(past.domain.cells)
    for name, cell in cells.items():
        if now := today.cells.get(past.names.cell(name)):
            cells[name] = replace(cell, rule=_rule_for(cell, now))
    for name, cell in today.cells.items():  # a new cell of an old scene is counted on the base's rolls too
        scene = cell.scene and past.domain.scenes.get(cell.scene.id)
        is_new = name not in cells and name not in past.names.cells.values()
        if is_new and scene and cell.scene and scene.artifacts == cell.scene.artifacts:
            cells[name] = cell
    judged = replace(past.domain, cells=cells, judge=today.judge, judgements=today.judgements)
    return replace(judged, overrulings=today.overrulings, overruling_files=today.overruling_files)


def _rule_for(old: Cell, now: Cell) -> Rule | None:
    """Return today's rule for the base's artifact. If the artifact has changed, the old files and lines hold."""
    placed = isinstance(now.rule, Match) and now.rule.placed
    if not placed or all(old.artifact_sha256(axis) == now.artifact_sha256(axis) for axis in old.artifacts):
        return now.rule
    if isinstance(now.rule, Match) and isinstance(old.rule, Match) and old.rule.placed:
        return replace(now.rule, lines=old.rule.lines, files=old.rule.files)
    return old.rule


def _records(past: Past) -> tuple[dict[Pair, Record], list[str]]:
    """Return the base's usable records, and a note on the rest. The higher duplicate wins, so that it hides no drop."""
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


def _measured(yardstick: Domain, counts: Counts, records: dict[Pair, Record]) -> list[Measured]:
    """Take each pair's count from its current rolls. Failing that, use a STALE record's rolls, or else the record."""
    counted = {}
    for pair, tally in counts.speaking().items():
        record, detector = records.get(pair), yardstick.detectors[pair.detector]
        waits = tally.unjudged and tally.is_enough
        if waits or tally.may_replace(record and record.provenance, record and record.measured_against, detector):
            binding = detector.binding(yardstick.cells[pair.cell_id], pair.axis, tally.provenance)
            own_release = replace(tally, marks=list(tally.marks)) if tally.versions else None
            counted[pair] = Measured(pair, tally, binding, record, own_release=own_release)
    labels = {pair: _label(pair, record, yardstick) for pair, record in records.items() if pair not in counted}
    stale = {pair: records[pair] for pair, label in labels.items() if label == STALE}
    recounted = count(yardstick, of_records(stale)).speaking()
    for pair, label in labels.items():
        record = records[pair]
        if pair in recounted and recounted[pair].is_enough:
            tally = recounted[pair]
        else:
            tally = Tally(record.provenance, record.catches, record.k, record.errors or 0)
        counted[pair] = Measured(pair, tally, record.binding, record, label)
    return list(counted.values())


def _label(pair: Pair, record: Record, domain: Domain) -> str:
    cell, detector = domain.cells.get(pair.cell_id), domain.detectors.get(pair.detector)
    if cell and detector and drift(record, cell, detector, pair.axis):
        return STALE
    return "" if record.provenance == "transcribed" else UNBACKED


def _add_later_rolls(
    pairs: dict[Pair, Measured], detector: str, yardstick: Domain, today: Domain, new_files: set[str]
) -> dict[Pair, tuple[str, Binding]]:
    """Add to the old tallies the rolls that `roll --base` stored in the working tree. Return the pairs that grew."""
    evidence, is_current = Evidence(today), current_for(today, detector)
    bound = {pair: was.hashes for pair, was in pairs.items() if was.tally.provenance == "rolled"}
    files = [name for name in evidence.files(detector) if name in new_files]
    adapter, grown = today.detectors[detector].adapter, {}
    for roll in evidence.rolls(detector, is_behind(bound, detector), files):
        pair = roll.pair(detector)
        was = pairs[pair]
        if is_current(roll) or not (was.tally.marks or was.tally.unjudged) or was.tally.has(roll):
            continue
        found = outcome_in(replace(roll, cell_id=was.pair.cell_id), yardstick)
        if was.own_release and roll.version in was.own_release.versions:
            was.own_release.add(roll, found, evidence.file_number)
        elif roll.version and adapter and not adapter.allows(roll.version):
            continue  # a release that was tried and given up speaks for neither side
        was.tally.add(roll, found, evidence.file_number)
        grown[pair] = was.hashes
    return grown


def _drop_waivers(head: Snapshot, pairs: dict[Pair, Measured]) -> dict[Pair, str | None]:
    """Return each waived drop's reason. A waiver accepts one drop, so a reason that the base had already is None."""
    reasons = {}
    for pair, verdict in head.verdicts().items():
        waiver = verdict.record and verdict.record.waiver
        if waiver and waiver.regression_ok and waiver.holds(head.policy.today):
            was = pairs.get(pair)
            old = was and was.record and was.record.waiver
            reasons[pair] = None if old and drop_reason(old) == drop_reason(waiver) else drop_reason(waiver)
    return reasons


def same_claim(old: Record, new: Record) -> bool:
    """Whether two transcribed records report one measurement. Taking the date or the source away makes no new one."""
    same_date = not new.measured_when or new.measured_when == old.measured_when
    same_source = not new.report_ref or new.report_ref == old.report_ref
    return old.counts == new.counts and same_date and same_source
