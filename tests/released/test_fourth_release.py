"""What users made with 0945d01 still opens.

`fourth/` holds a domain in which that release ran `add --from-history 2` and `roll`. Two fixes share one scene, which
has a `base.patch`. The reviewer and the judge are scripts. The detectors `claude` and `codex` were never rolled, and
`hashes.json` has what that release gave as their settings' hashes. Never update a value there.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from kit import Project

import rategate
from rategate.gate.loading import load_domain
from rategate.gate.tree import Tree

FOURTH = Path(__file__).parent / "fourth"
CODE = "def find(name):\n    return query({})\n\n\ndef mail(text):\n    return send({})\n"
HISTORY = {
    "Start": CODE.format("raw", "raw"),
    "Fix the query": CODE.format("clean", "raw"),
    "Fix the mail": CODE.format("clean", "clean"),
}
INSTRUCTIONS = {
    "CLAUDE.md": "Report only bugs.\n",
    ".claude/commands/review.md": "Review the branch.\n",
    ".claude/settings.local.json": "{}\n",
    "AGENTS.md": "Report bugs, and nothing else.\n",
    ".agents/skills/review/SKILL.md": "Review the branch.\n",
    ".codex/config.toml": 'model_reasoning_effort = "high"\n',
}


def make_history(root):
    """Commit the fixes. With fixed names and dates, they get the ids that the scene stores."""
    project = Project(root)
    for message, code in HISTORY.items():
        (root / "app.py").write_text(code)
        project.commit(message)
    for name, text in INSTRUCTIONS.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return project


def hashes_of_rolls(project):
    keys = ("artifact", "prompt_sha256", "artifact_sha256", "settings_sha256")
    return {tuple(roll[key] for key in keys) for roll in project.rolls()}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2001-01-01T00:00:00Z")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # the scripts' `python3`
    project = make_history(tmp_path / "repo")
    shutil.copytree(FOURTH / "domains", project.root / "domains", dirs_exist_ok=True)
    project.commit()
    return project


@pytest.mark.parametrize("axis", ["recall", "precision"])
def test_its_records_are_valid(stored, axis):
    assert stored.statuses(axis) == ["OK", "OK"]


def test_nothing_is_rolled_or_written_again(stored):
    files = stored.files()
    assert re.search(r"\b0 calls", stored.run("roll", "--detector", "rev", "--dry-run"))
    stored.run("rebuild")
    assert stored.files() == files


def test_a_new_roll_of_the_shared_scene_gets_the_golden_hashes(stored):
    golden = hashes_of_rolls(stored)
    shutil.rmtree(stored.domain / "rolls")
    stored.run("roll", "--detector", "rev")
    assert hashes_of_rolls(stored) == golden
    assert set(stored.counts("recall").values()) == {(3, 3)}


def test_its_labelled_fixes_are_not_offered_again_and_their_calls_are_listed(stored):
    assert stored.json("add", "--from-history", "5", "--dry-run", code=None)["candidates"] == []
    assert list(rategate.load(stored.root).calls.kind).count("fix") == 2


@pytest.mark.parametrize("detector", ["claude", "codex"])
def test_an_agents_settings_get_the_golden_hash(stored, detector):
    golden = json.loads((FOURTH / "hashes.json").read_text())
    domain = load_domain(Tree(stored.root), "sec")
    assert domain.detectors[detector].settings_sha256 == golden[detector]
