"""Run tests/agents/ with the real programs, in a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit import CHECKOUT

AGENTS = CHECKOUT / "tests/agents"
NAMESPACE = ["unshare", "--map-root-user", "--net"]
INSTALL = "they need `npm install --prefix tests/agents`, and Linux with `unshare`"


def can_run():
    installed = (AGENTS / "node_modules/.bin/claude").exists() and shutil.which("node") and shutil.which("unshare")
    return installed and subprocess.run([*NAMESPACE, "true"], capture_output=True).returncode == 0


@pytest.mark.parametrize("name", sorted(path.name for path in AGENTS.glob("test_*.py")))
def test_with_the_real_programs(name, tmp_path):
    if not can_run():
        (pytest.fail if os.environ.get("NEED_AGENTS") else pytest.skip)(
            f"the tests of real agents did not run: {INSTALL}"
        )
    (tools := tmp_path / "bin").mkdir()
    (tools / "node").symlink_to(shutil.which("node"))  # its own folder may hold the machine's agents
    env = {"PATH": f"{tools}:{os.defpath}", "HOME": str(tmp_path), "IN_NAMESPACE": "1", "PYTHONPATH": str(CHECKOUT)}
    command = [sys.executable, "-m", "pytest", "-n0", f"--basetemp={tmp_path / 'tests'}", Path(AGENTS, name)]
    done = subprocess.run([*NAMESPACE, *command], cwd=CHECKOUT, env=env, capture_output=True, text=True)
    assert (done.returncode, "skipped" in done.stdout) == (0, False), done.stdout + done.stderr
