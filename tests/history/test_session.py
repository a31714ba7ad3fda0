"""What a command that writes reads, and how often."""

import json
from collections import Counter

import pytest

from rategate.gate.tree import Tree
from rategate.history import session


@pytest.mark.parametrize("keys", [{"settle": True}, {"settle": True, "margin": 0.3}])
def test_a_roll_against_a_base_opens_each_evidence_file_once_a_side(red, monkeypatch, keys):
    red.detector(**json.loads((red.domain / "detectors/rev/detector.json").read_text()) | keys)
    opened, read_lines = Counter(), Tree.read_lines

    def counting(tree, name, limit):
        opened[type(tree), name] += 1
        return read_lines(tree, name, limit)

    monkeypatch.setattr(Tree, "read_lines", counting)
    before = red.evidence()
    assert "regression" in red.run("roll", "--base", "main")
    assert len(red.evidence()) > len(before)
    assert {name for _, name in opened} == {path.relative_to(red.root).as_posix() for path in red.evidence()}
    assert set(opened.values()) == {1}


def test_the_evidence_is_counted_again_only_after_a_write(chat, monkeypatch):
    counted, count = [], session.count
    monkeypatch.setattr(session, "count", lambda domain: counted.append(domain) or count(domain))
    assert (chat.roll().spent.calls, len(counted)) == (12, 2)
    assert (chat.roll().spent.calls, len(counted)) == (0, 3)
