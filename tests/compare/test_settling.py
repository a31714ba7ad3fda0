import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rategate.compare.broad import net_over_blocks
from rategate.compare.cell import cell_state
from rategate.compare.permutation import block_null, linked_blocks, p_value
from rategate.compare.results import e_value


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ((3, 3, 0, 3), 20.25),
        ((5, 5, 0, 5), 220.9),
        ((8, 8, 0, 8), 9727.9),
        ((10, 10, 5, 10), 14.94),
        ((40, 40, 24, 40), 9470.7),
    ],
)
def test_known_values_of_e(cell, expected):
    assert e_value(cell) == pytest.approx(expected, rel=3e-4)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ((8, 8, 0, 8), "regressed"),
        ((7, 7, 0, 7), "open"),
        ((3, 3, 2, 3), "clear"),
        ((30, 39, 16, 39), "open"),
        ((30, 40, 16, 40), "clear"),
        ((100_000, 100_000, 0, 100_000), "regressed"),
    ],
)
def test_states_among_34_pairs(cell, expected):
    assert cell_state(cell, 34, 0.05) == expected


@given(st.lists(st.booleans(), min_size=2, max_size=8), st.integers(1, 7), st.integers(2, 5))
def test_cells_that_move_as_one_count_as_one(marks, cut, copies):
    cut = min(cut, len(marks) - 1)
    before, after = ({str(n): (mark, 1) for n, mark in enumerate(side)} for side in (marks[:cut], marks[cut:]))
    table = sum(marks[:cut]), cut, sum(marks[cut:]), len(marks) - cut
    [block] = linked_blocks([(table, before, after)] * copies)
    assert p_value([], [([table] * copies, block_null(block))]) == pytest.approx(p_value([table]))


def test_too_many_splits_are_sampled_with_a_seed():
    before, after = ({str(n): (n < good, 1) for n in range(10)} for good in (8, 4))
    block = [((8, 10, 4, 10), before, after)] * 2
    p = p_value([], [([(8, 10, 4, 10)] * 2, block_null(block))])
    assert p == pytest.approx(p_value([(8, 10, 4, 10)]), abs=0.02)
    assert block_null(block) == block_null(block)


def test_the_nets_interval_is_students():
    assert net_over_blocks([[0.0], [0.2], [0.4], [0.6], [0.8], [1.0]]) == pytest.approx((0.5, 0.1073, 0.8927), abs=1e-3)
    assert net_over_blocks([[0.5] * 200]) == (0.5, -1, 1)
    assert [net_over_blocks([[1.0]] * cells).direction for cells in (2, 6)] == ["no clear difference", "better"]


def test_the_nets_interval_covers_the_truth():
    chance = random.Random(0)
    samples = [net_over_blocks([[chance.uniform(-0.4, 0.6)] for _ in range(12)]) for _ in range(2000)]
    assert sum(found.low <= 0.1 <= found.high for found in samples) / 2000 == pytest.approx(0.95, abs=0.02)
