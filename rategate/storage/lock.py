"""One writer of a domain at a time, on this machine. A lock dies with its process."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from rategate.storage.parsing import sha256

WAITING = "waiting for another rategate that is writing to this domain"


@contextmanager
def writer(folder: Path, notify: Callable[[str], None], shard: tuple[int, int] | None = None) -> Iterator[None]:
    """Shards of one split share no pair, and run side by side. Any other two writers take turns."""
    part, parts = shard or (1, 1)
    home = Path(tempfile.gettempdir())
    key = "rategate-" + sha256(os.fsencode(folder.resolve()))[:16]
    with ExitStack() as own:
        with _held(home / f"{key}.lock", notify):  # nobody else starts while the rivals finish
            for other in home.glob(f"{key}-*.lock"):
                if not other.name.endswith(f"-of-{parts}.lock"):
                    with _held(other, notify):
                        pass
            own.enter_context(_held(home / f"{key}-{part}-of-{parts}.lock", notify))
        yield


@contextmanager
def _held(path: Path, notify: Callable[[str], None]) -> Iterator[None]:
    lock = FileLock(path, mode=0o666)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notify(WAITING)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
