"""The test of coverage: is each pair that the base had measured still measured, and honestly so?

The statistical tests see only pairs that both sides have. A change could pass them by deleting the record that fell,
by giving old rolls a new hash, or by breaking a cell's rule. All that is found here.
"""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, to_builtins

from rategate.compare.before import MOST_CELLS, Before, Measured, same_claim
from rategate.compare.results import Diff, Result
from rategate.gate.evidence import Evidence, Roll
from rategate.gate.model import Cell, Domain, Judge, Judgements, short_hash
from rategate.gate.outcome import outcome, sentence_of
from rategate.gate.parsing import sha256
from rategate.gate.records import Record
from rategate.gate.snapshot import Snapshot
from rategate.gate.status import how_to_measure
from rategate.gate.tally import Tally, count, current_for, of_records
from rategate.gate.terms import Axis, Pair, plural, some
from rategate.gate.verdicts import Verdict


class Entry(Struct, frozen=True):
    """A pair that could not simply be compared."""

    pair: Pair
    reason: str
    fix: str = ""
    way_out: Literal["waive", "skip"] | None = None  # if it cannot be mended
    follows: bool = False  # from a record that fails its own gate


def coverage_test(diff: Diff, before: Before) -> Iterator[Result]:
    found = _Coverage(before)
    found.accepted += [found.with_reason(change.pair, change.told) for change in diff.cells if change.accepted]
    if found.unjudged:
        names = some(list(dict.fromkeys(pair.cell_id for pair in found.unjudged)))
        text = f"both sides are counted with today's judge, which has not judged the base's rolls of {names}"
        fix = f"run {before.command('judge')}"
        yield Result("coverage", "failed", found.unjudged, text, fix, "the base is unjudged")
    rules = plural(len({entry.pair.cell_id for entry in found.broken}), "broken rule")
    stamps = plural(len(found.restamped), "re-stamped record")
    drops = plural(len({entry.pair for entry in found.accepted}), "drop")
    yield from _failing(
        "lost", "lost coverage", f"lost coverage of {plural(len(found.lost), 'pair')}", found.lost, before
    )
    yield from _failing("broken_rules", "broken rule", rules, found.broken, before)
    yield from _failing("restamped", "re-stamp", stamps, found.restamped, before)
    yield from _passing("accepted", f"{drops} accepted", found.accepted)
    yield from _passing("dropped", f"{plural(len(found.dropped), 'pair')} no longer measured", found.dropped)
    yield from _passing("recounted", "", found.recounted)
    for what, old, new in _yardstick_changes(before):
        row = {"what": what, "old": old, "new": new}
        yield Result("coverage", "noted", text=f"{what} changed: {old} -> {new}", data={"changed_rules": [row]})


def _yardstick_changes(before: Before) -> Iterator[tuple[str, str, str]]:
    """Each rule that changed, and the judge, with the old and the new. A looser one can hide a worse prompt."""
    then = before.past.domain
    for name, cell in then.cells.items():
        if cell.rule != (rule := before.yardstick.cells[name].rule):
            yield f"the rule of {name}", _as_json(cell.rule), _as_json(rule)
    old, new = _judge_facts(then.judge), _judge_facts(before.today.judge)
    if changed := [key for key in old | new if old.get(key) != new.get(key)]:
        was, now = ({key: facts[key] for key in changed if key in facts} for facts in (old, new))
        yield "the judge", _as_json(was), _as_json(now)


def _judge_facts(judge: Judge | None) -> dict[str, Any]:
    if judge is None:
        return {}
    hashes = {"prompt": sha256(judge.prompts["match"])[:12], "hash": judge.hashes["match"][:12]}
    return judge.adapter.settings() | hashes


def _as_json(value: object) -> str:
    return json.dumps(to_builtins(value), ensure_ascii=False) if value else "none"


def new_overrulings(then: Domain | None, today: Domain) -> Iterator[Result]:
    old = then.overrulings if then else {}
    new = [overruling for roll, overruling in today.overrulings.items() if old.get(roll) != overruling]
    for one in new:
        text = f"new overruling: roll {one.roll} ({one.cell_id}, {one.detector}) as {one.decision}: {one.reason}"
        headline, data = plural(len(new), "new overruling"), {"overrulings": [to_builtins(one)]}
        yield Result("coverage", "noted", text=text, headline=headline, data=data)


