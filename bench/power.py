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
Place = tuple[int, int]  # a detector and axis, and a cell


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
    for cells in 8, 17, 50:
        trials = [_trial(lambda rates: rates / 2, cells, 1, chance) for _ in range(TRIALS)]
        calls, red = 1 + fmean(trial.more_rolls for trial in trials), _percent([t.red_settled for t in trials])
        print(f"half the recall, {cells} cells: red {red}%, in {calls:.2f} times the calls of a plain measurement")


def _trial(change: Callable[[Rates], Rates], cells: int, detectors: int, chance: np.random.Generator) -> Trial:
    rates = np.where(np.arange(cells) < round(0.7 * cells), 0.98, 0.7)
    groups = [change(rates), *[rates] * (2 * detectors - 1)]
    tables: dict[Place, Table] = {}
    true_rates: dict[Place, tuple[float, float]] = {}
    p_values, varied = [], 0
    for number, after in enumerate(groups):
        goods = zip(chance.binomial(MIN_K, rates).tolist(), chance.binomial(MIN_K, after).tolist(), strict=True)
        own = [(good_before, MIN_K, good_after, MIN_K) for good_before, good_after in goods]
        p_values.append(p_value(own))
        varied += any(map(varies, own))
        for cell, table in enumerate(own):
            if table[0] > table[2]:
                tables[number, cell], true_rates[number, cell] = table, (rates[cell], after[cell])
    red, compared = min(p_values) <= DEFAULT_ALPHA + TOLERANCE, cells * len(groups)
    if broad_fails(min(p_values), varied, DEFAULT_ALPHA):  # which names each cell that fell, and ends the rolling
        return Trial(red, True, broad_fails(p_values[0], varied, DEFAULT_ALPHA) and (0, 0) in tables, 0)
    regressed = _settle(tables, true_rates, compared, chance)
    more_rolls = sum(table[1] + table[3] - 2 * MIN_K for table in tables.values())
    return Trial(red, bool(regressed), (0, 0) in regressed, more_rolls / (compared * MIN_K))


def _settle(
    tables: dict[Place, Table], rates: dict[Place, tuple[float, float]], compared: int, chance: np.random.Generator
) -> list[Place]:
    """Roll all open pairs side by side, until none is open or some have regressed. Return those."""
    waiting = list(tables)
    while waiting:
        states = {place: cell_state(tables[place], compared, DEFAULT_ALPHA) for place in waiting}
        if regressed := [place for place in waiting if states[place] == "regressed"]:
            return regressed
        waiting = [place for place in waiting if states[place] == "open"]
        for place in waiting:
            good_before, k_before, good_after, k_after = tables[place]
            old, new = next_sides(tables[place])
            good_before += bool(old and chance.random() < rates[place][0])
            good_after += bool(new and chance.random() < rates[place][1])
            tables[place] = good_before, k_before + old, good_after, k_after + new
    return []


def _percent(values: list[bool] | list[float]) -> str:
    return f"{100 * fmean(values):.1f}"
