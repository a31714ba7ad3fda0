"""Did noise rise by more than chance? A permutation test over artifacts, by its normal approximation."""

from collections.abc import Sequence
from math import fsum, sqrt

from rategate.stats.regression import TOLERANCE

Z = 2.58  # one-sided, at about 0.005

Sample = tuple[list[int], list[int]]  # one artifact: the noise of each roll before, and after


def means(samples: Sequence[Sample]) -> tuple[float, float]:
    """Noise a roll on each side. Every artifact weighs the same."""
    before = fsum(sum(old) / len(old) for old, _ in samples)
    after = fsum(sum(new) / len(new) for _, new in samples)
    return before / len(samples), after / len(samples)


def rose(samples: Sequence[Sample], allowed: float) -> bool:
    """By more than is allowed, and by more than chance."""
    before, after = means(samples)
    if after - before <= allowed + TOLERANCE:
        return False
    excess = variance = 0.0
    for old, new in samples:
        n, m = len(old), len(new)
        mean = sum(old + new) / (n + m)
        spread = sum((value - mean) ** 2 for value in old + new) / (n + m - 1)
        excess += sum(new) - m * mean
        variance += spread * n * m / (n + m)
    return excess >= Z * sqrt(variance) - TOLERANCE
