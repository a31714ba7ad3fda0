"""Rates and their intervals."""

from fractions import Fraction
from math import fsum, sqrt

Z95 = 1.959963984540054


def wilson(rate: float, n: int) -> tuple[float, float]:
    """The 95% Wilson score interval for a share observed in `n` trials."""
    centre = rate + Z95**2 / (2 * n)
    spread = Z95 * sqrt(rate * (1 - rate) / n + Z95**2 / (4 * n**2))
    scale = 1 + Z95**2 / n
    low = 0.0 if rate == 0 else (centre - spread) / scale
    high = 1.0 if rate == 1 else (centre + spread) / scale
    return low, high


def mean_rate(rates: list[float]) -> tuple[float, tuple[float, float]]:
    """The mean of cell rates, with Wilson on n = cells: the rolls of one cell are not independent."""
    mean = fsum(rates) / len(rates)
    return mean, wilson(mean, len(rates))


def share(value: str | float | Fraction) -> Fraction:
    """Read `0.8` or `4/5` exactly. A float stands for the simple fraction next to it."""
    complaint = f"{value} is not a share from 0 to 1, such as 0.8 or 4/5"
    try:
        exact = Fraction(value)
    except (ValueError, ArithmeticError):
        raise ValueError(complaint) from None
    if isinstance(value, float):
        exact = exact.limit_denominator(10**9)
    if not 0 <= exact <= 1:
        raise ValueError(complaint)
    return exact
