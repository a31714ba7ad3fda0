"""File locks: one writer of a domain at a time, and temporary folders that a killed run does not leave for long.

A lock dies with its process. So nobody has to clear one, and a temporary folder whose lock is free is known
to be abandoned. The locks lie in the temporary folder, and so hold on this machine alone.
"""

import logging
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rategate.gate.parsing import sha256
from rategate.history.writing import writing

WAITING = "waiting for another rategate that is writing to this domain"
PREFIX = "rategate-work-"
OWNER = ".owner"
log = logging.getLogger("rategate")


@contextmanager
def writer_lock(folder: Path, shard: tuple[int, int] | None = None) -> Iterator[None]:
    """Shards of one split share no pair, and run side by side. Any other two writers take turns."""
    part, parts = shard or (1, 1)
    home = Path(tempfile.gettempdir())
    key = "rategate-" + sha256(os.fsencode(folder.resolve()))[:16]
    with ExitStack() as own:
        with held(home / f"{key}.lock"):  # nobody else starts while the rivals finish
            for other in home.glob(f"{key}-*.lock"):
                if not other.name.endswith(f"-of-{parts}.lock"):
                    with held(other):
                        pass
            own.enter_context(held(home / f"{key}-{part}-of-{parts}.lock"))
        yield


@contextmanager
def held(path: Path, quietly: bool = False) -> Iterator[None]:
    """The holder removes the file. So a lock counts only if its file is still the one at that path."""
    while True:
        before = _identity(path)
        lock = FileLock(path, mode=0o666)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not quietly:
                log.info(WAITING)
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
    """Remove the temporary folders of runs that were killed."""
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
