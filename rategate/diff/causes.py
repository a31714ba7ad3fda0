"""Why a diff fails, each time with the command that shows the cause and the one that mends or accepts it."""

from collections import defaultdict
from collections.abc import Iterator

from rategate.diff.changes import Diff, Entry, grouped
from rategate.diff.compare import counts_of, describe
from rategate.diff.margin import margin_causes
from rategate.diff.noise import noise_causes
from rategate.domain.model import Domain
from rategate.errors import FOLLOWS, RategateError
from rategate.terms import DEFAULT_ALPHA, Pair
from rategate.wording import some

MOST_CELLS = 20  # in one suggested command


def causes(diff: Diff, domain: Domain, ref: str) -> Iterator[RategateError]:
    for comparison in diff.comparisons:
        if comparison.regressed:
            pairs = [change.pair for change in comparison.blamed]
            fix = f"see why with {_show(domain, pairs[0], ref)}; mend it, or {_waive(domain, pairs)}"
            what = describe(comparison) + _refused_waivers(diff, pairs)
            yield RategateError(what, fix, domain.rate_file(comparison.axis))
    yield from _open(diff, domain, ref)
    yield from margin_causes(diff, domain, ref)
    yield from noise_causes(diff, domain)
    if diff.unjudged:
        names = some(list(dict.fromkeys(pair.cell_id for pair in diff.unjudged)))
        what = f"both sides are counted with today's judge, which has not judged the base's rolls of {names}"
        yield RategateError(what, f"run {domain.command('judge', '--base', ref)}")
    for label, entries in (("lost coverage", diff.lost), ("broken rule", diff.broken), ("re-stamp", diff.restamped)):
        for entry, cells in grouped(entries):
            detector, axis = entry.pair.detector, entry.pair.axis
            pairs = [Pair(detector, cell, axis) for cell in cells]
            what = f"{label}, {detector} {axis} ({some(cells)}): {entry.reason}"
            if entry.way_out == "waive":
                what += _refused_waivers(diff, pairs)
            kind = FOLLOWS if entry.follows else label
            yield RategateError(what, _fix(entry, pairs, domain, ref), domain.rate_file(axis), kind)


def _open(diff: Diff, domain: Domain, ref: str) -> Iterator[RategateError]:
    groups = defaultdict(list)
    for change in diff.open:
        groups[change.pair.detector, change.pair.axis].append(change)
    level = () if diff.alpha == DEFAULT_ALPHA else ("--alpha", f"{diff.alpha:g}")
    for (detector, axis), changes in groups.items():
        pairs = [change.pair for change in changes]
        what = f"open, {detector} {axis}: {counts_of(changes)}, on too few rolls to tell a drop from chance"
        fix = f"run {domain.command('roll', '--base', ref, *level)}; or see {_show(domain, pairs[0], ref)}"
        fix += f", and {_waive(domain, pairs)}"
        yield RategateError(what + _refused_waivers(diff, pairs), fix, domain.rate_file(axis))


def _fix(entry: Entry, pairs: list[Pair], domain: Domain, ref: str) -> str:
    if entry.way_out == "waive":
        return f"see {_show(domain, entry.pair, ref)}; {entry.fix}, or {_waive(domain, pairs)}"
    if entry.way_out == "skip":
        cells = [pair.cell_id for pair in pairs[:MOST_CELLS]]
        skip = domain.command("skip", *cells, "--detector", entry.pair.detector, "--reason", "WHY")
        return f"{entry.fix}; if it cannot be measured, {skip}"
    return entry.fix


def _show(domain: Domain, pair: Pair, ref: str) -> str:
    return domain.command("show", pair.cell_id, "--detector", pair.detector, "--axis", pair.axis, "--base", ref)


def _waive(domain: Domain, pairs: list[Pair]) -> str:
    return "accept it with " + domain.waive_command(pairs[:MOST_CELLS], "--regression")


def _refused_waivers(diff: Diff, pairs: list[Pair]) -> str:
    cells = [pair.cell_id for pair in pairs if pair in diff.spent_waivers]
    if not cells:
        return ""
    return f". The waiver of {some(cells)} repeats the base's reason, so it accepts no new drop: give a new reason"
