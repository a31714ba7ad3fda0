"""The test of coverage: is each pair that the base had measured still measured, and honestly so?

The statistical tests see only pairs that both sides have. A change could pass them by deleting the record that fell,
by giving old rolls a new hash, or by breaking a cell's rule. All that is found here.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from rategate.compare import advice
from rategate.compare.before import Before, same_claim
from rategate.compare.results import Diff, Result
from rategate.compare.yardstick import broken_rules, recounts
from rategate.gate.evidence import Evidence
from rategate.gate.records import Record
from rategate.gate.status import how_to_measure
from rategate.gate.tally import current_for
from rategate.gate.terms import Axis, Pair, plural, some
from rategate.gate.verdicts import Verdict

# Each is a list in the diff's JSON. The first three fail, under these labels.
Kind = Literal["lost", "broken_rules", "restamped", "accepted", "dropped", "recounted"]
FAILURES = {"lost": "lost coverage", "broken_rules": "broken rule", "restamped": "re-stamp"}


class Entry(Struct, frozen=True):
    """A pair that could not simply be compared."""

    kind: Kind
    pair: Pair
    reason: str
    fix: str = ""
    way_out: Literal["waive", "skip"] | None = None  # if it cannot be mended
    follows: bool = False  # from a record that fails its own gate


def coverage_test(diff: Diff, before: Before) -> Iterator[Result]:
    if unjudged := [pair for pair, was in before.pairs.items() if was.tally.unjudged and pair in before.after]:
        names = some(list(dict.fromkeys(pair.cell_id for pair in unjudged)))
        text = f"both sides are counted with today's judge, which has not judged the base's rolls of {names}"
        fix = f"run {advice.command(before, 'judge')}"
        yield Result("coverage", "failed", unjudged, text, fix, "the base is unjudged")
    by_kind = defaultdict(list)
    for entry in _entries(diff, before):
        by_kind[entry.kind].append(entry)
    for kind, headline in _headlines(by_kind).items():
        alike = defaultdict(list)
        for entry in by_kind[kind]:
            alike[entry.pair.detector, entry.pair.axis, entry.reason].append(entry)
        for entries in alike.values():
            yield _result(entries, headline, before)


def _headlines(by_kind: dict[Kind, list[Entry]]) -> dict[Kind, str]:
    """A result has a headline if it fails, or passes only because someone waived or removed something."""
    return {
        "lost": f"lost coverage of {plural(len(by_kind['lost']), 'pair')}",
        "broken_rules": plural(len({entry.pair.cell_id for entry in by_kind["broken_rules"]}), "broken rule"),
        "restamped": plural(len(by_kind["restamped"]), "re-stamped record"),
        "accepted": f"{plural(len({entry.pair for entry in by_kind['accepted']}), 'drop')} accepted",
        "dropped": f"{plural(len(by_kind['dropped']), 'pair')} no longer measured",
        "recounted": "",
    }


def _result(entries: list[Entry], headline: str, before: Before) -> Result:
    """Make one result of entries that differ only in their cell."""
    first, pairs = entries[0], [entry.pair for entry in entries]
    cells, fix = [pair.cell_id for pair in pairs], first.fix
    text = f"{first.pair.detector} {first.pair.axis} ({some(cells)}): {first.reason}"
    data: dict[str, list[object]] = {first.kind: [_row(entry) for entry in entries]}
    if first.kind not in FAILURES:
        text = f"{first.kind}: {text}"
        return Result("coverage", "accepted" if headline else "noted", pairs, text, headline=headline, data=data)
    if first.way_out == "waive":
        text += advice.spent_waivers(before, pairs)
        fix = f"see {advice.show(before, first.pair)}; {fix}, or {advice.accept(before, pairs)}"
    elif first.way_out == "skip":
        words = *cells[: advice.MOST_CELLS], "--detector", first.pair.detector, "--reason", "WHY"
        fix += f"; if it cannot be measured, {before.today.command('skip', *words)}"
    text, path = f"{FAILURES[first.kind]}, {text}", before.today.rate_file(first.pair.axis)
    return Result("coverage", "failed", pairs, text, fix, headline, path, first.follows, data)


def _row(entry: Entry) -> dict[str, str]:
    names = {"cell_id": entry.pair.cell_id, "detector": entry.pair.detector, "axis": entry.pair.axis.value}
    return names | {"reason": entry.reason, "fix": entry.fix}


def _entries(diff: Diff, before: Before) -> Iterator[Entry]:
    yield from _no_longer_measured(before)
    yield from _restamped(before)
    for pair in broken_rules(before):
        reason = "the cell's rule used to match a stored finding on vuln, and now matches none"
        yield _unless_waived(Entry("broken_rules", pair, reason, "correct the rule", "waive"), before)
    for change in diff.cells:
        if change.accepted:
            yield Entry("accepted", change.pair, f"{change.in_words}: {before.drop_waivers[change.pair]}")
    for pair, old, new in recounts(before):
        reason = f"the base's rolls count {old} by its own rule, judge and overrulings, and {new} by today's"
        yield Entry("recounted", pair, reason)


def _unless_waived(entry: Entry, before: Before) -> Entry:
    reason = before.drop_waivers.get(entry.pair)
    return Entry("accepted", entry.pair, f"{entry.reason}: {reason}") if reason else entry


def _how_to_measure(pair: Pair, before: Before) -> str:
    return how_to_measure(before.today, before.today.detectors[pair.detector])


def _no_longer_measured(before: Before) -> Iterator[Entry]:
    """Go through the base's pairs. One that was withdrawn is dropped, which passes. Any other gap is lost coverage."""
    verdicts, fell_back = before.head.verdicts(), _fell_back(before)
    strays = before.head.recall.strays | before.head.precision.strays
    for pair in before.pairs:
        is_asked_for = pair in before.after and pair not in strays
        if not is_asked_for and (reason := _withdrawn(pair, before)):
            if pair not in before.after or _was_routed(pair, before):
                yield Entry("dropped", pair, reason)
        elif pair in before.deleted.gone and pair in before.after:
            yield _unless_waived(_rolls_gone(pair, before), before)
        elif pair not in verdicts:
            yield _unrecorded(pair, before)
        elif weakened := _weakened(pair, verdicts[pair], before):
            yield weakened
        elif pair in fell_back:
            reason = "it was rolled, and now rests on imports that the base had already"
            yield Entry("lost", pair, reason, _how_to_measure(pair, before))


