"""The starter workflow's own script, run as GitHub would run it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from kit import record

NO_COMMIT = "0" * 40


@pytest.mark.parametrize(
    ("base", "branch", "words"),
    [
        ("HEAD~1", "main", "precision regression"),
        (NO_COMMIT, "feature", "precision regression"),
        (NO_COMMIT, "main", "all deterministic gates green"),
        ("1" * 40, "main", "unknown ref"),
    ],
)
def test_each_push_gets_its_base(project, base, branch, words):
    project.run("init", "--github")
    project.records("precision", record(), record(cell="b"))
    project.records("recall", record("recall"), record("recall", "b"))
    project.commit()
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    project.edit("precision", "a", catches=0)
    project.commit()
    workflow = yaml.safe_load((project.root / ".github/workflows/rategate.yml").read_text())
    *_, install, step = workflow["jobs"]["check"]["steps"]
    assert ("--no-deps" in install["run"], step["run"].count("--require-measured")) == (True, 2)
    assert "merge_group" in workflow[True]  # YAML reads `on` as true
    assert all(event in step["env"]["BASE"] for event in ("pull_request.base", "merge_group.base", "event.before"))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"BASE": base, "BRANCH": branch, "DEFAULT_BRANCH": "main", "PATH": path}
    done = subprocess.run(["bash", "-ec", step["run"]], cwd=project.root, env=env, capture_output=True, text=True)
    assert (words in done.stdout, done.returncode) == (True, int("green" not in words))
