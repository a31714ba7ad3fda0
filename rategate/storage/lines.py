"""Stream JSON Lines files as typed values. Every line is checked, whether or not it is wanted."""

import codecs
import hashlib
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec

from rategate import limits
from rategate.errors import FileError, RategateError
from rategate.storage.tree import Tree
from rategate.wording import restore

T = TypeVar("T")


class LineFiles:
    """Gives out the files' lines in batches, and keeps an account of the files."""

    def __init__(self, tree: Tree, noun: str, hashed: bool) -> None:
        self.tree, self.noun, self.hashed = tree, noun, hashed
        self.inputs: dict[str, str] = {}  # the files that could be read, sound or not, with the sha256 of what was read
        self.problems: list[RategateError] = []
        self.warnings: list[str] = []

    def below(self, folder: str) -> list[str]:
        try:
            return [f"{folder}/{name}" for name in self.tree.walk(folder) if name.endswith(".jsonl")]
        except FileError as problem:
            self.problems.append(problem)
            return []

    def batches(self, name: str, kind: type[T]) -> Iterator[list[T]]:
        """After a bad line, the rest of the file is only hashed."""
        decode = msgspec.json.Decoder(kind).decode
        digest, number, faults = hashlib.sha256(), 1, len(self.problems)
        try:
            for lines in self.tree.read_lines(name, limits.LOG_BYTES):
                if self.hashed:
                    digest.update(b"".join(lines))
                if number == 1:
                    lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
                if len(self.problems) == faults:
                    yield self._decoded(name, lines, number, decode)
                number += len(lines)
            self.inputs[name] = digest.hexdigest() if self.hashed else ""
        except FileError as problem:
            self.problems.append(problem)

    def _decoded(self, name: str, lines: list[bytes], first: int, decode: Callable[[bytes], T]) -> list[T]:
        values = []
        for number, line in enumerate(lines, first):
            try:
                values.append(decode(line))
            except (ValueError, RecursionError) as error:
                if not line.strip():
                    continue
                if line.endswith(b"\n") or isinstance(error, msgspec.ValidationError):
                    cause = "a merge conflict marker" if line.startswith(b"<<<<<<<") else error
                    what = f"line {number} is not a {self.noun} ({cause})"
                    self.problems.append(FileError(name, what, f"run {restore(name)}"))
                    return []
                self.warnings.append(f"{name}: skipped line {number}, which is torn: its run was cut short")
        return values
