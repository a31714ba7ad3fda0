"""Bounded reads, atomic writes and the writer's lock."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rategate import limits
from rategate.storage.parsing import sha256
from rategate.terms import Problem

MISSING = "is missing"


def read(path: str | Path, limit: int, name: str) -> bytes:
    """Read a regular file of at most `limit` bytes. `name` is what a message calls it."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Problem(name, "is not a regular file")
        if status.st_size > limit:
            raise Problem(name, f"is larger than {limits.in_words(limit)}")
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError:
        raise Problem(name, MISSING) from None
    except OSError as error:
        raise Problem(name, f"cannot be read: {error.strerror}") from None


def write(path: Path, data: bytes, name: str) -> None:
    """Replace a file in one step, so that a kill or a full disk leaves the old one whole."""
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    with writing(name):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise Problem(name, "is not a regular file")
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def create(folder: Path, contents: dict[str, bytes], name: str) -> None:
    """Make a new folder in one step, so that no half of it is ever seen."""
    import shutil

    draft = folder.with_name(f".{os.urandom(6).hex()}.tmp")
    with writing(name):
        try:
            for inner, data in contents.items():
                (draft / inner).parent.mkdir(parents=True, exist_ok=True)
                (draft / inner).write_bytes(data)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Problem(name, f"cannot be written: {error.strerror}") from None


@contextmanager
def lock(folder: Path, part: str = "") -> Iterator[None]:
    """Be this machine's only writer of a domain, or of one part of it. The lock dies with the process."""
    import tempfile

    import filelock

    key = sha256(os.fsencode(folder.resolve() / part))[:16]
    held = filelock.FileLock(Path(tempfile.gettempdir(), f"rategate-{key}.lock"), mode=0o666)
    try:
        held.acquire(blocking=False)
    except filelock.Timeout:
        print("waiting for another rategate that is writing to this domain", file=sys.stderr)
        held.acquire()
    try:
        yield
    finally:
        held.release()
