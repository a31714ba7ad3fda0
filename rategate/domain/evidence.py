"""Read the evidence under rolls/<detector>/ as a stream. Every line is checked, whether or not it is wanted."""

import codecs
import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec

from rategate import limits
from rategate.domain.model import Domain
from rategate.domain.rolls import Roll
from rategate.errors import FileError, RategateError
from rategate.wording import restore

R = TypeVar("R", bound=Roll)


class Reading:
    """One reading of a domain's evidence: it gives out rolls, and keeps an account of the files."""

    def __init__(self, domain: Domain, hashed: bool = False) -> None:
        """Only a verification record needs the files `hashed`, which costs a tenth of the time."""
        self.domain, self.hashed = domain, hashed
        self.inputs: dict[str, str] = {}  # the files that could be read, sound or not, with the sha256 of what was read
        self.problems: list[RategateError] = []
        self.warnings: list[str] = []
        self.with_unwanted: set[str] = set()  # the files that hold a roll which was not wanted
        self.file_number = 0  # of the roll just given
        self.unseen = {
            overruling.roll for overruling in domain.overrulings.values()
        }  # the overruled rolls that have not come by

    def files(self, detector: str) -> list[str]:
        folder = self.domain.rolls_folder(detector)
        try:
            return [f"{folder}/{name}" for name in self.domain.tree.walk(folder) if name.endswith(".jsonl")]
        except FileError as problem:
            self.problems.append(problem)
            return []

    def rolls(self, names: list[str], kind: type[R], wanted: Callable[[R], bool]) -> Iterator[R]:
        """The wanted rolls of one detector's files. A copied line is given once, and a scene's for each cell."""
        given = set()
        hashes = array("q")  # to find an id that is stored twice: 8 bytes for a roll that nobody wants
        for name in names:
            self.file_number += 1
            try:
                for batch in self._batches(name, kind):
                    ids = [roll.id for roll in batch]
                    hashes.extend(map(hash, ids))
                    self.unseen.difference_update(ids)
                    for roll in self._by_cell(batch):
                        if not wanted(roll):
                            self.with_unwanted.add(name)
                        elif (key := roll.key if roll.run or roll.scene else roll.id) not in given:
                            given.add(key)
                            yield roll
            except FileError as problem:
                self.problems.append(problem)
        if not self.problems and len(set(hashes)) < len(hashes):
            self._look_into(names, {short for short, times in Counter(hashes).items() if times > 1})

    def _by_cell(self, batch: list[R]) -> list[R]:
        rolls = []
        for roll in batch:
            if roll.cell_id:
                rolls.append(roll)
            else:
                rolls += roll.for_cells(self.domain.served[roll.scene, roll.artifact])
        return rolls

    def _batches(self, name: str, kind: type[R]) -> Iterator[list[R]]:
        """After a bad line, the rest of the file is only hashed."""
        decode = msgspec.json.Decoder(kind).decode
        digest, number = hashlib.sha256(), 1
        problems: list[FileError] = []
        for lines in self.domain.tree.read_lines(name, limits.LOG_BYTES):
            if self.hashed:
                digest.update(b"".join(lines))
            if number == 1:
                lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
            try:
                yield [] if problems else self._decoded(name, lines, number, decode)
            except FileError as problem:
                problems.append(problem)
            number += len(lines)
        self.inputs[name] = digest.hexdigest() if self.hashed else ""
        self.problems += problems

    def _decoded(self, name: str, lines: list[bytes], first: int, decode: Callable[[bytes], R]) -> list[R]:
        rolls = []
        for number, line in enumerate(lines, first):
            try:
                rolls.append(decode(line))
            except (ValueError, RecursionError) as error:
                if not line.strip():
                    continue
                if line.endswith(b"\n") or isinstance(error, msgspec.ValidationError):
                    cause = "a merge conflict marker" if line.startswith(b"<<<<<<<") else error
                    raise FileError(name, f"line {number} is not a roll ({cause})", f"run {restore(name)}") from None
                self.warnings.append(f"{name}: skipped line {number}, which is torn: its run was cut short")
        return rolls

    def _look_into(self, names: list[str], repeated: set[int]) -> None:
        """Read the files again, now holding the rolls whose ids came up twice."""
        first: dict[str, tuple[str, Roll]] = {}
        namesakes = {}
        for name in names:
            batches = Reading(self.domain)._batches(name, Roll)
            for roll in (roll for batch in batches for roll in batch if hash(roll.id) in repeated):
                home, known = first.setdefault(roll.id, (name, roll))
                if known.key != roll.key:
                    namesakes[home, name] = roll.run
                    home, known = first.setdefault(roll.key, (name, roll))
                if not known.agrees_with(roll):
                    self.problems.append(_stored_twice(roll, name, home))
                    break
        for (home, name), run in namesakes.items():
            self.warnings.append(
                f"{home} and {name} are two different tables named {run}, and count as two runs; "
                "if they are one table that grew, delete the shorter file and run `rategate rebuild`"
            )


def _stored_twice(roll: Roll, name: str, home: str) -> FileError:
    fix = f"if this is the edited file, run {restore(name)}"
    if roll.run:
        fix += f"; if two runs are named {roll.run}, delete one file and `rategate import` its rolls with --run NAME"
    return FileError(name, f"roll {roll.id} is stored twice, differently: here and in {home}", fix)
