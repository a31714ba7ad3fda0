"""After `kill -9` of `roll`, neither real program is left to make requests."""

import os
import subprocess
import threading

import psutil
import pytest
from kit import COMMAND
from messages_model import MessagesModel
from responses_model import Model


@pytest.mark.parametrize(("kind", "server"), [("claude-code", MessagesModel), ("codex", Model)])
def test_the_program_ends_with_rategate(team, tmp_path, kind, server):
    asked, over = threading.Event(), threading.Event()

    def keep_it_waiting(_):
        asked.set()
        over.wait(60)
        return []

    with server() as model:
        model.answer, model.turns = keep_it_waiting, [keep_it_waiting]
        team.detector(adapter={"type": kind, "model": "m", "base_url": model.url, "output": "findings"})
        run = subprocess.Popen([*COMMAND, "roll", "--jobs", "1"], cwd=team.root, env=os.environ | {"TMPDIR": tmp_path})
        assert asked.wait(60)
        started = psutil.Process(run.pid).children(recursive=True)
        run.kill()
        run.wait()
        _, left = psutil.wait_procs(started, timeout=5)
        running = [process for process in left if process.status() != psutil.STATUS_ZOMBIE]
        over.set()
        model.shutdown()
    assert len(started) >= 2
    assert running == []
