"""A run's evidence files: new ones only, and each roll on disk as soon as it lands.

git may take a file away while it is open, as `stash -u` does. The run then goes on in a new one, and at
its end stores again whatever has not come back.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from rategate import limits
from rategate.domain.lines import JudgementLine, RollLine, encode
from rategate.domain.model import Domain
from rategate.storage.tree import Tree
from rategate.writing import store_file, writing


class _File(NamedTuple):
    folder: str
    name: str
    path: Path
    stream: FileIO

    def in_place(self) -> bool:
        try:
            return os.path.samestat(self.path.stat(), os.fstat(self.stream.fileno()))
        except OSError:
            return False


class Journal:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.files: list[_File] = []
        self.latest: dict[str, _File] = {}

    def add(self, folder: str, value: RollLine | JudgementLine) -> None:
        """A write that fails takes its half line back, and raises."""
        file = self.latest.get(folder)
        if file is None or not file.in_place() or file.stream.tell() > limits.LOG_BYTES // 4:
            file = self._open(folder)
        line, end = encode([value]), file.stream.tell()
        with writing(file.name):
            try:
                while line:
                    line = line[file.stream.write(line) :]
            except OSError:
                file.stream.seek(file.stream.truncate(end))
                raise

    def close(self) -> None:
        for file in self.files:
            with writing(file.name), file.stream:
                os.fsync(file.stream.fileno())
                if not file.in_place():
                    self._store_again(file)

    def _open(self, folder: str) -> _File:
        name = f"{folder}/{new_stem()}.jsonl"
        path = Path(self.domain.tree.locate(name))
        with writing(name):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = self.latest[folder] = _File(folder, name, path, FileIO(path, "x+"))
        self.files.append(file)
        return file

    def _store_again(self, file: _File) -> None:
        file.stream.seek(0)
        back = set(file.path.read_bytes().splitlines()) if file.path.is_file() else set()
        missing = [line + b"\n" for line in file.stream.readall().splitlines() if line not in back]
        if missing:
            store_file(self.domain.tree, f"{file.folder}/{new_stem()}.jsonl", b"".join(missing))


def try_writing(tree: Tree, folder: str) -> None:
    """Fail now, and not after the first calls are paid for."""
    path = Path(tree.locate(folder))
    probe = path / f".{os.urandom(6).hex()}.tmp"
    is_new = not path.exists()
    with writing(folder):
        path.mkdir(parents=True, exist_ok=True)
        try:
            probe.write_bytes(b"\n")
        finally:
            probe.unlink(missing_ok=True)
    if is_new:
        with suppress(OSError):  # another shard may be using it by now
            os.removedirs(path)


def new_stem() -> str:
    """Files sort by it in the order in which they were made, even within one second."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{os.urandom(4).hex()}"


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
