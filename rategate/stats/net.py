"""The net: the mean change of rate over cells, with an interval."""

from functools import lru_cache
from math import sqrt
from typing import NamedTuple

from rategate.stats.rates import Z95
from rategate.stats.regression import Table

T95 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}  # Student's t, where the series below is too coarse


class Net(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        if self.low > 0:
            return "better"
        return "worse" if self.high < 0 else "no clear difference"


def net(blocks: list[list[float]]) -> Net:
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
