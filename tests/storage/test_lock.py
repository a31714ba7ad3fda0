import threading

import pytest

from rategate.storage.lock import writer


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
def test_only_shards_of_one_split_write_side_by_side(tmp_path, first, second, waits):
    events = []
    heard = threading.Event()

    def note(event):
        events.append(event)
        heard.set()

    def write():
        with writer(tmp_path, lambda _: note("waits"), second):
            note("writes")

    other = threading.Thread(target=write)
    with writer(tmp_path, print, first):
        other.start()
        assert heard.wait(30)
        assert events == ["waits" if waits else "writes"]
    other.join(30)
    assert events[-1] == "writes"
