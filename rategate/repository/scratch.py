"""Temporary folders that do not outlive a killed run for long: the next run removes those whose lock is free."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from rategate.writing import writing

PREFIX = "rategate-work-"
OWNER = ".owner"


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
