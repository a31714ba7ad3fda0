"""File locks: one writer of a domain at a time, and temporary folders that a killed run does not leave for long.

A lock dies with its process. So nobody has to clear one, and a temporary folder whose lock is free is known
to be abandoned. A domain's locks lie beside it, where every writer finds them, whatever its user or TMPDIR.
"""

import logging
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rategate.gate.tree import Tree
from rategate.history.writing import store_file, writing

WAITING = "waiting for another rategate that is writing to this domain"
LOCKS = "domains/.locks"
PREFIX = "rategate-work-"
OWNER = ".owner"
log = logging.getLogger("rategate")


@contextmanager
def writer_lock(tree: Tree, domain: str, shard: tuple[int, int] | None = None) -> Iterator[None]:
    """Wait for the domain's other writers. Only the shards of one split run side by side, as they share no pair."""
    part, parts = shard or (1, 1)
    folder = Path(tree.locate(f"{LOCKS}/{domain}"))
    with ExitStack() as held:
        with writing(LOCKS):
            if not tree.exists(f"{LOCKS}/.gitignore"):
                store_file(tree, f"{LOCKS}/.gitignore", b"*\n")
            with _turn(folder / "door"):  # nobody else comes in while this writer waits for the others
                for other in folder.glob("*-of-*"):
                    if not other.name.endswith(f"-of-{parts}"):
                        with _turn(other):
                            pass
                held.enter_context(_turn(folder / f"{part}-of-{parts}"))
        yield


def _turn(path: Path) -> AbstractContextManager[object]:
    """Take a lock, and say so if that means a wait."""
    lock = FileLock(path, mode=0o666)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        log.info(WAITING)
        return lock.acquire()


@contextmanager
def scratch() -> Iterator[Path]:
    """Make a temporary folder, and mark it with a lock so that `sweep` leaves it alone."""
    with writing("a temporary folder"):
        folder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
    lock = FileLock(folder / f"{OWNER}.new", thread_local=False)
    try:
        with writing("a temporary folder"):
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
    """Delete a folder, even if a detector made parts of it read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
