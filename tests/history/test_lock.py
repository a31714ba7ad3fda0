import os
import subprocess
import tempfile
import threading
import time

import pytest
from kit import COMMAND

from rategate.gate.tree import Tree
from rategate.history.locks import WAITING, writer_lock


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [
        (None, (1, 2), True),
        ((1, 2), None, True),
        ((1, 2), (1, 3), True),
        ((1, 2), (1, 2), True),
        ((1, 2), (2, 2), False),
    ],
)
def test_only_shards_of_one_split_write_side_by_side(tmp_path, monkeypatch, first, second, waits):
    events = []
    heard = threading.Event()

    def note(event):
        events.append(event)
        heard.set()

    def write():
        with writer_lock(Tree(tmp_path), "sec", second):
            note("writes")

    monkeypatch.setattr("rategate.history.locks.log.info", lambda _: note("waits"))
    other = threading.Thread(target=write)
    with writer_lock(Tree(tmp_path), "sec", first):
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # the second writer has another TMPDIR
        other.start()
        assert heard.wait(30)
        assert events == ["waits" if waits else "writes"]
    other.join(30)
    assert events[-1] == "writes"


def test_writers_take_turns(tmp_path):
    inside, most = [], []

    def write():
        for _ in range(15):
            with writer_lock(Tree(tmp_path), "sec"):
                inside.append(1)
                time.sleep(0.001)
                most.append(len(inside))
                inside.pop()

    threads = [threading.Thread(target=write) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert most == [1] * 60


def test_the_locks_are_no_domain_and_git_ignores_them(tmp_path):
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    with writer_lock(Tree(tmp_path), "sec"):
        assert Tree(tmp_path).domains() == []
        assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""


def test_a_roll_with_another_temporary_folder_waits_and_then_pays_for_nothing(chat, server, tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    rivals = []

    def answer_once_the_rival_waits(body, answer=server.answer):
        if not rivals:
            rivals.append(subprocess.Popen([*COMMAND, "roll"], cwd=chat.root, env=env, stderr=subprocess.PIPE))
            assert WAITING.encode() in rivals[0].stderr.readline()
        return answer(body)

    server.answer = answer_once_the_rival_waits
    chat.run("roll", "--jobs", "1")
    rivals[0].communicate(timeout=60)
    assert rivals[0].returncode == 0
    assert len(server.requests) == 12
