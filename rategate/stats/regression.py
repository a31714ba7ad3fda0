"""The regression test: could a drop this large come from chance alone?

The statistic is the sum over cells of max(0, rate before - rate after) squared, so that a gain in one
cell does not cancel a loss in another. Under the null, each cell's good rolls fall between its two
sides at random. The p-value is exact: the convolution of the cells' hypergeometric distributions.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from math import gcd, lgamma
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

STEPS = 900  # a cell's term is rounded to 1/900, which is exact for k = 3, 5 and 10
TOLERANCE = 1e-12  # so that p = 1/20 fails at alpha = 0.05
NEGLIGIBLE = 1e-16  # mass this small is cut from the tails; p stays good to about 1e-12


Table = tuple[int, int, int, int]  # one cell: good and k before, then good and k after
Null = dict[int, float]  # the chance of each value of a statistic


class _Distribution(NamedTuple):
    start: int
    mass: NDArray[np.float64]  # of start, start + 1, ...


def p_value(cells: Iterable[Table], blocks: Sequence[tuple[list[Table], Null]] = ()) -> float:
    """The chance, under the null, of a statistic at least as large. A block of cells brings its own null."""
    observed = sum(_term(*cell) for tables, _ in blocks for cell in tables)
    margins: Counter[tuple[int, int, int]] = Counter()
    for (good_before, k_before, good_after, k_after), times in Counter(cells).items():
        observed += _term(good_before, k_before, good_after, k_after) * times
        margins[good_before + good_after, k_before, k_after] += times
    if observed == 0:
        return 1.0
    nulls = [(_null(*margin), margins[margin]) for margin in sorted(margins)]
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
    """The chance of each term, over the ways to deal `good` good rolls to the two sides."""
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
    """The sum of `times` like cells, by squaring."""
    if times == 1:
        return one
    half = _repeat(one, times // 2)
    return _add(_add(half, half), one) if times % 2 else _add(half, half)


def _sum(parts: list[_Distribution]) -> _Distribution:
    """Add the shortest two until one is left."""
    heap = sorted((len(part.mass), index, part) for index, part in enumerate(parts))
    while len(heap) > 1:
        (_, index, a), (_, _, b) = heapq.heappop(heap), heapq.heappop(heap)
        both = _add(a, b)
        heapq.heappush(heap, (len(both.mass), index, both))
    return heap[0][2]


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
