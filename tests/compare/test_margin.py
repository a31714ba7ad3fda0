import json
import shutil
from itertools import chain, cycle

import pytest
from mock_server import completion, perfect

from rategate.compare.margin import margin_of


def manifest(project, **keys):
    old = json.loads((project.domain / "detectors/rev/detector.json").read_text())
    project.detector(**{key: value for key, value in (old | keys).items() if value is not None})


def margins(project, code=0):
    return [one["margin"] for one in project.json("diff", "--base", "main", code=code)["comparisons"]]


@pytest.fixture
def edited(chat):
    """Twenty flaws with no twin, measured on main with a margin; then a new prompt."""
    shutil.rmtree(chat.domain / "corpus")
    for number in range(20):
        chat.cell(f"c{number}", twin=False)
    manifest(chat, margin=0.1)
    chat.roll()
    chat.commit()
    chat.prompt("Another.\n")
    return chat


def miss_under_the_new_prompt(server, bad):
    """Every other answer, once the first 60 have passed the broad test. The prompt is read from the request."""
    turns = chain([False] * 60, cycle([True, False]))
    server.answer = lambda text: bad if "Another" in str(server.requests[-1]) and next(turns) else perfect(text)


@pytest.mark.parametrize(("cells", "state", "rolls", "reach"), [(20, "held", 6, 0.0798), (50, "held", 3, 0.0917)])
def test_the_designs_figures(cells, state, rolls, reach):
    found = margin_of(lambda n: [[(n, n, n, n)]] * cells, lambda n: True, 3, 0.1)
    assert found.state == state
    assert found.rolls == rolls
    assert round(-found.low, 4) == reach


def test_a_scenes_cells_are_one_block():
    assert margin_of(lambda n: [[(n, n, n, n)] * 50], lambda n: True, 3, 0.1).state == "held"
    assert margin_of(lambda n: [[(n, n, n, n)] * 50], lambda n: n < 24, 3, 0.1).state == "open"


def test_it_is_open_until_both_sides_are_rolled_to_a_look_that_holds(edited):
    assert "at least 60 and at most 900 calls" in edited.run("roll", "--base", "main", "--dry-run")
    edited.roll()
    assert margins(edited, 1) == [
        {"allowed": 0.1, "state": "open", "net": 0, "low": pytest.approx(-0.1449, abs=1e-4), "rolls": 3}
    ]
    assert "120 calls" in edited.paste(edited.run("check", "--base", "main", code=1), "roll")
    assert "a fall of 0.1 or more is ruled out" in edited.run("check", "--base", "main")
    assert margins(edited)[0]["rolls"] == 6
    assert edited.roll(base="main").spent.calls == 0


@pytest.mark.parametrize("bad", [completion("[]"), completion("")])
def test_a_missed_margin_stays_missed_until_it_is_waived(edited, server, bad):
    miss_under_the_new_prompt(server, bad)
    edited.roll(base="main", jobs=1)
    [missed] = margins(edited, 1)
    server.answer = perfect
    edited.roll(base="main", k=8)
    for keys in ({}, {"margin": 0.9}, {"margin": None}, {"k": 8}):
        manifest(edited, **keys)
        assert margins(edited, 1) == [missed | {"state": "missed"}]
    edited.run("waive", "--detector", "rev", "--margin", "--reason", "meant")
    assert not any("margin" in str(cause) for cause in edited.diff().causes)


def test_with_no_margin_a_pass_says_what_it_could_not_have_seen(chat):
    chat.roll()
    chat.commit()
    chat.prompt("Another.\n")
    chat.roll()
    one = chat.json("diff", "--base", "main")["comparisons"][0]
    words = f"mean change +0.00; a fall of up to {-one['net_interval'][0]:.2f} is not ruled out"
    assert one["margin"] is None
    assert one["net_interval"][0] < -0.3
    assert all(words in chat.run("diff", "--base", "main", *form) for form in ([], ["--md"]))


def test_where_only_the_version_changed_the_old_side_is_left_alone(chat, server):
    manifest(chat, settle=True, margin=0.3)
    chat.roll()
    chat.commit()
    chat.adapter(version="2")
    server.answer = lambda _: completion("[]")
    chat.roll(base="main")
    assert {change.before.counts for one in chat.diff().comparisons for change in one.cells} == {"3/3"}
    assert "recall regression" in chat.why_red("main")


@pytest.mark.parametrize("settle", [True, False])
def test_rolls_added_under_the_same_hashes_are_not_pooled(chat, server, settle):
    manifest(chat, settle=settle)
    chat.roll(k=10)
    chat.commit()
    server.answer = lambda text: completion("[]") if "// a" in text else perfect(text)
    chat.roll(k=15)
    output = chat.run("check", "--base", "main", code=1)
    assert "a 10/10 -> 0/5 in the rolls added" in output
    chat.paste(output, "waive")
    assert chat.check("main").passed


def test_one_block_is_not_held_by_three_lucky_rolls():
    assert margin_of(lambda n: [[(1, 3, 3, 3)]], lambda n: n == 3, 3, 0.15).state == "open"
