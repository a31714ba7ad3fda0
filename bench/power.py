"""How often does `diff` go red when nothing changed, and how often when something did? With and without settling.

70% of cells are good 98% of the time, and the rest 70%. A change falls on one axis of one detector.
"""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rategate.compare.broad import broad_fails, varies
from rategate.compare.cell import cell_state, next_sides
from rategate.compare.permutation import p_value
from rategate.compare.results import TOLERANCE, Table
from rategate.gate.terms import DEFAULT_ALPHA, MIN_K

TRIALS = 1000
SEED = 0
DOMAINS = ((17, 1), (200, 1), (2000, 1), (17, 10))  # cells and detectors

Rates = NDArray[np.float64]


def _with(rates: Rates, cells: slice, factor: float) -> Rates:
    changed = rates.copy()
    changed[cells] *= factor
    return changed


CHANGES: dict[str, Callable[[Rates], Rates]] = {
    "none": lambda rates: rates,
    "one cell collapses": lambda rates: _with(rates, slice(1), 0),
    "one cell falls to 0.5": lambda rates: _with(rates, slice(1), 0.5 / 0.98),
    "a fifth of the cells halve": lambda rates: _with(rates, slice(None, None, 5), 0.5),
    "all fall by 0.1": lambda rates: rates - 0.1,
}


class Trial(NamedTuple):
    red: bool  # without settling
    red_settled: bool
    named: bool  # the first cell
    more_rolls: float  # as a share of the rolls that the edit needed anyway


def power() -> None:
    chance = np.random.default_rng(SEED)
    titles = [f"{cells:,} cells" + f", {detectors} detectors" * (detectors > 1) for cells, detectors in DOMAINS]
    print("| change |", " | ".join(titles), "|\n" + "| --- " * (len(titles) + 1) + "|")
    results = {}
    for name, change in CHANGES.items():
        results[name] = [[_trial(change, *size, chance) for _ in range(TRIALS)] for size in DOMAINS]
        shares = [
            f"{_percent([t.red for t in one])} → {_percent([t.red_settled for t in one])}" for one in results[name]
        ]
        print(f"| {name} |", " | ".join(shares), "|", flush=True)
    named = [_percent([trial.named for trial in one]) for one in results["one cell collapses"]]
    print("| the collapsed cell is named |", " | ".join(named), "|")
    more = [_percent([trial.more_rolls for trial in one]) for one in results["none"]]
    print("| more rolls, with no change |", " | ".join(more), "|")


def _trial(change: Callable[[Rates], Rates], cells: int, detectors: int, chance: np.random.Generator) -> Trial:
    rates = np.where(np.arange(cells) < round(0.7 * cells), 0.98, 0.7)
    groups = [change(rates), *[rates] * (2 * detectors - 1)]
    compared = cells * len(groups)
    p_values, regressed = [], []
    varied = more_rolls = 0
    for number, after in enumerate(groups):
        goods = zip(chance.binomial(MIN_K, rates).tolist(), chance.binomial(MIN_K, after).tolist(), strict=True)
        tables = [(good_before, MIN_K, good_after, MIN_K) for good_before, good_after in goods]
        p_values.append(p_value(tables))
        varied += any(map(varies, tables))
        for cell, table in enumerate(tables):
            if table[0] > table[2]:
                settled = _settle(table, rates[cell], after[cell], compared, chance)
                more_rolls += settled[1] + settled[3] - 2 * MIN_K
                if cell_state(settled, compared, DEFAULT_ALPHA) == "regressed":
                    regressed.append((number, cell))
    broad = broad_fails(min(p_values), varied, DEFAULT_ALPHA)
    red = min(p_values) <= DEFAULT_ALPHA + TOLERANCE
    return Trial(red, broad or bool(regressed), (0, 0) in regressed, more_rolls / (compared * MIN_K))


def _settle(table: Table, before: float, after: float, compared: int, chance: np.random.Generator) -> Table:
    while cell_state(table, compared, DEFAULT_ALPHA) == "open":
        good_before, k_before, good_after, k_after = table
        old, new = next_sides(table)
        good_before += bool(old and chance.random() < before)
        good_after += bool(new and chance.random() < after)
        table = good_before, k_before + old, good_after, k_after + new
    return table


def _percent(values: list[bool] | list[float]) -> str:
    return f"{100 * fmean(values):.1f}"
