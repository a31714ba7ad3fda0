"""The broad test: all the cells of one detector and axis together. It is the test that every diff takes.

`permutation.py` gives its p-value. Here are the cells that go into it, the blocks that share rolls, and the mean
change with its interval.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import sqrt

from msgspec.structs import replace

from rategate.compare import advice
from rategate.compare.before import Before
from rategate.compare.permutation import Scanned, Scans, linked_blocks, p_value_of_scanned
from rategate.compare.results import TOLERANCE, WAIVED, Change, Comparison, Diff, Net, Result, Table
from rategate.gate.model import Domain
from rategate.gate.outcome import sentence_of
from rategate.gate.records import Z95
from rategate.gate.tally import Tally
from rategate.gate.terms import Axis, Pair, decimal, plural, some

T95 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}  # Student's t, where the series below is too coarse
BROAD_SHARE = 0.8


def net_over_blocks(blocks: list[list[float]]) -> Net:
    """Return the mean change, with Student's interval on a cluster-robust standard error. The blocks are the sample."""
    cells, size = sum(map(len, blocks)), len(blocks)
    mean = sum(map(sum, blocks)) / cells
    if size == 1:
        return Net(mean, -1, 1)
    squares = sum((sum(block) - mean * len(block)) ** 2 for block in blocks)
    reach = _t95(size - 1) * sqrt(squares * size / (size - 1)) / cells
    if reach < 1e-9:
        # All blocks moved alike, which is no proof that the next would. This share of them might go the other way.
        unseen = 1 - 0.05 ** (1 / size)
        reach = unseen * (2 * abs(mean) or 1)
    return Net(mean, max(-1, mean - reach), min(1, mean + reach))


def net_on_these(blocks: list[list[Table]], z: float) -> Net:
    """Return the mean change of these very cells, with the rolls as the sample. A block's cells move wholly as one."""
    cells, change, variance = 0, 0.0, 0.0
    for block in blocks:
        before = after = 0.0
        for good_before, n, good_after, m in block:
            cells += 1
            change += good_after / m - good_before / n
            before += _deviation(good_before, n)
            after += _deviation(good_after, m)
        variance += before**2 + after**2
    mean, reach = change / cells, z * sqrt(variance) / cells
    return Net(mean, max(-1, mean - reach), min(1, mean + reach))


def _deviation(good: int, n: int) -> float:
    """Return a rate's standard error. Each outcome gets half a roll more, so that 3/3 leaves room for a fall."""
    rate = (good + 0.5) / (n + 1)
    return sqrt(rate * (1 - rate) / n)


