"""A program that rategate started ends with it."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from kit import COMMAND

# One child stays in the program's group, and the other has a session of its own, as an agent's shell does.
FAMILY = """
import os, pathlib, subprocess, sys, time
children = [subprocess.Popen(["sleep", "100"], start_new_session=apart) for apart in (False, True)]
for pid in [os.getpid(), *(child.pid for child in children)]:
    pathlib.Path(sys.argv[1], str(pid)).touch()
time.sleep(100)
"""


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_no_program_outlives_a_killed_roll(project, tmp_path, kill):
    (started := tmp_path / "started").mkdir()
    project.script(FAMILY, str(started))
    env = os.environ | {"TMPDIR": str(tmp_path)}
    run = subprocess.Popen([*COMMAND, "roll", "--jobs", "2"], cwd=project.root, env=env, start_new_session=True)
    while len(os.listdir(started)) < 6:
        assert run.poll() is None
        time.sleep(0.02)
    family = [process.pid for process in psutil.Process(run.pid).children(recursive=True)]
    assert set(family) > set(map(int, os.listdir(started)))  # the keeper is among them
    kill(run.pid, signal.SIGKILL)
    run.wait()
    deadline = time.monotonic() + 30
    while any(map(is_running, family)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert list(filter(is_running, family)) == []
