"""After `pip install --no-deps SOURCE msgspec numpy regex`."""

import importlib
import sys
from pathlib import Path

import pytest
from kit import CHECKOUT, record


@pytest.fixture
def light(tmp_path, monkeypatch):
    """A Python that sees the standard library, rategate and those three packages, and nothing else."""
    site = tmp_path / "site"
    site.mkdir()
    (site / "rategate").symlink_to(CHECKOUT / "rategate")
    for name in ("msgspec", "numpy", "regex"):
        package = Path(importlib.import_module(name).__file__).parent
        for folder in package.parent.glob(f"{name}*"):
            (site / folder.name).symlink_to(folder)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setattr("kit.COMMAND", [sys.executable, "-S", "-m", "rategate"])


def test_the_gate_works(chat, tmp_path, request):
    chat.cell("a", match={"patterns": ["sql\\s+injection"]})
    chat.records("precision", record(cell="b"))
    chat.run("roll", "--cell", "a")
    chat.commit()
    chat.edit("precision", "b", catches=0)
    request.getfixturevalue("light")
    assert "precision regression" in chat.spawn("check", "--base", "main", "--junit", tmp_path / "j.xml", code=1)
    assert "FAIL: precision regression" in chat.spawn("diff", "--base", "main", "--md", code=1)
    assert "kept domains/sec" in chat.spawn("init")
    assert "is missing" in chat.spawn("report", "--check", code=1)
    assert "rule:" in chat.spawn("show", "a", "--base", "main")
    assert "PASS: recall-gate" in chat.spawn("gate")
    assert "measured 3/3" in chat.spawn("ledger")


@pytest.mark.parametrize("args", [["roll"], ["report"], ["rebuild"], ["import", "rolls.csv"]])
def test_the_other_commands_say_what_to_install(chat, light, args):
    assert "`pip install SOURCE` without --no-deps" in chat.spawn(*args, code=1)
