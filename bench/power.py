"""How often does the regression test fail when nothing changed, and how often when something did?"""

import random

from rategate.stats.regression import p_value
from rategate.terms import DEFAULT_ALPHA

TRIALS = 1000


def power() -> None:
    """Each cell is good 98% of the time; a flaky one 70%. The first cell is never flaky."""
    print("| cells | flaky | k | false alarms | one cell to 0 | a fifth of cells halved |")
    print("| --- " * 6 + "|")
    for cells in (17, 200):
        for flaky in (0.0, 0.3):
            before = [0.7 if n >= cells * (1 - flaky) else 0.98 for n in range(cells)]
            halved = [rate / 2 if n % 5 == 0 else rate for n, rate in enumerate(before)]
            for k in (3, 5, 10):
                alarms = [f"{_alarms(before, after, k):.1%}" for after in (before, [0.0, *before[1:]], halved)]
                print(f"| {cells} | {flaky:.0%} | {k} | {' | '.join(alarms)} |", flush=True)


def _alarms(before: list[float], after: list[float], k: int) -> float:
    chance = random.Random(0)

    def good(rate: float) -> int:
        return sum(chance.random() < rate for _ in range(k))

    trials = ([(good(a), k, good(b), k) for a, b in zip(before, after, strict=True)] for _ in range(TRIALS))
    return sum(p_value(cells) <= DEFAULT_ALPHA + 1e-12 for cells in trials) / TRIALS
