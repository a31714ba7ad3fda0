"""Test the changes of each detector and axis."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from rategate.diff.changes import Change, Comparison
from rategate.stats import scans, settling
from rategate.stats.net import Net, net, net_on_these
from rategate.stats.rates import Z95
from rategate.stats.regression import TOLERANCE, Table, p_value
from rategate.terms import Axis
from rategate.wording import some


def compare(changes: list[Change], alpha: float, settling_k: Mapping[str, int] | None = None) -> list[Comparison]:
    """`settling_k` has each detector that settles, with how many of a side's first rolls its broad test takes."""
    settling_k = settling_k or {}
    groups: dict[tuple[str, Axis], list[Change]] = defaultdict(list)
    for change in changes:
        groups[change.pair.detector, change.pair.axis].append(change)
    comparisons = []
    varied = 0
    for (detector, axis), cells in groups.items():
        tested = [change for change in cells if not change.left_out]
        tables = [_first_rolls(change, settling_k.get(detector)) for change in tested]
        varied += detector in settling_k and any(map(settling.varies, tables))
        p = _p_value(tested, tables)
        cells.sort(key=lambda change: (-change.drop, change.pair.cell_id))
        fell = [change for change in cells if change.drop > 0]
        rose = [change for change in cells if change.drop < 0]
        overall = net_on_these(blocks_of(tested, [change.table for change in tested]), Z95) if tested else None
        comparisons.append(Comparison(detector, axis, cells, fell, rose, p, p <= alpha + TOLERANCE, overall))
    for index, comparison in enumerate(comparisons):
        if comparison.detector in settling_k:
            comparisons[index] = replace(comparison, broad=settling.broad_fails(comparison.p_value, varied, alpha))
    return sorted(comparisons, key=lambda comparison: (comparison.detector, comparison.axis is Axis.PRECISION))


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


def _first_rolls(change: Change, k: int | None) -> Table:
    """Later rolls were made because of how the first ones fell, so a fixed-size test may not use them."""
    if k is None:
        return change.table
    return change.before.first(k) + change.after.first(k)
