from hypothesis import given
from hypothesis import strategies as st

from rategate.gate.evidence import Roll
from rategate.gate.model import Judgements
from rategate.gate.outcome import outcome
from rategate.gate.tally import Tally

SAID = {"1": {"raised": True}, "0": {"raised": False}, "e": {"error": "timed out"}}


def roll(number, mark, **fields):
    return Roll(
        id=f"r{number}",
        cell_id="a",
        artifact="vuln",
        provenance="rolled",
        prompt_sha256="0" * 64,
        **SAID[mark],
        **fields,
    )


@given(st.text("01e", max_size=12), st.integers(1, 5), st.randoms())
def test_the_first_rolls_are_those_asked_for_first(marks, k, chance):
    rolls = [roll(number, mark, started=number + 1) for number, mark in enumerate(marks)]
    chance.shuffle(rolls)
    tally = Tally("rolled")
    for one in rolls:
        tally.add(one, outcome(one, None, Judgements()))
    first = marks.replace("e", "")[:k]
    assert tally.first(k) == (first.count("1"), len(first))


def test_a_roll_of_the_first_release_goes_by_its_file():
    tally = Tally("rolled")
    rolls = [roll(number, mark) for number, mark in enumerate("111000")]
    for one in rolls:
        tally.add(one, outcome(one, None, Judgements()), file_number=2 if one.raised else 1)
    assert tally.first(3) == (0, 3)
    assert (tally.has(rolls[0]), tally.has(roll(6, "1"))) == (True, False)
