import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kit import holds
from mock_server import completion
from use_cases import listed

from rategate.compare.noise import noise_rose


def saying(server, nits):
    def answer(text):
        return completion(json.dumps([f"nit number {n}" for n in range(nits)] + ["runQuery"] * ("raw" in text)))

    server.answer = answer


@pytest.fixture
def chatty(chat, server):
    """Noise went from 1 a roll to 12, with no change of any rate."""
    chat.manifest = json.loads((chat.domain / "detectors/rev/detector.json").read_text())
    chat.detector(**chat.manifest, noise=0.5)
    saying(server, 1)
    chat.roll()
    chat.commit()
    chat.prompt("Say more.\n")
    saying(server, 12)
    assert "noise of rev: 12.00" in chat.run("roll")
    return chat


def test_a_rise_fails_shows_the_new_findings_and_is_accepted_once(chatty, server):
    output = chatty.run("check", "--base", "main", code=1)
    assert "from 1.00 to 12.00" in output
    assert "nit number 1" in output
    assert "nit number 0" not in output
    expected = {"detector": "rev", "before": 1, "after": 12, "allowed": 0.5, "failed": True}
    assert holds(chatty.json("diff", "--base", "main", code=1)["noise"], [expected])
    chatty.paste(output, "waive")
    assert "more noise accepted" in chatty.run("check", "--base", "main")
    chatty.commit()
    chatty.prompt("Say still more.\n")
    saying(server, 30)
    chatty.roll()
    assert "repeats the base's reason" in chatty.why_red("main")


@pytest.mark.parametrize("today", [{}, {"noise": 99}])
def test_the_tighter_limit_holds(chatty, today):
    chatty.detector(**chatty.manifest, **today)
    assert [(one["allowed"], one["failed"]) for one in listed(chatty.diff(), "noise")] == [(0.5, True)]


def test_with_no_limit_it_is_only_told(red):
    assert "noise of rev: 0.00 -> 1.00" in red.run("diff", "--base", "main", code=1)
    assert [(one["allowed"], one["failed"]) for one in listed(red.diff(), "noise")] == [(None, False)]


def test_the_threshold():
    assert [noise_rose([([0, 0, 0], [9, 9, 9])] * artifacts, 0.5) for artifacts in (1, 2)] == [False, True]


@given(st.lists(st.lists(st.integers(0, 20), min_size=1, max_size=5), min_size=1, max_size=9))
def test_the_same_rolls_never_rise(series):
    assert not noise_rose([(one, one[::-1]) for one in series], 0)


def test_lowering_k_hides_no_rise(chat, server):
    manifest = json.loads((chat.domain / "detectors/rev/detector.json").read_text()) | {"noise": 0.5}
    chat.detector(**manifest, k=6)
    saying(server, 1)
    chat.roll()
    chat.commit()
    chat.prompt("Say more.\n")
    chat.roll(k=3)
    saying(server, 12)
    chat.roll()
    chat.detector(**manifest, k=3)
    assert [(one["after"], one["failed"]) for one in listed(chat.diff(), "noise")] == [(6.5, True)]


def test_a_verdict_has_no_known_noise(chatty, server):
    chatty.adapter(output="verdict", raised="YES", clear="NO")
    server.answer = lambda text: completion("YES" if "raw" in text else "NO")
    chatty.roll()
    assert listed(chatty.diff(), "noise") == []
    assert "noise of rev: not tested on 4 artifacts" in chatty.run("diff", "--base", "main")
    chatty.commit()
    chatty.detector(**chatty.manifest, noise=0.5)
    saying(server, 12)
    chatty.roll()
    assert listed(chatty.diff(), "noise") == []
    assert chatty.diff().passed
