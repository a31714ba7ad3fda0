"""The p-value of the broad test: could a drop this large come from chance alone?

The statistic is the sum over cells of max(0, rate before - rate after) squared, so that a gain in one cell does not
cancel a loss in another. Under the null, each cell's good rolls fall between its two sides at random. The p-value is
exact: the convolution of the cells' hypergeometric distributions.

A scan of a whole repository is one roll of many cells, which so rise and fall as one. Cells that share scans are a
block, and the null deals whole scans to the two sides.
"""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from math import comb, gcd, lgamma
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rategate.compare.results import Table

STEPS = 900  # a cell's term is rounded to 1/900, which is exact for k = 3, 5 and 10
NEGLIGIBLE = 1e-16  # mass this small is cut from the tails; p stays good to about 1e-12
Null = dict[int, float]  # the chance of each value of a statistic
Scans = dict[str, tuple[int, int]]  # one side of one cell: the good and usable rolls of each scan
Scanned = tuple[Table, Scans, Scans]
EVERY_SPLIT_UP_TO = 13_000  # eight scans a side
SAMPLED_SPLITS = 4000
AT_ONCE = 10**6  # numbers in one step


class _Distribution(NamedTuple):
    start: int
    mass: NDArray[np.float64]  # of start, start + 1, ...


def p_value_of_scanned(cells: Sequence[Scanned]) -> float:
    """Return the p-value of cells of which some may share their scans."""
    alone, together = [], []
    for block in linked_blocks(cells):
        tables = [table for table, _, _ in block]
        if len(block) == 1:
            alone += tables
        else:
            together.append((tables, block_null(block)))
    return p_value(alone, together)


def p_value(cells: Iterable[Table], blocks: Sequence[tuple[list[Table], Null]] = ()) -> float:
    """Return the chance, under the null, of a statistic at least as large. A block of cells brings its own null."""
    observed = sum(_term(*cell) for tables, _ in blocks for cell in tables)
    totals: Counter[tuple[int, int, int]] = Counter()
    for good_before, k_before, good_after, k_after in cells:
        observed += _term(good_before, k_before, good_after, k_after)
        totals[good_before + good_after, k_before, k_after] += 1
    if observed == 0:
        return 1.0
    nulls = [(_null(*key), totals[key]) for key in sorted(totals)]
    nulls += [(null, 1) for _, null in blocks]
    unit = gcd(*(term for null, _ in nulls for term in null))
    total = _sum([_repeat(_dense(null, unit), times) for null, times in nulls])
    tail = total.mass[max(0, observed // unit - total.start) :]
    return min(1.0, float(tail.sum()))


def _term(good_before: int, k_before: int, good_after: int, k_after: int) -> int:
    drop = max(0, good_before * k_after - good_after * k_before)
    scale = (k_before * k_after) ** 2
    return (2 * STEPS * drop**2 + scale) // (2 * scale)


def _null(good: int, k_before: int, k_after: int) -> Null:
    """Return the chance of each term, over the ways to deal `good` good rolls to the two sides."""
    deals = range(max(0, good - k_after), min(good, k_before) + 1)
    logs = np.array([_log_choose(k_before, n) + _log_choose(k_after, good - n) for n in deals])
    weights = np.exp(logs - logs.max())
    null: Null = {}
    for n, chance in zip(deals, weights / weights.sum(), strict=True):
        term = _term(n, k_before, good - n, k_after)
        null[term] = null.get(term, 0.0) + chance
    return null


def _log_choose(n: int, r: int) -> float:
    return lgamma(n + 1) - lgamma(r + 1) - lgamma(n - r + 1)


def _dense(null: Null, unit: int) -> _Distribution:
    return _Distribution(0, np.bincount([term // unit for term in null], list(null.values())).astype(float))


def _repeat(one: _Distribution, times: int) -> _Distribution:
    """Return the distribution of the sum of `times` like cells, by squaring."""
    if times == 1:
        return one
    half = _repeat(one, times // 2)
    return _add(_add(half, half), one) if times % 2 else _add(half, half)


def _sum(parts: list[_Distribution]) -> _Distribution:
    if len(parts) == 1:
        return parts[0]
    return _add(_sum(parts[::2]), _sum(parts[1::2]))


def _add(a: _Distribution, b: _Distribution) -> _Distribution:
    size = len(a.mass) + len(b.mass) - 1
    if len(a.mass) * len(b.mass) <= 10**6:
        mass = np.convolve(a.mass, b.mass)
    else:
        padded = 1 << size.bit_length()
        mass = np.fft.irfft(np.fft.rfft(a.mass, padded) * np.fft.rfft(b.mass, padded), padded)[:size]
    # The FFT's noise has both signs and cancels in a running sum, so clip it only after the cut.
    low = int(np.argmax(np.cumsum(mass) > NEGLIGIBLE))
    high = size - int(np.argmax(np.cumsum(mass[::-1]) > NEGLIGIBLE))
    return _Distribution(a.start + b.start + low, mass[low:high].clip(0).astype(float))


def linked_blocks(cells: Sequence[Scanned]) -> list[list[Scanned]]:
    """Group the cells that a chain of shared scans links. A cell that shares none is a block of one."""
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


def block_null(block: list[Scanned]) -> Null:
    """Return the chance of each value of the block's statistic, over the ways to split its scans."""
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
    """Deal the rolls that name no scan into numbered scans at random, so that both sides have scans to trade."""
    good -= sum(counts[0] for counts in scans.values())
    k -= sum(counts[1] for counts in scans.values())
    marks = chance.sample([1] * good + [0] * (k - good), k)
    return dict([*scans.items(), *((number, (mark, 1)) for number, mark in enumerate(marks))])


def _matrix(cells: list[dict[str | int, tuple[int, int]]]) -> NDArray[np.float64]:
    """Return the counts as an array, indexed by good or usable, then by scan, then by cell."""
    names = sorted({name for scans in cells for name in scans}, key=repr)
    return np.array([[scans.get(name, (0, 0)) for name in names] for scans in cells], dtype=float).transpose(2, 1, 0)


def _splits(scans: int, before: int, chance: random.Random) -> list[Sequence[int]]:
    """List the ways to choose the scans of the old side. A sample holds the real split too, so p is never 0."""
    if comb(scans, before) <= EVERY_SPLIT_UP_TO:
        return list(combinations(range(scans), before))
    return [range(before), *(chance.sample(range(scans), before) for _ in range(SAMPLED_SPLITS - 1))]


def _statistic(
    good_before: NDArray[np.float64], k_before: NDArray[np.float64], good: NDArray[np.float64], k: NDArray[np.float64]
) -> NDArray[np.int64]:
    """Return the statistic of each split. A cell that a split leaves with an empty side adds nothing."""
    drop = (good_before * (k - k_before) - (good - good_before) * k_before).clip(0)
    scale = (k_before * (k - k_before)).clip(1) ** 2
    terms: NDArray[np.int64] = ((2 * STEPS * drop**2 + scale) // (2 * scale)).astype(np.int64).sum(axis=1)
    return terms
