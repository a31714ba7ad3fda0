"""Bounded reads. `name` is always what a message calls the file."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from rategate import limits
from rategate.errors import FileError

MISSING = "is missing"
READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)  # a pipe must not block
BATCH = 2**16  # bytes of lines at a time


def read(path: str | Path, limit: int, name: str) -> bytes:
    try:
        descriptor, size = _open(path, limit, name)
        try:
            data = os.read(descriptor, size + 1)  # half the system calls of `open`
            while len(data) != size and (more := os.read(descriptor, BATCH)):
                data += more
            return data
        finally:
            os.close(descriptor)
    except OSError as error:
        raise _unreadable(name, error) from None


def read_lines(path: str | Path, limit: int, name: str) -> Iterator[list[bytes]]:
    """A file's lines in batches, so that a large file is never held whole."""
    try:
        descriptor, _ = _open(path, limit, name)
        with open(descriptor, "rb", buffering=BATCH) as file:
            while batch := file.readlines(BATCH):
                yield batch
    except OSError as error:
        raise _unreadable(name, error) from None


def _open(path: str | Path, limit: int, name: str) -> tuple[int, int]:
    descriptor = os.open(path, READING)
    status = os.fstat(descriptor)
    if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
        return descriptor, status.st_size
    os.close(descriptor)
    if status.st_size > limit:
        raise FileError(name, f"is larger than {limits.in_words(limit)}")
    raise FileError(name, "is not a regular file")


def _unreadable(name: str, error: OSError) -> FileError:
    if isinstance(error, FileNotFoundError):
        return FileError(name, MISSING)
    return FileError(name, f"cannot be read: {error.strerror}")
