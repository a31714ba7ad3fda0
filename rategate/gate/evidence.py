"""The evidence under rolls/: a roll as one line holds it, and the one way to read those lines.

Evidence only grows, in new files, so that branches merge. It is streamed, since a domain may hold millions of rolls.
Every line is checked whether or not it is wanted: a fault in an old roll could hide a current one.
"""

import codecs
import hashlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Annotated, Self, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.model import Domain, Judgement
from rategate.gate.parsing import Text
from rategate.gate.rules import Finding
from rategate.gate.terms import AXIS_OF, Binding, Cause, Pair, Provenance, SceneSide, Side, restore
from rategate.gate.tree import Stamp, Tree

Hash = Annotated[str, Meta(min_length=64, max_length=64)]
Microseconds = Annotated[int, Meta(gt=0, lt=2**60)]  # since 1970
WHICH_FLAW = "the answer is a verdict, which cannot say which of the scene's flaws it means"
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
_cell_of = attrgetter("cell_id")
_counted = attrgetter("cell_id", "scene", "artifact", "provenance", "binding", "findings", "prose", "raised")
T = TypeVar("T")


class Roll(Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """One run of a detector on one artifact. Exactly one of `findings`, `prose`, `raised` and `error` is set."""

    id: Text
    cell_id: str = ""
    scene: str = ""  # in place of `cell_id`
    artifact: Side | SceneSide
    provenance: Provenance
    prompt_sha256: Hash
    artifact_sha256: Hash | None = None
    settings_sha256: Hash | None = None
    findings: tuple[Finding, ...] | None = None
    prose: str | None = None  # the hash by which the judge's split of its answer is found
    raised: bool | None = None
    error: str | None = None
    cause: Cause | None = None  # of the error
    model: str | None = None
    version: str | None = None  # of the agent's program
    time: str | None = None
    started: Microseconds | None = None  # when it was asked for
    scan: str | None = None  # the one call that made this roll and those of other cells
    run: str | None = None  # of an imported roll
    source: str | None = None  # a hash of the rows that it was imported with
    answer: str | None = None  # from here on, all is kept for people to read
    tokens_in: int | None = None
    tokens_cached: int | None = None  # of those in
    tokens_out: int | None = None
    denied: int | None = None  # tool calls
    seconds: float | None = None
    envelope: str | None = None  # all that the command printed, where `answer` is a part of it
    cost: float | None = None  # as the envelope states it

    def __post_init__(self) -> None:
        if (self.findings is None) + (self.prose is None) + (self.raised is None) + (self.error is None) != 3:
            raise ValueError("a roll has exactly one of `findings`, `prose`, `raised` and `error`")
        if not (self.cell_id if self.artifact in AXIS_OF else self.scene and not self.cell_id):
            raise ValueError("a roll has a `cell_id` with vuln or safe, or a `scene` with head or patched")

    def for_cells(self, cells: list[tuple[str, Side]]) -> list[Self]:
        """A scene's roll, as a roll of each of these cells."""
        roll = replace(self, raised=None, error=WHICH_FLAW, cause="answer") if self.raised and len(cells) > 1 else self
        return [replace(roll, cell_id=cell, artifact=side, scan=self.scan or self.id) for cell, side in cells]

    @property
    def binding(self) -> Binding:
        if self.provenance == "rolled":
            return self.prompt_sha256, self.artifact_sha256, self.settings_sha256
        return self.prompt_sha256, None, None

    @property
    def name(self) -> str:
        """What an overruling knows it by."""
        return f"{self.id}-{self.cell_id}" if self.scene else self.id

    @property
    def key(self) -> str:
        """What makes it one roll. Two branches may each import another table under the same file name."""
        if self.run and self.run.lower().endswith(TABLE_ENDINGS):
            return f"{self.name} {self.source}"
        return self.name

    def pair(self, detector: str) -> Pair:
        return Pair(detector, self.cell_id, AXIS_OF[self.artifact])

    def agrees_with(self, other: "Roll") -> bool:
        """Whether both would be counted alike."""
        return _counted(self) == _counted(other)


Wanted = Callable[[Roll], bool]
Bound = Mapping[Pair, tuple[str, Binding]]  # the provenance and hashes that each pair's rolls must have


def is_behind(bound: Bound, detector: str) -> Wanted:
    return lambda roll: bound.get(roll.pair(detector)) == (roll.provenance, roll.binding)


def bound_to(bound: Bound) -> dict[str, Wanted]:
    """For each detector that has such rolls, the test that finds them."""
    detectors = {pair.detector for pair, (provenance, _) in bound.items() if provenance != "transcribed"}
    return {detector: is_behind(bound, detector) for detector in sorted(detectors)}


def encode(rolls: Sequence[Roll | Judgement]) -> bytes:
    return msgspec.json.Encoder().encode_lines(rolls)


def storable(text: str) -> str:
    """Spell out a lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


class LineFiles:
    """Gives out the files' lines in batches, and keeps an account of the files."""

    def __init__(self, tree: Tree, noun: str) -> None:
        self.tree, self.noun = tree, noun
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
        """A file that the tree has kept, and that has not changed since, is not opened again."""
        try:
            stamp = self.tree.stamp(name)
            if stamp in self.tree.kept:
                self.inputs[name], batches = self.tree.kept[stamp]
                yield from batches
            else:
                yield from self._read(name, kind, stamp)
        except FileError as problem:
            self.problems.append(problem)

    def _read(self, name: str, kind: type[T], stamp: Stamp) -> Iterator[list[T]]:
        """After a bad line, the rest of the file is only hashed. A file with any fault is not kept."""
        decode, digest, number = msgspec.json.Decoder(kind).decode, hashlib.sha256(), 1
        problems, warnings = len(self.problems), len(self.warnings)
        keeping, batches = self.tree.has_room(stamp), []
        for lines in self.tree.read_lines(name, limits.LOG_BYTES):
            if self.tree.hashed:
                digest.update(b"".join(lines))
            if number == 1:
                lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
            if len(self.problems) == problems:
                batch = self._decoded(name, lines, number, decode)
                if keeping:
                    batches.append(batch)
                yield batch
            number += len(lines)
        self.inputs[name] = digest.hexdigest()
        if keeping and (problems, warnings) == (len(self.problems), len(self.warnings)):
            self.tree.kept[stamp] = self.inputs[name], batches

    def _decoded(self, name: str, lines: list[bytes], first: int, decode: Callable[[bytes], T]) -> list[T]:
        with suppress(ValueError, RecursionError):  # most batches are sound, and need no line numbers
            return list(map(decode, lines))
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


class Evidence(LineFiles):
    """The one way to read a domain's rolls. What was wrong with the files is in `problems` and `warnings`."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain.tree, "roll")
        self.domain = domain
        self.with_unwanted: set[str] = set()  # the files that hold a roll which was not wanted
        self.file_number = 0  # of the roll just given
        self.unseen = {overruling.roll for overruling in domain.overrulings.values()}  # that have not come by

    def files(self, detector: str) -> list[str]:
        return self.below(self.domain.rolls_folder(detector))

    def rolls(
        self, detector: str, wanted: Wanted = lambda _: True, files: list[str] | None = None, by_cell: bool = True
    ) -> Iterator[Roll]:
        """The wanted rolls of a detector, or of some of its files.

        A copied line is given once. A scene's roll is given for each of its cells, unless `by_cell` is off.
        """
        names = self.files(detector) if files is None else files
        given = set()
        hashes = array("q")  # to find an id that is stored twice: 8 bytes for a roll that nobody wants
        for name in names:
            self.file_number += 1
            for batch in self.batches(name, Roll):
                ids = [roll.id for roll in batch]
                hashes.extend(map(hash, ids))
                self.unseen.difference_update(ids)
                for roll in self._by_cell(batch) if by_cell and not all(map(_cell_of, batch)) else batch:
                    if not wanted(roll):
                        self.with_unwanted.add(name)
                    elif (key := roll.key if roll.run or roll.scene else roll.id) not in given:
                        given.add(key)
                        yield roll
        if not self.problems and len(set(hashes)) < len(hashes):
            self._look_into(names, {short for short, times in Counter(hashes).items() if times > 1})

    def behind(self, bound: Bound) -> dict[Pair, list[Roll]]:
        """The rolls behind counts whose hashes need not be current: a STALE record's, or the base's."""
        rolls = defaultdict(list)
        for detector, wanted in bound_to(bound).items():
            for roll in self.rolls(detector, wanted):
                rolls[roll.pair(detector)].append(roll)
        return rolls

    def _by_cell(self, batch: list[Roll]) -> list[Roll]:
        rolls = []
        for roll in batch:
            rolls += [roll] if roll.cell_id else roll.for_cells(self.domain.served[roll.scene, roll.artifact])
        return rolls

    def _look_into(self, names: list[str], repeated: set[int]) -> None:
        """Read the files again, now holding the rolls whose ids came up twice."""
        first: dict[str, tuple[str, Roll]] = {}
        namesakes = {}
        for name in names:
            batches = Evidence(self.domain).batches(name, Roll)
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