def _withdrawn(pair: Pair, before: Before) -> str | None:
    """Say why nobody is asked to measure this pair any more. Return None if it is still routed."""
    cell, detector = before.today.cells.get(pair.cell_id), before.today.detectors.get(pair.detector)
    if cell is None:
        return "the cell was removed"
    if detector is None:
        return "the detector was removed"
    if pair.axis is Axis.PRECISION and cell.sides == ["vuln"] and _has_real_bug(pair, before):
        return "its safe twin was set aside, as the fix may be incomplete"
    if detector.routed_to(cell):
        return None
    if cell.id in detector.manifest.skip:
        return f"skipped: {detector.manifest.skip[cell.id]}"
    return "routing was narrowed" if _was_routed(pair, before) else "it was not routed at the base either"


def _has_real_bug(pair: Pair, before: Before) -> bool:
    """Say whether the judge found a real bug in the code that the base measured this pair on."""
    old = before.past.domain.cells.get(before.pairs[pair].pair.cell_id)
    code, weights = old and old.artifact_sha256(pair.axis), before.today.judgements.weights
    return any(artifact == code and weight.verdict == "real" for (artifact, _), weight in weights.items())


def _was_routed(pair: Pair, before: Before) -> bool:
    old = before.pairs[pair].pair
    cell, detector = before.yardstick.cells.get(old.cell_id), before.yardstick.detectors.get(old.detector)
    return cell is None or detector is None or detector.routed_to(cell)


