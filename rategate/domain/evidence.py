"""Read the evidence under rolls/<detector>/ as a stream. Every line is checked, whether or not it is wanted."""

import codecs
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

BUCKETS = 64


class Reading:
    """One reading of a domain's evidence: it gives out rolls, and keeps an account of the files."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.inputs: list[str] = []  # the files that could be read, sound or not
        self.problems: list[RategateError] = []
        self.warnings: list[str] = []
        self.with_unwanted: set[str] = set()  # the files that hold a roll which was not wanted
        self.file_number = 0  # of the roll just given
        self.unseen = set(domain.overrulings)  # the overruled rolls that have not come by

    def files(self, detector: str) -> list[str]:
        folder = self.domain.rolls_folder(detector)
        try:
            return [f"{folder}/{name}" for name in self.domain.tree.walk(folder) if name.endswith(".jsonl")]
        except FileError as problem:
            self.problems.append(problem)
            return []

    def rolls(self, names: list[str], kind: type[R], wanted: Callable[[R], bool]) -> Iterator[R]:
        """The wanted rolls of one detector's files. A line that was copied is given once."""
        given = set()
        # To find an id that is stored twice, its hash is enough: 8 bytes for a roll that nobody wants.
        hashes = [array("q") for _ in range(BUCKETS)]
        for name in names:
            self.file_number += 1
            try:
                for batch in self._batches(name, kind):
                    for roll in batch:
                        short = hash(roll.id)
                        hashes[short % BUCKETS].append(short)
                        if not wanted(roll):
                            self.with_unwanted.add(name)
                        elif (key := roll.key) not in given:
                            given.add(key)
                            yield roll
            except FileError as problem:
                self.problems.append(problem)
        self.unseen = {name for name in self.unseen if hash(name) not in hashes[hash(name) % BUCKETS]}
        if not self.problems and (repeated := _repeated(hashes)):
            self._look_into(names, repeated)

    def _batches(self, name: str, kind: type[R]) -> Iterator[list[R]]:
        decode = msgspec.json.Decoder(kind).decode
        number = 1
        for lines in self.domain.tree.read_lines(name, limits.LOG_BYTES):
            if number == 1:
                lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
            try:
                yield list(map(decode, lines))
            except (ValueError, RecursionError):
                yield list(self._line_by_line(name, lines, number, decode))
            number += len(lines)
        self.inputs.append(name)

    def _line_by_line(self, name: str, lines: list[bytes], first: int, decode: Callable[[bytes], R]) -> Iterator[R]:
        for number, line in enumerate(lines, first):
            try:
                if line.strip():
                    yield decode(line)
            except (ValueError, RecursionError) as error:
                if not line.endswith(b"\n") and not isinstance(error, msgspec.ValidationError):
                    self.warnings.append(f"{name}: skipped line {number}, which is torn: its run was cut short")
                    continue
                self.inputs.append(name)
                cause = "a merge conflict marker" if line.startswith(b"<<<<<<<") else error
                raise FileError(name, f"line {number} is not a roll ({cause})", f"run {restore(name)}") from None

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


def stored_rolls(domain: Domain, detector: str, kind: type[R], wanted: Callable[[R], bool]) -> Iterator[R]:
    """A second look at evidence whose faults the gate has named already."""
    reading = Reading(domain)
    return reading.rolls(reading.files(detector), kind, wanted)


def any_roll(roll: Roll) -> bool:
    return True


def _repeated(buckets: list["array[int]"]) -> set[int]:
    repeated: set[int] = set()
    for bucket in buckets:
        if len(set(bucket)) < len(bucket):
            repeated.update(short for short, times in Counter(bucket).items() if times > 1)
    return repeated
