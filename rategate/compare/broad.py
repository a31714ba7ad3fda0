"""The broad test: all the cells of one detector and axis together. It is the test that every diff takes.

`permutation.py` gives its p-value. Here are the cells that go into it, the blocks that share rolls, and the mean
change with its interval.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from math import sqrt

from msgspec.structs import replace

from rategate.compare.before import Before
from rategate.compare.permutation import Scanned, Scans, block_null, linked_blocks, p_value
from rategate.compare.results import TOLERANCE, WAIVED, Change, Comparison, Diff, Net, Result, Table
from rategate.gate.records import Z95
from rategate.gate.tally import Tally
from rategate.gate.terms import Axis, Pair, decimal, plural, some

T95 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}  # Student's t, where the series below is too coarse
BROAD_SHARE = 0.8


def net_over_blocks(blocks: list[list[float]]) -> Net:
    """Student's t on a cluster-robust standard error: the blocks are the sample, and most are one cell."""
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
    """For these very cells, with the rolls as the sample. A block's cells are taken to move wholly as one."""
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


@lru_cache(maxsize=4096)
def _deviation(good: int, n: int) -> float:
    """Half a roll is added to each outcome, so that a few good rolls still leave room for a fall."""
    rate = (good + 0.5) / (n + 1)
    return sqrt(rate * (1 - rate) / n)


def _t95(freedom: int) -> float:
    """The Cornish-Fisher series, good to 0.001."""
    z = Z95
    terms = [z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384]
    terms.append((79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160)
    return T95.get(freedom) or sum(term / freedom**power for power, term in enumerate(terms))


def compare(
    changes: list[Change],
    alpha: float,
    first_k: Mapping[str, int] | None = None,
    sharing: Collection[str] = (),
    share: float = BROAD_SHARE,
) -> list[Comparison]:
    """The test takes only the `first_k` rolls of those detectors. The `sharing` ones split a `share` of alpha."""
    first_k = first_k or {}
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
        p = _p_value(tested, tables)
        overall = net_on_these(blocks_of(tested, [change.table for change in tested]), Z95) if tested else None
        cells.sort(key=lambda change: (-change.drop, change.pair.cell_id))
        fell = [change for change in cells if change.drop > 0]
        rose = [change for change in cells if change.drop < 0]
        comparisons.append(Comparison(detector, axis, cells, fell, rose, p, p <= alpha + TOLERANCE, overall))
    for comparison in comparisons:
        if comparison.detector in sharing:
            comparison.broad = broad_fails(comparison.p_value, varied, alpha, share)
    return sorted(comparisons, key=lambda comparison: (comparison.detector, comparison.axis is Axis.PRECISION))


def _first_rolls(tally: Tally, k: int | None) -> tuple[int, int]:
    """Later rolls were made because of how the first ones fell, so a fixed-size test may not use them."""
    return tally.first(k if k and tally.provenance == "rolled" else tally.answered)


def net_between(cells: list[Change]) -> Net:
    """Of two detectors, with the cells as the sample."""
    blocks = linked_blocks([_scanned(change, change.table) for change in cells])
    return net_over_blocks([[after / m - before / n for (before, n, after, m), _, _ in block] for block in blocks])


def blocks_of(changes: list[Change], tables: list[Table]) -> list[list[Table]]:
    """The tables of cells that share a scene or their rolls, together."""
    if not any(change.scene for change in changes) and not _share_scans(changes):
        return [[table] for table in tables]
    scanned = list(map(_scanned, changes, tables))
    for change, (_, before, _) in zip(changes, scanned, strict=True):
        if change.scene:
            before[f"scene {change.scene}"] = 0, 0
    return [[table for table, _, _ in block] for block in linked_blocks(scanned)]


def counts_of(changes: list[Change]) -> str:
    return some([f"{change.pair.cell_id} {change.told}" for change in changes])


def _p_value(changes: list[Change], tables: list[Table]) -> float:
    if not _share_scans(changes):
        return p_value(tables)
    alone, together = [], []
    for block in linked_blocks(list(map(_scanned, changes, tables))):
        if len(block) == 1:
            alone.append(block[0][0])
        else:
            together.append(([table for table, _, _ in block], block_null(block)))
    return p_value(alone, together)


def _share_scans(changes: list[Change]) -> bool:
    return any(change.before.scanned or change.after.scanned for change in changes)


def _scanned(change: Change, table: Table) -> Scanned:
    return table, _scans(change.before, table[1]), _scans(change.after, table[3])


def _scans(tally: Tally, n: int) -> Scans:
    """The good and the answered rolls of each scan, among the first n."""
    scans: Scans = {}
    for mark in tally.marks[:n]:
        if mark.scan:
            good, answered = scans.get(mark.scan, (0, 0))
            scans[mark.scan] = good + (mark.outcome.kind == "good"), answered + 1
    return scans


def varies(cell: Table) -> bool:
    good_before, k_before, good_after, k_after = cell
    return 0 < good_before + good_after < k_before + k_after


def broad_fails(p: float, groups: int, alpha: float, share: float = BROAD_SHARE) -> bool:
    """`groups` counts the domain's detectors and axes that have a cell whose rolls vary."""
    return max(1, groups) * p <= share * alpha + TOLERANCE


def regressions(diff: Diff) -> Iterator[Result]:
    """The caller adds the fix, which depends on what the two sides are."""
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
        fix = f"see why with {before.show(pairs[0])}; mend it, or {before.accept(pairs)}{before.void(pairs)}"
        path = before.today.rate_file(pairs[0].axis)
        yield replace(result, text=result.text + before.spent(pairs), fix=fix, path=path)


def unseen(one: Comparison) -> Iterator[Result]:
    """What a pass could not have seen."""
    if one.net and not one.regressed:
        yield Result(
            "broad", "passed", text=f"on {one.axis}, {one.detector}: {unseen_words(one.net.mean, one.net.low)}"
        )


def unseen_words(net: float, low: float) -> str:
    if low >= 0:
        return f"mean change {net:+.2f}; a fall is ruled out"
    return f"mean change {net:+.2f}; a fall of up to {decimal(-low, 2)} is not ruled out"


def suspects(diff: Diff) -> Iterator[Result]:
    """The table of changes marks them, so they need no words of their own."""
    if pairs := [change.pair for change in diff.changes if change.suspect and change.left_out != WAIVED]:
        yield Result("broad", "noted", pairs, headline=f"{plural(len(pairs), 'cell')} SUSPECT")


def unmatched(diff: Diff) -> Iterator[Result]:
    if pairs := [change.pair for one in diff.comparisons for change in one.cells if change.unmatched_rose]:
        show = diff.before.today.command("show", pairs[0].cell_id) if diff.before else "`rategate show`"
        yield Result("broad", "noted", pairs, unmatched_warning(pairs, show))


def unmatched_warning(pairs: list[Pair], show: str) -> str:
    cells = some(list(dict.fromkeys(pair.cell_id for pair in pairs)))
    why = "the rule may be missing their wording"
    return f"warning: unmatched findings rose on the safe twin of {cells}: {why}; read them with {show}"
