"""Sharing a scene must not blind the gate: a short run of the simulation in bench/."""

from importlib import import_module

import numpy as np
import pytest
from kit import CHECKOUT

TRIALS = 40


@pytest.fixture
def simulate(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT)
    sharing = import_module("bench.sharing")

    def trials(change, layout):
        chance = np.random.default_rng(0)
        return [sharing.trial(sharing.CHANGES[change], sharing.LAYOUTS[layout], chance) for _ in range(TRIALS)]

    return trials


@pytest.mark.parametrize("layout", ["shared, independent", "shared, as one"])
def test_a_collapsed_cell_is_red_though_its_scene_is_shared(simulate, layout):
    assert all(trial.red for trial in simulate("one cell collapses", layout))


@pytest.mark.parametrize("layout", ["shared, independent", "shared, as one"])
def test_a_harmless_edit_is_seldom_red_and_takes_under_half_of_the_calls(simulate, layout):
    trials = simulate("none", layout)
    least_alone = 40 * 2 * 3
    assert sum(trial.red for trial in trials) <= 0.1 * TRIALS  # so few trials cannot show 5%
    assert sum(trial.calls for trial in trials) / TRIALS < least_alone / 2
