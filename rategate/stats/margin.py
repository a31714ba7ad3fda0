"""The margin: pass only once it is shown that the mean rate fell by less than so much.

It is looked at up to four times, each on twice the rolls of the last, and Z pays for those looks.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from rategate.stats.net import net_on_these
from rategate.stats.regression import Table

LOOKS = 1, 2, 4, 8  # times k
Z = 2.4
FEWEST_ALONE = 6  # rolls, for a single block: on three, luck alone would hold a true fall up to 7.6% of the time


class Margin(NamedTuple):
    allowed: float
    state: Literal["held", "missed", "open"]
    net: float
    low: float
    rolls: int  # a side, at the last look that was made
    wanted: int = 0  # at the next, if it is open


def margin_of(
    first: Callable[[int], list[list[Table]]], enough: Callable[[int], bool], k: int, allowed: float
) -> Margin:
    """`first(n)` gives the blocks on each side's first n rolls, and `enough(n)` says whether all have that many."""
    rolls = 0
    for n in (times * k for times in LOOKS):
        if not enough(n):
            net = net_on_these(first(rolls or n), Z)
            return Margin(allowed, "open", net.mean, net.low, rolls, n)
        blocks, rolls = first(n), n
        net = net_on_these(blocks, Z)
        if net.low > -allowed and (len(blocks) > 1 or n >= FEWEST_ALONE):
            return Margin(allowed, "held", net.mean, net.low, n)
        if net.high < -allowed:
            break
    return Margin(allowed, "missed", net.mean, net.low, rolls)
