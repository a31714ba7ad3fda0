"""Test the changes of each detector and axis."""

from collections import defaultdict

from rategate.diff.changes import Change, Comparison
from rategate.stats.regression import Table, p_value
from rategate.terms import Axis
from rategate.wording import some

TOLERANCE = 1e-12  # so that p = 1/20 fails at alpha = 0.05


def compare(changes: list[Change], alpha: float) -> list[Comparison]:
    groups: dict[tuple[str, Axis], list[Change]] = defaultdict(list)
    for change in changes:
        groups[change.pair.detector, change.pair.axis].append(change)
    comparisons = []
    for (detector, axis), cells in groups.items():
        p = p_value(_table(change) for change in cells if not change.left_out)
        cells.sort(key=lambda change: (-change.drop, change.pair.cell_id))
        fell = [change for change in cells if change.drop > 0]
        rose = [change for change in cells if change.drop < 0]
        comparisons.append(Comparison(detector, axis, cells, fell, rose, p, p <= alpha + TOLERANCE))
    return sorted(comparisons, key=lambda comparison: (comparison.detector, comparison.axis is Axis.PRECISION))


def moved(comparisons: list[Comparison]) -> list[Change]:
    """Every pair whose rate moved, or whose errors rose, worst first."""
    changes = []
    for comparison in comparisons:
        changes += [c for c in comparison.cells if c.drop or c.after.errors > c.before.errors]
    return sorted(changes, key=lambda change: -change.drop)


def describe(comparison: Comparison) -> str:
    cells = [f"{c.pair.cell_id} {c.before.counts} -> {c.after.counts}" for c in comparison.blamed]
    return f"{comparison.axis} regression of {comparison.detector}, {comparison.p_text}: {some(cells)}"


def _table(change: Change) -> Table:
    return change.before.catches, change.before.k, change.after.catches, change.after.k
