"""How often does a margin hold, and on how many rolls? And how often does a recheck go red?

Unless a case says otherwise, 70% of cells are good 98% of the time, and the rest 70%.
"""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rategate.compare.broad import broad_fails, varies
from rategate.compare.margin import LOOKS, Margin, margin_of
from rategate.compare.permutation import p_value
from rategate.compare.results import Table
from rategate.gate.terms import MIN_K, Axis
from rategate.measure.recheck import RECHECK_ALPHA

TRIALS = 2000
MARGIN = 0.1
SIZES = 8, 17, 50, 200

Rates = NDArray[np.float64]
Chance = np.random.Generator


def mixed(cells: int) -> Rates:
    return np.where(np.arange(cells) < round(0.7 * cells), 0.98, 0.7)


class Case(NamedTuple):
    fall: float = 0
    rates: Callable[[int], Rates] = mixed
    scene: int = 1  # so many cells share each roll, and move wholly as one
    axes: int = 1
    allowed: float = MARGIN


CASES = {
    "none": Case(),
    "all fall by 0.05": Case(0.05),
    "all fall by 0.1": Case(0.1),
    "cells at 55%: none": Case(0, lambda cells: np.full(cells, 0.55)),
    "cells at 55%: all fall by 0.1": Case(0.1, lambda cells: np.full(cells, 0.55)),
    "cells at 100%: all fall by 0.1": Case(0.1, np.ones),
    "scenes of 4 cells: none": Case(scene=4),
    "scenes of 4 cells at 55%: all fall by 0.1": Case(0.1, lambda cells: np.full(cells, 0.55), 4),
    "one scene at 57%, margin 0.15: all fall by 0.15": Case(0.15, lambda cells: np.full(cells, 0.575), 200, 1, 0.15),
    "both axes: none": Case(axes=2),
    "both axes: all fall by 0.1": Case(0.1, axes=2),
}


def margin() -> None:
    chance = np.random.default_rng(0)
    header("true change", [f"{cells} cells" for cells in SIZES])
    for name, case in CASES.items():
        figures = []
        for cells in SIZES:
            trials = [[_margin(case, cells, case.allowed, chance) for _ in range(case.axes)] for _ in range(TRIALS)]
            green = fmean(all(one.state == "held" for one in trial) for trial in trials)
            figures.append(f"{100 * green:.1f} ({fmean(trial[0].rolls for trial in trials):.0f})")
        print(f"| {name} |", " | ".join(figures), "|", flush=True)
    print()
    header("cells", [f"margin {allowed}" for allowed in (0.05, 0.1, 0.2)])
    for cells in SIZES:
        print(
            f"| {cells} |",
            " | ".join(calls_of(cells, allowed, chance) for allowed in (0.05, 0.1, 0.2)),
            "|",
            flush=True,
        )


def recheck() -> None:
    chance = np.random.default_rng(0)
    changes: dict[str, Callable[[Rates], Rates]] = {
        "none": lambda rates: rates,
        "a fifth of the cells halve": lambda rates: np.where(np.arange(len(rates)) % 5, rates, rates / 2),
        "all fall by 0.2": lambda rates: rates - 0.2,
    }
    header("change", [f"{cells} cells" for cells in SIZES[1:]])
    for name, change in changes.items():
        shares = [fmean(_is_red(mixed(cells), change, chance) for _ in range(TRIALS)) for cells in SIZES[1:]]
        print(f"| {name} |", " | ".join(f"{100 * share:.1f}" for share in shares), "|", flush=True)


def header(corner: str, titles: list[str]) -> None:
    print(f"| {corner} |", " | ".join(titles), "|\n" + "| --- " * (len(titles) + 1) + "|")


def _margin(case: Case, cells: int, allowed: float, chance: Chance) -> Margin:
    rates, scenes = case.rates(cells)[:, None], np.arange(cells) // case.scene
    luck = chance.random((2, scenes[-1] + 1, LOOKS[-1] * MIN_K))[:, scenes]
    before, after = (luck[0] < rates).cumsum(axis=1), (luck[1] < rates - case.fall).cumsum(axis=1)

    def first(n: int) -> list[list[Table]]:
        tables = [
            (old, n, new, n) for old, new in zip(before[:, n - 1].tolist(), after[:, n - 1].tolist(), strict=True)
        ]
        return [tables[start : start + case.scene] for start in range(0, cells, case.scene)]

    return margin_of(first, lambda n: True, MIN_K, allowed)


def calls_of(cells: int, allowed: float, chance: Chance, scene: int = 1) -> str:
    """For a harmless edit on both axes, where the base has k rolls a pair; and how often it passes."""
    trials = [[_margin(Case(scene=scene), cells, allowed, chance) for _ in Axis] for _ in range(TRIALS // 2)]
    calls = fmean(sum(cells / scene * (2 * one.rolls - MIN_K) for one in trial) for trial in trials)
    green = fmean(all(one.state == "held" for one in trial) for trial in trials)
    return f"{round(calls, -1):,.0f} ({100 * green:.0f}%)"


def _is_red(rates: Rates, change: Callable[[Rates], Rates], chance: Chance) -> bool:
    """The change falls on one of two axes."""
    p_values, varied = [], 0
    for after in (change(rates), rates):
        goods = zip(chance.binomial(MIN_K, rates).tolist(), chance.binomial(MIN_K, after).tolist(), strict=True)
        tables = [(old, MIN_K, new, MIN_K) for old, new in goods]
        p_values.append(p_value(tables))
        varied += any(map(varies, tables))
    return broad_fails(min(p_values), varied, RECHECK_ALPHA, share=1)