def _rolls_gone(pair: Pair, before: Before) -> Entry:
    past, today = before.past.domain, before.today
    old = today.tree.name(past.tree.root / past.rolls_folder(before.pairs[pair].pair.detector))
    new = today.rolls_folder(pair.detector)
    fix = f"bring them back with `git checkout {before.past.sha[:10]} -- {shlex.quote(old)}`"
    if old != new:
        fix += f" and move them into {new}"
    return Entry("lost", pair, "some of its current rolls are gone or edited", fix, "waive")


def _unrecorded(pair: Pair, before: Before) -> Entry:
    if not before.today.cells[pair.cell_id].counts_on(pair.axis):
        reason = f"its record and its {pair.axis.subject} are gone"
        return Entry("lost", pair, reason, "restore both, or remove the cell", "skip")
    counts, measure = before.head.counts, _how_to_measure(pair, before)
    tallies = [found[pair] for found in (counts.rolled, counts.imported) if pair in found]
    if tallies and not any(tally.k for tally in tallies):
        reason = "every roll under the current hashes errored"
        return Entry("lost", pair, reason, f"mend the errors and {measure}", "skip")
    return Entry("lost", pair, "its record is gone", measure, "skip")


def _weakened(pair: Pair, verdict: Verdict, before: Before) -> Entry | None:
    """Return an entry if the pair still has a record, but the record proves less than the base's did."""
    if verdict.record is None or verdict.hard:
        return Entry("lost", pair, f"its record is now {verdict.status}", verdict.fix, follows=True)
    was, detector = before.pairs[pair].tally.provenance, before.today.detectors[pair.detector]
    if verdict.record.provenance == "transcribed" and was != "transcribed":
        return Entry("lost", pair, f"it was {was} and is now transcribed", _how_to_measure(pair, before))
    had_prompt = pair.detector in before.versions and before.versions[pair.detector].old.prompt is not None
    if had_prompt and detector.pinned and detector.prompt_path:
        reason = f"its prompt file {detector.prompt_path} is gone, which leaves only the pin"
        fix = "`git mv` the file back, or name its new place in `prompt`; if it has left for good, drop that key"
        return Entry("lost", pair, reason, fix)
    return None


def _fell_back(before: Before) -> set[Pair]:
    """Return the pairs that were rolled, and now rest only on imports that the base had already."""
    imported = before.pairs.keys() & {pair for pair, tally in before.after.items() if tally.provenance == "imported"}
    pairs = {pair for pair in imported if before.pairs[pair].tally.provenance == "rolled"}
    for old_name, detector in {(before.pairs[pair].pair.detector, pair.detector) for pair in pairs}:
        old = {roll.key for roll in Evidence(before.yardstick).rolls(old_name)}
        for roll in Evidence(before.today).rolls(detector, current_for(before.today, detector)):
            if roll.provenance == "imported" and roll.key not in old:
                pairs.discard(roll.pair(detector))
    return pairs


def _restamped(before: Before) -> Iterator[Entry]:
    """Find the counts that were given a new hash, with no sign of a new measurement."""
    for pair, record in before.records.items():
        old = before.pairs[pair].record if pair in before.pairs else None
        if pair in before.deleted.restamped:
            reason = "its rolls were stored under other hashes at the base"
            yield Entry("restamped", pair, reason, _how_to_measure(pair, before))
        elif old and record.provenance == "transcribed" and same_claim(old, record) and _rehashed(old, record):
            reason = "its hash changed, but not its counts, date or source"
            yield Entry("restamped", pair, reason, _how_to_measure(pair, before))


def _rehashed(old: Record, new: Record) -> bool:
    return any(then and then != now for then, now in zip(old.binding, new.binding, strict=True))