def _t95(freedom: int) -> float:
    """Return Student's t for a 95% interval, by the Cornish-Fisher series, which is good to 0.001."""
    z = Z95
    terms = [z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384]
    terms.append((79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160)
    return T95.get(freedom) or sum(term / freedom**power for power, term in enumerate(terms))


def compare(
    changes: list[Change],
    alpha: float,
    first_k: Mapping[str, int | None],
    sharing: Collection[str] = (),
    share: float = BROAD_SHARE,
) -> list[Comparison]:
    """Test each detector on each axis.

    A detector in `first_k` is tested on only that many rolls a side. Those in `sharing` split a `share` of alpha.
    """
    groups: dict[tuple[str, Axis], list[Change]] = defaultdict(list)
    for change in changes:
        groups[change.pair.detector, change.pair.axis].append(change)
    comparisons = []
    varied = 0
    for (detector, axis), cells in groups.items():
        tested = [change for change in cells if not change.left_out]
        k = first_k.get(detector)
        tables = [_first_rolls(change.before, k) + _first_rolls(change.after, k) for change in tested]
        varied += detector in sharing and any(map(varies, tables))
        p = p_value_of_scanned(list(map(_scanned, tested, tables)))
        overall = net_on_these(blocks_of(tested, [change.table for change in tested]), Z95) if tested else None
        cells.sort(key=lambda change: (-change.drop, change.pair.cell_id))
        better = overall is not None and overall.low > 0 and _p_of_a_rise(tested, tables) <= alpha + TOLERANCE
        comparisons.append(Comparison(detector, axis, cells, p, p <= alpha + TOLERANCE, overall, better))
    for comparison in comparisons:
        if comparison.detector in sharing:
            comparison.broad = broad_fails(comparison.p_value, varied, alpha, share)
    return sorted(comparisons, key=lambda comparison: (comparison.detector, comparison.axis is Axis.PRECISION))


def _p_of_a_rise(changes: list[Change], tables: list[Table]) -> float:
    """Run the test with its sides swapped. On a few rolls, the mean's interval alone would often call luck a gain."""
    scanned = map(_scanned, changes, tables)
    return p_value_of_scanned([((*table[2:], *table[:2]), after, before) for table, before, after in scanned])


def _first_rolls(tally: Tally, k: int | None) -> tuple[int, int]:
    """Count the first k rolls. Later ones depend on how those fell, so a fixed-size test may not use them."""
    return tally.first(k if k and tally.provenance == "rolled" else tally.answered)


def net_between(cells: list[Change]) -> Net:
    """Return the mean difference between two detectors, with the cells as the sample."""
    blocks = linked_blocks([_scanned(change, change.table) for change in cells])
    return net_over_blocks([[after / m - before / n for (before, n, after, m), _, _ in block] for block in blocks])


def blocks_of(changes: list[Change], tables: list[Table]) -> list[list[Table]]:
    """Group the tables of cells that share a scene or their rolls."""
    scanned = list(map(_scanned, changes, tables))
    for change, (_, before, _) in zip(changes, scanned, strict=True):
        if change.scene:
            before[f"scene {change.scene}"] = 0, 0
    return [[table for table, _, _ in block] for block in linked_blocks(scanned)]


def counts_of(changes: list[Change]) -> str:
    return some([f"{change.pair.cell_id} {change.in_words}" for change in changes])


def _scanned(change: Change, table: Table) -> Scanned:
    return table, _scans(change.before, table[1]), _scans(change.after, table[3])


def _scans(tally: Tally, n: int) -> Scans:
    """Count the good and the answered rolls of each scan, among the first n."""
    scans: Scans = {}
    for mark in tally.marks[:n] if tally.has_scans else ():
        if mark.scan:
            good, answered = scans.get(mark.scan, (0, 0))
            scans[mark.scan] = good + (mark.outcome.kind == "good"), answered + 1
    return scans


def varies(cell: Table) -> bool:
    good_before, k_before, good_after, k_after = cell
    return 0 < good_before + good_after < k_before + k_after


def broad_fails(p: float, groups: int, alpha: float, share: float = BROAD_SHARE) -> bool:
    """Whether p is within its part of alpha. `groups` counts the detectors and axes with a cell whose rolls vary."""
    return max(1, groups) * p <= share * alpha + TOLERANCE


def regressions(diff: Diff) -> Iterator[Result]:
    """Yield a failure for each regression. The caller adds the fix, which depends on what the two sides are."""
    regressed = [one for one in diff.comparisons if one.regressed]
    headline = ", ".join(f"{axis} regression" for axis in sorted({one.axis for one in regressed}))
    for one in regressed:
        strength = f", {one.p_text}" if one.broad else ""
        if one.broad and one.cells[0].state:
            strength += " on each side's first rolls"
        text = f"{one.axis} regression of {one.detector}{strength}: {counts_of(one.blamed)}"
        yield Result("broad", "failed", [change.pair for change in one.blamed], text, headline=headline)


def broad_test(diff: Diff, before: Before) -> Iterator[Result]:
    for result in regressions(diff):
        pairs = list(result.pairs)
        text, path = result.text + advice.spent_waivers(before, pairs), before.today.rate_file(pairs[0].axis)
        fix = f"see why with {advice.show(before, pairs[0])}; mend it, or {advice.accept(before, pairs)}"
        yield replace(result, text=text, fix=fix + advice.void(before, pairs), path=path)


def unseen(one: Comparison) -> Iterator[Result]:
    """Say how large a fall this passing comparison could have missed."""
    if one.net and not one.regressed:
        text = f"on {one.axis}, {one.detector}: {unseen_words(one.net.mean, one.net.low)}"
        yield Result("broad", "passed", text=text)


def unseen_words(net: float, low: float) -> str:
    if low >= 0:
        return f"mean change {net:+.2f}; a fall is ruled out"
    return f"mean change {net:+.2f}; a fall of up to {decimal(-low, 2)} is not ruled out"


def suspects(diff: Diff) -> Iterator[Result]:
    """Count the SUSPECT cells in the headline. The table of changes marks each, so the result has no text."""
    if pairs := [change.pair for change in diff.changes if change.suspect and change.left_out != WAIVED]:
        yield Result("broad", "noted", pairs, headline=f"{plural(len(pairs), 'cell')} SUSPECT")


def unmatched(diff: Diff, domain: Domain) -> Iterator[Result]:
    """Warn where a rule may be missing a new wording. A cell that the judge matches does not depend on wording."""
    rose = [change.pair for one in diff.comparisons for change in one.cells if change.unmatched_rose]
    if pairs := [pair for pair in rose if not sentence_of(domain.cells[pair.cell_id].rule)]:
        yield Result("broad", "noted", pairs, unmatched_warning(pairs, domain.command("show", pairs[0].cell_id)))


def unmatched_warning(pairs: list[Pair], show: str) -> str:
    cells = some(list(dict.fromkeys(pair.cell_id for pair in pairs)))
    why = "the rule may be missing their wording"
    return f"warning: unmatched findings rose on the safe twin of {cells}: {why}; read them with {show}"
