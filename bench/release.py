"""One prompt edit that is measured on a newer release of the agent's program than the base was.

The cells are those of `power`, on both axes, and a fall is on recall. The code of `diff` gives the verdict.
"""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bench.margin import Chance, Rates, header, mixed
from bench.power import CHANGES
from bench.sharing import OUTCOMES, ROLL
from rategate.compare.broad import compare
from rategate.compare.cell import cell_state, next_sides, state_of
from rategate.compare.release import release_is_to_blame
from rategate.compare.results import Change
from rategate.gate.tally import Tally
from rategate.gate.terms import DEFAULT_ALPHA, MIN_K, Axis, Pair

TRIALS = 1000
SIZES = 17, 50
DETECTOR = "reviewer"


class Case(NamedTuple):
    release: Callable[[Rates], Rates] = CHANGES["none"]
    edit: Callable[[Rates], Rates] = CHANGES["none"]
    rates: Callable[[int], Rates] = mixed
    version: str = "new"


CASES = {
    "none, on the base's release": Case(version="old"),
    "none": Case(),
    "none, with all cells at 30%": Case(rates=lambda cells: np.full(cells, 0.3)),
    "the release breaks one cell": Case(release=CHANGES["one cell collapses"]),
    "the release halves a fifth of the cells": Case(release=CHANGES["a fifth of the cells halve"]),
    "the edit breaks one cell": Case(edit=CHANGES["one cell collapses"]),
}


class Trial(NamedTuple):
    red: bool
    blames_release: bool
    calls: int


def release() -> None:
    header("true change", [f"{cells} cells: {what}" for cells in SIZES for what in ("red", "release blamed", "calls")])
    for name, case in CASES.items():
        figures = []
        for cells in SIZES:
            chance = np.random.default_rng(cells)  # so that the first two rows have the same rolls
            red, blamed, calls = map(fmean, zip(*(_trial(case, cells, chance) for _ in range(TRIALS)), strict=True))
            figures += [f"{100 * red:.1f}", f"{100 * blamed:.1f}", f"{calls:.0f}"]
        print(f"| {name} |", " | ".join(figures), "|", flush=True)


def _trial(case: Case, cells: int, chance: Chance) -> Trial:
    base, changes = case.rates(cells), []
    control = case.release(base)
    for axis, rates in (Axis.RECALL, (base, control, case.edit(control))), (Axis.PRECISION, (base, base, base)):
        for cell, three in enumerate(zip(*rates, strict=True)):
            pair = Pair(DETECTOR, f"cell-{cell}", axis)
            changes.append(_settled(pair, three, case.version, cells * len(Axis), chance))
    regressed = [one for one in compare(changes, DEFAULT_ALPHA, {DETECTOR: MIN_K}, [DETECTOR]) if one.regressed]
    calls = sum(change.by_release[3] for change in changes)
    blamed = case.version == "new" and any(release_is_to_blame(one.blamed) for one in regressed)
    return Trial(bool(regressed), blamed, calls)


def _settled(pair: Pair, rates: tuple[float, ...], version: str, compared: int, chance: Chance) -> Change:
    """Roll both prompts on the new release while the pair is open, as `roll --base` does."""
    base, control, today = rates
    before, after, controls = Tally("rolled", versions=("old",)), Tally("rolled", versions=(version,)), Tally("rolled")
    for _ in range(MIN_K):
        _roll(before, base, chance)
        _roll(after, today, chance)
    change = Change(pair, before, after)
    while cell_state(change.by_prompt, compared, DEFAULT_ALPHA) == "open":
        old, new = next_sides(change.by_prompt)
        if old:
            _roll(controls, control, chance)
        if new:
            _roll(after, today, chance)
        change = Change(pair, before, after, control=(controls.catches, controls.k) if controls.k else None)
    change.state = state_of(change, compared, DEFAULT_ALPHA, rollable=True)
    return change


def _roll(tally: Tally, rate: float, chance: Chance) -> None:
    tally.add(replace(ROLL, started=tally.k + 1), OUTCOMES[bool(chance.random() < rate)])
