"""Settling: test one cell on all of its rolls, as often as one likes, and say which side to roll next.

E is a likelihood ratio against the best fit with no change, so with no change it rarely grows large,
however often it is looked at. A fifth of alpha goes to the cells, and the rest to the broad test.
"""

from functools import lru_cache
from math import exp, log
from typing import Literal

from rategate.stats.regression import TOLERANCE, Table

State = Literal["regressed", "open", "clear"]

DROPS = ((0.95, 0.05), (0.95, 0.5), (0.5, 0.05))  # the rates before and after that a real drop might have
ENOUGH = 40  # rolls a side
BROAD_SHARE = 0.8
LARGEST_LOG = 700  # that a float can hold


@lru_cache(maxsize=4096)
def evidence(cell: Table) -> float:
    """E: the mean likelihood of the three drops, over that of one common rate."""
    good_before, k_before, good_after, k_after = cell
    common = (good_before + good_after) / (k_before + k_after)
    no_change = _log_likelihood(cell, common, common)
    logs = [_log_likelihood(cell, before, after) - no_change for before, after in DROPS]
    return sum(exp(min(value, LARGEST_LOG)) for value in logs) / len(logs)


def state(cell: Table, compared: int, alpha: float, rollable: bool = True) -> State:
    """`compared` counts the pairs of the whole domain that take this test."""
    good_before, k_before, good_after, k_after = cell
    drop = good_before * k_after - good_after * k_before  # in units of 1 / (k_before * k_after)
    if drop > 0 and evidence(cell) >= 10 * compared / alpha:
        return "regressed"
    if rollable and 3 * drop > k_before * k_after and min(k_before, k_after) < ENOUGH:
        return "open"
    return "clear"


def next_sides(cell: Table) -> tuple[bool, bool]:
    """Whether to roll before, and after: the side with fewer usable rolls, or both."""
    _, k_before, _, k_after = cell
    return k_before <= k_after, k_after <= k_before


def varies(cell: Table) -> bool:
    good_before, k_before, good_after, k_after = cell
    return 0 < good_before + good_after < k_before + k_after


def broad_fails(p: float, groups: int, alpha: float, share: float = BROAD_SHARE) -> bool:
    """`groups` counts the domain's detectors and axes that have a cell whose rolls vary."""
    return max(1, groups) * p <= share * alpha + TOLERANCE


def _log_likelihood(cell: Table, before: float, after: float) -> float:
    good_before, k_before, good_after, k_after = cell
    return _log_chance(good_before, k_before, before) + _log_chance(good_after, k_after, after)


def _log_chance(good: int, k: int, rate: float) -> float:
    return sum(times * log(chance) for times, chance in ((good, rate), (k - good, 1 - rate)) if times)
