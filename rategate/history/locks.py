"""One writer of a domain at a time, on this machine. A lock dies with its process.

Temporary folders that do not outlive a killed run for long: the next run removes those whose lock is free.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rategate.gate.parsing import sha256
from rategate.history.writing import writing

WAITING = "waiting for another rategate that is writing to this domain"
PREFIX = "rategate-work-"
OWNER = ".owner"


@contextmanager
def writer_lock(folder: Path, notify: Callable[[str], None], shard: tuple[int, int] | None = None) -> Iterator[None]:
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


@contextmanager
def scratch() -> Iterator[Path]:
    with writing("a temporary folder"):
        folder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
    lock = FileLock(folder / f"{OWNER}.new", thread_local=False)
    try:
        lock.acquire()
        with suppress(OSError):  # where an open file cannot be renamed, the folder is never swept
            os.rename(lock.lock_file, folder / OWNER)  # so that nobody sees it before it is locked
        yield folder
    finally:
        remove(folder)
        lock.release()


def sweep() -> None:
    for mark in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{OWNER}"):
        with suppress(OSError), FileLock(mark, blocking=False):  # a held lock raises one too
            if not mark.parent.is_symlink():
                remove(mark.parent)


def remove(folder: Path) -> None:
    """Also what a detector made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