def _failing(key: str, label: str, headline: str, entries: list[Entry], before: Before) -> Iterator[Result]:
    for entry, pairs, data in _grouped(key, entries):
        cells, fix = [pair.cell_id for pair in pairs], entry.fix
        text = f"{label}, {entry.pair.detector} {entry.pair.axis} ({some(cells)}): {entry.reason}"
        if entry.way_out == "waive":
            text += before.spent(pairs)
            fix = f"see {before.show(entry.pair)}; {fix}, or {before.accept(pairs)}"
        elif entry.way_out == "skip":
            skip = before.today.command(
                "skip", *cells[:MOST_CELLS], "--detector", entry.pair.detector, "--reason", "WHY"
            )
            fix = f"{fix}; if it cannot be measured, {skip}"
        path = before.today.rate_file(entry.pair.axis)
        yield Result("coverage", "failed", pairs, text, fix, headline, path, entry.follows, data)


def _passing(key: str, headline: str, entries: list[Entry]) -> Iterator[Result]:
    """What has a headline passes by a person's act."""
    for entry, pairs, data in _grouped(key, entries):
        cells = some([pair.cell_id for pair in pairs])
        text = f"{key}: {entry.pair.detector} {entry.pair.axis} ({cells}): {entry.reason}"
        yield Result("coverage", "accepted" if headline else "noted", pairs, text, headline=headline, data=data)


def _grouped(key: str, entries: list[Entry]) -> Iterator[tuple[Entry, list[Pair], dict[str, list[Any]]]]:
    """For each detector, axis and reason: its first entry, the pairs that share it, and their JSON under `key`."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.pair.detector, entry.pair.axis, entry.reason].append(entry)
    for group in groups.values():
        rows = [_entry_data(entry) for entry in group]
        yield group[0], [entry.pair for entry in group], {key: rows}


def _entry_data(entry: Entry) -> dict[str, str]:
    pair = entry.pair
    return {
        "cell_id": pair.cell_id,
        "detector": pair.detector,
        "axis": pair.axis.value,
        "reason": entry.reason,
        "fix": entry.fix,
    }


class _Coverage:
    """Goes through what the base had measured, and files each pair that cannot simply be compared."""

    def __init__(self, before: Before) -> None:
        self.before, self.head, self.verdicts = before, before.head, before.verdicts
        self.lost, self.broken, self.restamped = list[Entry](), list[Entry](), list[Entry]()
        self.accepted, self.dropped = list[Entry](), list[Entry]()
        self.unjudged = [pair for pair, was in before.pairs.items() if was.tally.unjudged and pair in before.after]
        self.strays, fell_back = self.head.recall.strays | self.head.precision.strays, _fell_back(before)
        for pair, was in before.pairs.items():
            self._check_pair(pair, was, pair in fell_back)
        self._check_stamps()
        self.recounted, broken = _rule_effects(before, self.head)
        for pair in broken:
            reason = "the cell's rule used to match a stored finding on vuln, and now matches none"
            self._fail_unless_waived(Entry(pair, reason, "correct the rule", "waive"), self.broken)

    def with_reason(self, pair: Pair, what: str) -> Entry:
        return Entry(pair, f"{what}: {self.before.drop_waivers[pair]}")

    def _check_pair(self, pair: Pair, was: Measured, fell_back: bool) -> None:
        before = self.before
        is_asked_for = pair in before.after and pair not in self.strays
        if not is_asked_for and (reason := _withdrawn(pair, was, before)):
            if pair not in before.after or _was_routed(was, before):
                self.dropped.append(Entry(pair, reason))
        elif pair in before.deleted.gone and pair in before.after:
            self._fail_unless_waived(_rolls_gone(pair, was, before), self.lost)
        elif lost := _lost_entry(pair, was, self.verdicts.get(pair), before, self.head):
            self.lost.append(lost)
        elif fell_back:
            self.lost.append(
                self._to_measure(pair, "it was rolled, and now rests on imports that the base had already")
            )

    def _check_stamps(self) -> None:
        for pair, tally in self.before.after.items():
            if pair in self.before.deleted.restamped:
                self.restamped.append(self._to_measure(pair, "its rolls were stored under other hashes at the base"))
            elif tally.provenance == "transcribed" and pair in self.before.pairs:
                record = self.verdicts[pair].record
                if record and _is_restamped(self.before.pairs[pair].record, record):
                    self.restamped.append(
                        self._to_measure(pair, "its hash changed, but not its counts, date or source")
                    )

    def _fail_unless_waived(self, entry: Entry, failures: list[Entry]) -> None:
        if self.before.drop_waivers.get(entry.pair):
            self.accepted.append(self.with_reason(entry.pair, entry.reason))
        else:
            failures.append(entry)

    def _to_measure(self, pair: Pair, reason: str) -> Entry:
        return Entry(pair, reason, how_to_measure(self.head.domain, self.head.domain.detectors[pair.detector]))


def _withdrawn(pair: Pair, was: Measured, before: Before) -> str | None:
    """Why nobody is asked to measure this pair any more."""
    cell, detector = before.today.cells.get(pair.cell_id), before.today.detectors.get(pair.detector)
    if cell is None:
        return "the cell was removed"
    if detector is None:
        return "the detector was removed"
    if detector.routed_to(cell):
        return None
    if cell.id in detector.manifest.skip:
        return f"skipped: {detector.manifest.skip[cell.id]}"
    return "routing was narrowed" if _was_routed(was, before) else "it was not routed at the base either"


def _was_routed(was: Measured, before: Before) -> bool:
    cell, detector = before.yardstick.cells.get(was.pair.cell_id), before.yardstick.detectors.get(was.pair.detector)
    return cell is None or detector is None or detector.routed_to(cell)


def _rolls_gone(pair: Pair, was: Measured, before: Before) -> Entry:
    past, today = before.past.domain, before.today
    old = today.tree.name(past.tree.root / past.rolls_folder(was.pair.detector))
    new = today.rolls_folder(pair.detector)
    fix = f"bring them back with `git checkout {before.past.sha[:10]} -- {shlex.quote(old)}`"
    if old != new:
        fix += f" and move them into {new}"
    return Entry(pair, "some of its current rolls are gone or edited", fix, "waive")


def _lost_entry(pair: Pair, was: Measured, verdict: Verdict | None, before: Before, head: Snapshot) -> Entry | None:
    """Of a pair that is still routed."""
    if verdict is None:
        return _unrecorded(pair, head)
    if verdict.record is None or verdict.hard:
        return Entry(pair, f"its record is now {verdict.status}", verdict.fix, follows=True)
    detector = head.domain.detectors[pair.detector]
    if verdict.record.provenance == "transcribed" != was.tally.provenance:
        reason = f"it was {was.tally.provenance} and is now transcribed"
        return Entry(pair, reason, how_to_measure(head.domain, detector))
    if detector.pinned and detector.prompt_path:
        old = before.yardstick.detectors.get(was.pair.detector)
        if old and old.prompt is not None:
            reason = f"its prompt file {detector.prompt_path} is gone, which leaves only the pin"
            fix = "`git mv` the file back, or name its new place in `prompt`; if it has left for good, drop that key"
            return Entry(pair, reason, fix)
    return None


def _unrecorded(pair: Pair, head: Snapshot) -> Entry:
    domain = head.domain
    if not domain.cells[pair.cell_id].counts_on(pair.axis):
        reason = f"its record and its {pair.axis.subject} are gone"
        return Entry(pair, reason, "restore both, or remove the cell", "skip")
    measure = how_to_measure(domain, domain.detectors[pair.detector])
    tallies = [found[pair] for found in (head.counts.rolled, head.counts.imported) if pair in found]
    if tallies and not any(tally.k for tally in tallies):
        return Entry(pair, "every roll under the current hashes errored", f"mend the errors and {measure}", "skip")
    return Entry(pair, "its record is gone", measure, "skip")


def _is_restamped(old: Record | None, new: Record) -> bool:
    """A transcribed count that was given a new hash, with no sign of a new measurement."""
    if old is None or new.provenance != "transcribed" or not same_claim(old, new):
        return False
    return any(then and then != now for then, now in zip(old.binding, new.binding, strict=True))


def _fell_back(before: Before) -> set[Pair]:
    """The pairs that were rolled, and now rest on imports alone that the base had already."""
    imported = before.pairs.keys() & {pair for pair, tally in before.after.items() if tally.provenance == "imported"}
    pairs = {pair for pair in imported if before.pairs[pair].tally.provenance == "rolled"}
    for old_name, detector in {(before.pairs[pair].pair.detector, pair.detector) for pair in pairs}:
        old = {roll.key for roll in Evidence(before.yardstick).rolls(old_name)}
        for roll in Evidence(before.today).rolls(detector, current_for(before.today, detector)):
            if roll.provenance == "imported" and roll.key not in old:
                pairs.discard(roll.pair(detector))
    return pairs


def _rule_effects(before: Before, head: Snapshot) -> tuple[list[Entry], list[Pair]]:
    """The pairs that today's rules count otherwise, and those whose rule is broken.

    Both sides are counted with today's rules, so no other test can see what a changed rule does by itself.
    """
    then, now = before.past.domain, before.yardstick
    reruled = {name for name, cell in then.cells.items() if cell is not now.cells[name]}
    reruled |= {name for name, cell in then.cells.items() if _rejudged(cell, then, now)}
    affected = [pair for pair, was in before.pairs.items() if was.pair.cell_id in reruled and not was.tally.unjudged]
    broken = _broken([pair for pair in affected if pair.axis is Axis.RECALL], before, head)
    if then.overrulings != now.overrulings:
        once = {overruling.cell_id for overruling in then.overrulings.values()}
        affected += [pair for pair, was in before.pairs.items() if was.tally.overruled or was.pair.cell_id in once]
    bound = before.bound(affected)
    old_tallies, new_tallies = count(then, bound).speaking(), count(now, bound).speaking()
    recounted = []
    for pair in bound:
        old, new = (tallies.get(pair, Tally("rolled")).counts for tallies in (old_tallies, new_tallies))
        if old != new:
            reason = f"the base's rolls count {old} by its own rule, judge and overrulings, and {new} by today's"
            recounted.append(Entry(before.past.names.pair(pair), reason))
    return recounted, broken


def _rejudged(cell: Cell, then: Domain, now: Domain) -> bool:
    """By another judge, or because a judgement was edited or put before it."""
    key = short_hash(sentence) if (sentence := sentence_of(cell.rule)) else None
    return key is not None and not then.judgements.matches[key].items() <= now.judgements.matches[key].items()


def _broken(pairs: list[Pair], before: Before, head: Snapshot) -> list[Pair]:
    """The old rule matched a finding of the pair on `vuln`. Today's matches none.

    A rule for a new prompt's wording may well match no old finding. It passes if it keeps the pair's rate.
    """
    records = {pair: head.recall.rates[pair].record for pair in pairs if pair in head.recall.rates}
    old_rolls = before.rolls(list(records))
    new_rolls = Evidence(head.domain).behind(of_records(records))
    then, now = before.past.domain.judgements, head.domain.judgements
    broken = []
    for pair in records:
        old_cell = before.past.domain.cells[before.pairs[pair].pair.cell_id]
        cell = head.domain.cells[pair.cell_id]
        unmatched = not _matched_share(before.yardstick.cells[old_cell.id], old_rolls[pair], now)
        was = max(_matched_share(old_cell, old_rolls[pair], then), _matched_share(old_cell, new_rolls[pair], now))
        if unmatched and _matched_share(cell, new_rolls[pair], now) < was:
            broken.append(pair)
    return broken


def _matched_share(cell: Cell, rolls: list[Roll], judgements: Judgements) -> float:
    answered = [roll for roll in rolls if roll.error is None]
    return sum(bool(outcome(roll, cell.rule, judgements).matched) for roll in answered) / max(1, len(answered))
