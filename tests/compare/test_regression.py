import itertools
import math
import random
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rategate.compare.permutation import p_value

STEADY = [(3, 3, 3, 3)] * 16


@pytest.mark.parametrize(
    ("cells", "p"),
    [
        ([(3, 3, 2, 3)], 1 / 2),
        ([(3, 3, 0, 3)], 1 / 20),
        ([(3, 3, 0, 3), (0, 3, 3, 3)], 39 / 400),
        ([(3, 3, 1, 3)] * 2, 1 / 25),
        ([(10, 10, 5, 10)], 21 / 1292),
        ([], 1),
    ],
)
def test_known_p_values(cells, p):
    assert p_value([*cells, *STEADY]) == pytest.approx(p, abs=1e-13)


def term(a, k_a, b, k_b):
    return round(900 * max(0, Fraction(a, k_a) - Fraction(b, k_b)) ** 2)


def deals(a, k_a, b, k_b):
    """The term of every way to place the cell's good rolls among all its rolls."""
    befores = (sum(place < k_a for place in good) for good in itertools.combinations(range(k_a + k_b), a + b))
    return [term(before, k_a, a + b - before, k_b) for before in befores]


sides = st.integers(3, 4).flatmap(lambda k: st.tuples(st.integers(0, k), st.just(k)))


@given(st.lists(st.builds(lambda a, b: (*a, *b), sides, sides), min_size=1, max_size=3))
def test_agrees_with_brute_force(cells):
    observed = sum(term(*cell) for cell in cells)
    totals = list(map(sum, itertools.product(*(deals(*cell) for cell in cells))))
    assert p_value(cells) == pytest.approx(sum(total >= observed for total in totals) / len(totals), abs=1e-12)


def test_the_fft_path_agrees_with_integer_arithmetic():
    chance = random.Random(1)
    cells = [(chance.randint(2, 5), 5, chance.randint(1, 4), 4) for _ in range(40)]
    ways = Counter({0: 1})
    for cell in cells:
        grown = Counter()
        for value, times in Counter(deals(*cell)).items():
            for total, count in ways.items():
                grown[total + value] += count * times
        ways = grown
    observed = sum(term(*cell) for cell in cells)
    exact = sum(count for total, count in ways.items() if total >= observed) / ways.total()
    assert 1e-6 < exact < 0.999
    assert math.isclose(p_value(cells), exact, abs_tol=1e-12)
