import threading
import time

import pytest

from rategate.history.locks import writer_lock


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
        with writer_lock(tmp_path, second):
            note("writes")

    monkeypatch.setattr("rategate.history.locks.log.info", lambda _: note("waits"))
    other = threading.Thread(target=write)
    with writer_lock(tmp_path, first):
        other.start()
        assert heard.wait(30)
        assert events == ["waits" if waits else "writes"]
    other.join(30)
    assert events[-1] == "writes"


def test_writers_take_turns_though_each_removes_the_file(tmp_path):
    inside, most = [], []

    def write():
        for _ in range(15):
            with writer_lock(tmp_path):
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
