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
    assert "--no-deps" in install["run"]
    assert step["run"].count("--require-measured") == 2
    assert "merge_group" in workflow[True]  # YAML reads `on` as true
    assert all(event in step["env"]["BASE"] for event in ("merge_group.base", "event.before"))
    done = run_step(project, GITHUB_EVENT_NAME="push", BASE=base, BRANCH=branch)
    assert words in done.stdout
    assert done.returncode == int("green" not in words)


def run_step(project, **env):
    workflow = yaml.safe_load((project.root / ".github/workflows/rategate.yml").read_text())
    script = workflow["jobs"]["check"]["steps"][-1]["run"]
    env = os.environ | {"DEFAULT_BRANCH": "main", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"} | env
    return subprocess.run(["bash", "-ec", script], cwd=project.root, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(("at_first", "on_main", "proposed", "code"), [(0, 8, 0, 1), (8, 0, None, 0)])
def test_a_pull_request_is_held_against_the_first_parent_of_its_merge(project, at_first, on_main, proposed, code):
    project.run("init", "--github")
    project.records("precision", record(catches=at_first, k=8), record(cell="b"))
    project.records("recall", record("recall"), record("recall", "b"))
    project.commit()
    lagging = project.git("rev-parse", "HEAD").strip()
    project.edit("precision", "a", catches=on_main)
    project.commit()
    project.git("switch", "-c", "proposal")
    if proposed is not None:
        project.edit("precision", "a", catches=proposed)
        project.commit()
    (project.root / "README.md").write_text("Hello.\n")
    project.commit()
    project.git("switch", "--detach", "main")
    project.git("merge", "--no-ff", "proposal", "-m", "merge")
    merge = project.git("rev-parse", "HEAD").strip()
    done = run_step(project, GITHUB_EVENT_NAME="pull_request", GITHUB_SHA=merge, BASE=lagging, BRANCH="1/merge")
    assert done.returncode == code
    assert ("precision regression" in done.stdout) == bool(code)
    project.run("check", "--base", lagging, code=1 - code)


def test_init_warns_of_a_workflow_whose_base_can_lag(project):
    project.run("init", "--github")
    assert "can pass a regression" not in project.run("init", "--github")
    (project.root / ".github/workflows/rategate.yml").write_text("BASE: ${{ github.event.pull_request.base.sha }}\n")
    assert "can pass a regression" in project.run("init", "--github")


def test_the_recheck_has_a_budget_a_time_limit_and_a_key_for_the_judge(project):
    project.run("init", "--github")
    job = yaml.safe_load((project.root / ".github/workflows/rategate-recheck.yml").read_text())["jobs"]["recheck"]
    step = job["steps"][-1]
    assert job["timeout-minutes"] == 60
    assert '--budget "$BUDGET"' in step["run"]
    assert {"BUDGET", "JUDGE_API_KEY"} <= step["env"].keys()
