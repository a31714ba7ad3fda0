"""Does sharing a scene blind the gate? One prompt edit on 40 cells, alone and four to a scene.

The detector is as `init --agent` writes it: k=3, settling and a noise limit. Only its answers are made up. They are
counted, settled and tested by the code that `roll --base` and `diff` run. A change falls on recall.
"""

from collections.abc import Callable
from statistics import fmean
from types import SimpleNamespace
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from bench.margin import Chance, Rates, calls_of, header, mixed
from bench.noise import noise_is_red
from bench.power import CHANGES as ON_ANY_CELLS
from rategate.compare.broad import compare
from rategate.compare.cell import cell_state
from rategate.compare.results import Change
from rategate.gate.evidence import Roll
from rategate.gate.outcome import Outcome
from rategate.gate.tally import Tally
from rategate.gate.terms import DEFAULT_ALPHA, MIN_K, Axis, Pair
from rategate.measure.plan import Job, OpenArtifact

TRIALS = 1000
CELLS, PER_SCENE = 40, 4
MARGINS = 0.05, 0.1, 0.15, 0.2
DETECTOR = "reviewer"
PLACES = np.arange(CELLS)
ROLL = Roll(id="roll", cell_id="cell", artifact="vuln", provenance="rolled", prompt_sha256="0" * 64, raised=True)
OUTCOMES = {True: Outcome("good", ""), False: Outcome("bad", "")}

CHANGES: dict[str, Callable[[Rates], Rates]] = {
    "none": ON_ANY_CELLS["none"],
    "one cell collapses": ON_ANY_CELLS["one cell collapses"],
    "one cell collapses, from 70%": lambda rates: np.where(PLACES == CELLS - 1, 0, rates),
    "a fifth of the cells halve": ON_ANY_CELLS["a fifth of the cells halve"],
    "a fifth halve, as two whole scenes": lambda rates: np.where(PLACES // PER_SCENE % 5, rates, rates / 2),
}


class Layout(NamedTuple):
    per_scene: int
    together: float = 0  # the share of calls in which a scene's cells have the same luck


LAYOUTS = {
    "alone": Layout(1),
    "shared, independent": Layout(PER_SCENE),
    "shared, half as one": Layout(PER_SCENE, 0.5),
    "shared, as one": Layout(PER_SCENE, 1),
}


class Trial(NamedTuple):
    red: bool
    calls: int  # of the edit: the base has its k rolls already


class Side:
    """One prompt on one side of one scene. A call gives a roll to each of its cells."""

    def __init__(self, rates: dict[Pair, float], layout: Layout, chance: Chance) -> None:
        self.rates, self.layout, self.chance = rates, layout, chance
        self.tallies = {pair: Tally("rolled") for pair in rates}
        self.job = cast(Job, SimpleNamespace(tries_left=MIN_K))  # all that settling asks of a job
        self.calls = 0
        for _ in range(MIN_K):
            self.call()

    def call(self) -> dict[Pair, Outcome]:
        self.calls += 1
        as_one = self.chance.random() < self.layout.together
        common_luck = self.chance.random()
        scan = f"call {self.calls} for {next(iter(self.rates)).cell_id}"
        roll = replace(ROLL, started=self.calls, scan=scan)
        outcomes = {}
        for pair, rate in self.rates.items():
            luck = common_luck if as_one else self.chance.random()
            outcomes[pair] = OUTCOMES[luck < rate]
            self.tallies[pair].add(roll, outcomes[pair])
        return outcomes


def sharing() -> None:
    chance = np.random.default_rng(0)
    header("true change", list(LAYOUTS))
    for name, change in CHANGES.items():
        figures = []
        for layout in LAYOUTS.values():
            trials = [trial(change, layout, chance) for _ in range(TRIALS)]
            red, calls = fmean(one.red for one in trials), fmean(one.calls for one in trials)
            figures.append(f"{100 * red:.1f} ({calls:.0f})")
        print(f"| {name} |", " | ".join(figures), "|", flush=True)
    print()
    header(f"{CELLS} cells", [f"margin {allowed}" for allowed in MARGINS])
    for name, per_scene in ("alone", 1), ("four to a scene", PER_SCENE):
        figures = [calls_of(CELLS, allowed, chance, per_scene) for allowed in MARGINS]
        print(f"| {name} |", " | ".join(figures), "|", flush=True)


def trial(change: Callable[[Rates], Rates], layout: Layout, chance: Chance) -> Trial:
    before = mixed(CELLS)
    scenes = PLACES.reshape(-1, layout.per_scene).tolist()
    changes, calls = [], 0
    for axis, after in (Axis.RECALL, change(before)), (Axis.PRECISION, before):
        for cells in scenes:
            pairs = {cell: Pair(DETECTOR, f"cell-{cell}", axis) for cell in cells}
            old = Side({pair: before.item(cell) for cell, pair in pairs.items()}, layout, chance)
            new = Side({pair: after.item(cell) for cell, pair in pairs.items()}, layout, chance)
            changes += _settled(old, new, f"scene-{cells[0]}")
            calls += old.calls - MIN_K + new.calls
    comparisons = compare(changes, DEFAULT_ALPHA, {DETECTOR: MIN_K}, [DETECTOR])
    noisier = noise_is_red(len(Axis) * len(scenes), 1, chance)
    return Trial(noisier or any(one.regressed for one in comparisons), calls)


def _settled(old: Side, new: Side, scene: str) -> list[Change]:
    """Roll both prompts until no cell of the scene is open."""
    compared = CELLS * len(Axis)
    tables = {pair: Change(pair, old.tallies[pair], new.tallies[pair]).table for pair in old.rates}
    artifact = OpenArtifact(old.job, new.job, tables, compared, DEFAULT_ALPHA)
    while jobs := artifact.next_jobs():
        for job in jobs:
            side = old if job is old.job else new
            artifact.count(job, side.call())
    changes = [Change(pair, old.tallies[pair], new.tallies[pair], scene=scene) for pair in tables]
    for change in changes:
        change.state = cell_state(change.table, compared, DEFAULT_ALPHA)
    return changes
