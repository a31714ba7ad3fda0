"""Which of two detectors is better on the whole: the mean change over cells, with a 95% interval."""

from math import sqrt
from typing import NamedTuple

from rategate.stats.rates import Z95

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


def _t95(freedom: int) -> float:
    """The Cornish-Fisher series, good to 0.001."""
    z = Z95
    terms = [z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384]
    terms.append((79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160)
    return T95.get(freedom) or sum(term / freedom**power for power, term in enumerate(terms))
