"""One writer of a domain at a time, on this machine. A lock dies with its process."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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
        with held(home / f"{key}.lock", notify):  # nobody else starts while the rivals finish
            for other in home.glob(f"{key}-*.lock"):
                if not other.name.endswith(f"-of-{parts}.lock"):
                    with held(other, notify):
                        pass
            own.enter_context(held(home / f"{key}-{part}-of-{parts}.lock", notify))
        yield


@contextmanager
def held(path: Path, notify: Callable[[str], None]) -> Iterator[None]:
    """The holder removes the file. So a lock counts only if its file is still the one at that path."""
    while True:
        before = _identity(path)
        lock = FileLock(path, mode=0o666)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            notify(WAITING)
            lock.acquire()
        if before and before == _identity(path):
            break
        lock.release()
    try:
        yield
    finally:
        with suppress(OSError):  # it is another user's, or the system does not let an open file go
            path.unlink()
        lock.release()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino
