"""The null of the regression test for cells whose rolls were made together.

A scan of a whole repository is one roll of many cells, which so rise and fall as one. Cells that share
scans are a block, and the null deals whole scans to the two sides.
"""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from rategate.stats.regression import STEPS, Null, Table

Scans = dict[str, tuple[int, int]]  # one side of one cell: the good and usable rolls of each scan
Scanned = tuple[Table, Scans, Scans]

EVERY_SPLIT_UP_TO = 13_000  # eight scans a side
SAMPLED_SPLITS = 4000
AT_ONCE = 10**6  # numbers in one step


def blocks(cells: Sequence[Scanned]) -> list[list[Scanned]]:
    """Cells that a chain of shared scans links. A cell alone is a block of one."""
    leaders = list(range(len(cells)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first_in: dict[tuple[int, str], int] = {}
    for index, (_, *sides) in enumerate(cells):
        for side, scans in enumerate(sides):
            for name in scans:
                leaders[leader(index)] = leader(first_in.setdefault((side, name), index))
    found: dict[int, list[Scanned]] = {}
    for index, cell in enumerate(cells):
        found.setdefault(leader(index), []).append(cell)
    return list(found.values())


def null(block: list[Scanned]) -> Null:
    """The chance of each value of the block's statistic, over the ways to split its scans."""
    chance = random.Random(0)
    before = _matrix([_all_scans(scans, *table[:2], chance) for table, scans, _ in block])
    after = _matrix([_all_scans(scans, *table[2:], chance) for table, _, scans in block])
    good, usable = np.concatenate([before, after], axis=1)
    splits = _splits(len(good), before.shape[1], chance)
    values: Counter[int] = Counter()
    step = max(1, AT_ONCE // max(len(block), len(good)))
    for start in range(0, len(splits), step):
        chosen = np.zeros((len(splits[start : start + step]), len(good)))
        np.put_along_axis(chosen, np.array(splits[start : start + step]), 1, axis=1)
        values.update(_statistic(chosen @ good, chosen @ usable, good.sum(axis=0), usable.sum(axis=0)).tolist())
    return {value: times / len(splits) for value, times in values.items()}


def _all_scans(scans: Scans, good: int, k: int, chance: random.Random) -> dict[str | int, tuple[int, int]]:
    """Rolls that name no scan are dealt at random into numbered ones, so that both sides have scans to trade."""
    good -= sum(counts[0] for counts in scans.values())
    k -= sum(counts[1] for counts in scans.values())
    marks = chance.sample([1] * good + [0] * (k - good), k)
    return dict([*scans.items(), *((number, (mark, 1)) for number, mark in enumerate(marks))])


def _matrix(cells: list[dict[str | int, tuple[int, int]]]) -> NDArray[np.float64]:
    """Indexed by good or usable, then scan, then cell."""
    names = sorted({name for scans in cells for name in scans}, key=repr)
    return np.array([[scans.get(name, (0, 0)) for name in names] for scans in cells], dtype=float).transpose(2, 1, 0)


def _splits(scans: int, before: int, chance: random.Random) -> list[Sequence[int]]:
    """Which scans fall before. A sample holds the real split too, so that p is never 0."""
    if comb(scans, before) <= EVERY_SPLIT_UP_TO:
        return list(combinations(range(scans), before))
    return [range(before), *(chance.sample(range(scans), before) for _ in range(SAMPLED_SPLITS - 1))]


def _statistic(
    good_before: NDArray[np.float64], k_before: NDArray[np.float64], good: NDArray[np.float64], k: NDArray[np.float64]
) -> NDArray[np.int64]:
    """The test's statistic for each split. A cell that a split leaves with an empty side adds nothing."""
    drop = (good_before * (k - k_before) - (good - good_before) * k_before).clip(0)
    scale = (k_before * (k - k_before)).clip(1) ** 2
    terms: NDArray[np.int64] = ((2 * STEPS * drop**2 + scale) // (2 * scale)).astype(np.int64).sum(axis=1)
    return terms
