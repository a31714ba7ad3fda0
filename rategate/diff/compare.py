"""Test the changes of each detector and axis."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from rategate.diff.changes import Change, Comparison
from rategate.recount.tallies import Marked
from rategate.stats import scans, settling
from rategate.stats.net import Net, net, net_on_these
from rategate.stats.rates import Z95
from rategate.stats.regression import TOLERANCE, Table, p_value
from rategate.terms import Axis
from rategate.wording import some


def compare(
    changes: list[Change],
    alpha: float,
    first_k: Mapping[str, int] | None = None,
    sharing: Collection[str] = (),
    share: float = settling.BROAD_SHARE,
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
        varied += detector in sharing and any(map(settling.varies, tables))
        p = _p_value(tested, tables)
        overall = net_on_these(blocks_of(tested, [change.table for change in tested]), Z95) if tested else None
        cells.sort(key=lambda change: (-change.drop, change.pair.cell_id))
        fell = [change for change in cells if change.drop > 0]
        rose = [change for change in cells if change.drop < 0]
        comparisons.append(Comparison(detector, axis, cells, fell, rose, p, p <= alpha + TOLERANCE, overall))
    for comparison in comparisons:
        if comparison.detector in sharing:
            comparison.broad = settling.broad_fails(comparison.p_value, varied, alpha, share)
    return sorted(comparisons, key=lambda comparison: (comparison.detector, comparison.axis is Axis.PRECISION))


def _first_rolls(tally: Marked, k: int | None) -> tuple[int, int]:
    """Later rolls were made because of how the first ones fell, so a fixed-size test may not use them."""
    return tally.first(k if k and tally.provenance == "rolled" else tally.answered)


def net_between(cells: list[Change]) -> Net:
    """Of two detectors, with the cells as the sample."""
    blocks = scans.blocks([_scanned(change, change.table) for change in cells])
    return net([[after / m - before / n for (before, n, after, m), _, _ in block] for block in blocks])


def blocks_of(changes: list[Change], tables: list[Table]) -> list[list[Table]]:
    """The tables of cells that share a scene or their rolls, together."""
    if not any(change.scene for change in changes) and not _share_scans(changes):
        return [[table] for table in tables]
    scanned = list(map(_scanned, changes, tables))
    for change, (_, before, _) in zip(changes, scanned, strict=True):
        if change.scene:
            before[f"scene {change.scene}"] = 0, 0
    return [[table for table, _, _ in block] for block in scans.blocks(scanned)]


def counts_of(changes: list[Change]) -> str:
    return some([f"{change.pair.cell_id} {change.told}" for change in changes])


def _p_value(changes: list[Change], tables: list[Table]) -> float:
    if not _share_scans(changes):
        return p_value(tables)
    alone, together = [], []
    for block in scans.blocks(list(map(_scanned, changes, tables))):
        if len(block) == 1:
            alone.append(block[0][0])
        else:
            together.append(([table for table, _, _ in block], scans.null(block)))
    return p_value(alone, together)


def _share_scans(changes: list[Change]) -> bool:
    return any(change.before.scanned or change.after.scanned for change in changes)


def _scanned(change: Change, table: Table) -> scans.Scanned:
    return table, change.before.scans(table[1]), change.after.scans(table[3])


def moved(comparisons: list[Comparison]) -> list[Change]:
    """Every pair whose rate moved, or whose errors rose, worst first."""
    changes = []
    for comparison in comparisons:
        changes += [c for c in comparison.cells if c.drop or c.after.errors > c.before.errors]
    return sorted(changes, key=lambda change: -change.drop)


def describe(comparison: Comparison) -> str:
    strength = f", {comparison.p_text}" if comparison.broad else ""
    if comparison.broad and comparison.cells[0].state:
        strength += " on each side's first rolls"
    return f"{comparison.axis} regression of {comparison.detector}{strength}: {counts_of(comparison.blamed)}"
