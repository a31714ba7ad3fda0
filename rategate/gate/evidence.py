"""The evidence under rolls/: a roll as one line holds it, and the one way to read those lines.

Evidence only grows, in new files, so that branches merge. It is streamed, since a domain may hold millions of rolls.
Every line is checked whether or not it is wanted: a fault in an old roll could hide a current one.
"""

import codecs
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from rategate.gate.tree import Tree

Hash = Annotated[str, Meta(min_length=64, max_length=64)]
Microseconds = Annotated[int, Meta(gt=0, lt=2**60)]  # since 1970
WHICH_FLAW = "the answer is a verdict, which cannot say which of the scene's flaws it means"
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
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
    tokens_cached: int | None = None  # the part of `tokens_in` that came from a cache
    tokens_to_cache: int | None = None  # the part that was written to one
    tokens_out: int | None = None
    denied: int | None = None  # how many of its tool calls were refused
    seconds: float | None = None
    envelope: str | None = None  # all that the command printed, where `answer` is a part of it
    cost: float | None = None  # as the envelope states it

    def __post_init__(self) -> None:
        if [self.findings, self.prose, self.raised, self.error].count(None) != 3:
            raise ValueError("a roll has exactly one of `findings`, `prose`, `raised` and `error`")
        if not (self.cell_id if self.artifact in AXIS_OF else self.scene and not self.cell_id):
            raise ValueError("a roll has a `cell_id` with vuln or safe, or a `scene` with head or patched")

    def for_cells(self, cells: list[tuple[str, Side]]) -> list[Self]:
        """Turn a scene's roll into a roll for each of the cells that it serves."""
        roll = self
        if self.raised and len(cells) > 1:
            roll = replace(self, raised=None, error=WHICH_FLAW, cause="answer")
        return [replace(roll, cell_id=cell, artifact=side, scan=self.scan or self.id) for cell, side in cells]

    @property
    def binding(self) -> Binding:
        if self.provenance == "rolled":
            return self.prompt_sha256, self.artifact_sha256, self.settings_sha256
        return self.prompt_sha256, None, None

    @property
    def name(self) -> str:
        """The name by which an overruling refers to the roll."""
        return f"{self.id}-{self.cell_id}" if self.scene else self.id

    @property
    def key(self) -> str:
        """Lines with one key are one roll. Two branches may import different tables under one name, and so one id."""
        if self.run and self.run.lower().endswith(TABLE_ENDINGS):
            return f"{self.name} {self.source}"
        return self.name

    def pair(self, detector: str) -> Pair:
        return Pair(detector, self.cell_id, AXIS_OF[self.artifact])

    def agrees_with(self, other: "Roll") -> bool:
        """Whether the two rolls would be counted alike."""
        return _counted(self) == _counted(other)


Wanted = Callable[[Roll], bool]
Bound = Mapping[Pair, tuple[str, Binding]]  # the provenance and hashes that each pair's rolls must have


def is_behind(bound: Bound, detector: str) -> Wanted:
    return lambda roll: bound.get(roll.pair(detector)) == (roll.provenance, roll.binding)


def bound_to(bound: Bound) -> dict[str, Wanted]:
    """Return, for each detector, a test for the rolls behind its counts. A transcribed count has no rolls."""
    detectors = {pair.detector for pair, (provenance, _) in bound.items() if provenance != "transcribed"}
    return {detector: is_behind(bound, detector) for detector in sorted(detectors)}


def encode(rolls: Sequence[Roll | Judgement]) -> bytes:
    return msgspec.json.Encoder().encode_lines(rolls)


def storable(text: str) -> str:
    """Spell out a lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


class LineFiles:
    """Reads files that hold one JSON value a line, and collects their hashes and their faults."""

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

    def lines(self, name: str, kind: type[T]) -> Iterator[T]:
        """Yield a file's values, up to its first bad line."""
        decode = msgspec.json.Decoder(kind).decode
        digest = hashlib.sha256()
        sound = True
        try:
            for number, line in enumerate(self.tree.read_lines(name, limits.LOG_BYTES), 1):
                digest.update(line)
                text = line.removeprefix(codecs.BOM_UTF8)
                if not sound or not text or text.isspace():
                    continue
                try:
                    yield decode(text)
                except (ValueError, RecursionError) as error:
                    sound = False
                    self._report(name, number, text, error)
            self.inputs[name] = digest.hexdigest()
        except FileError as problem:
            self.problems.append(problem)

    def _report(self, name: str, number: int, line: bytes, error: Exception) -> None:
        """A last line that was cut short is only a warning, since a killed run leaves one."""
        if line.endswith(b"\n") or isinstance(error, msgspec.ValidationError):
            cause = "a merge conflict marker" if line.startswith(b"<<<<<<<") else error
            what = f"line {number} is not a {self.noun} ({cause})"
            self.problems.append(FileError(name, what, f"run {restore(name)}"))
        else:
            self.warnings.append(f"{name}: skipped line {number}, which is torn: its run was cut short")


def stored_judgements(domain: Domain) -> list[Judgement]:
    """Return each stored call of any judge. A line that was copied is one call."""
    files = LineFiles(domain.tree, "judgement")
    lines = {repr(line): line for name in domain.judgements.files for line in files.lines(name, Judgement)}
    return list(lines.values())


class Evidence(LineFiles):
    """The one way to read a domain's rolls. What was wrong with the files is in `problems` and `warnings`."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain.tree, "roll")
        self.domain = domain
        self.with_unwanted: set[str] = set()  # the files that hold a roll which was not wanted
        self.file_number = 0  # of the roll just given
        self.unseen = {overruling.roll for overruling in domain.overrulings.values()}  # overruled rolls not yet read

    def files(self, detector: str) -> list[str]:
        return self.below(self.domain.rolls_folder(detector))

    def rolls(
        self, detector: str, wanted: Wanted = lambda _: True, files: list[str] | None = None, by_cell: bool = True
    ) -> Iterator[Roll]:
        """Yield the wanted rolls of a detector, or of some of its files.

        A copied line is given once. A scene's roll is given for each of its cells, unless `by_cell` is off.
        """
        names = self.files(detector) if files is None else files
        given, ids, repeated = set[str](), set[str](), set[str]()
        for name in names:
            self.file_number += 1
            for stored in self.lines(name, Roll):
                if stored.id in ids:
                    repeated.add(stored.id)
                ids.add(stored.id)
                rolls = [stored]
                if by_cell and not stored.cell_id:
                    rolls = stored.for_cells(self.domain.served[stored.scene, stored.artifact])
                for roll in rolls:
                    if not wanted(roll):
                        self.with_unwanted.add(name)
                    elif (key := roll.key) not in given:
                        given.add(key)
                        yield roll
        self.unseen -= ids
        if repeated and not self.problems:
            self._compare_copies(names, repeated)

    def behind(self, bound: Bound) -> dict[Pair, list[Roll]]:
        """Return the rolls behind counts that need not be current, such as a STALE record's or the base's."""
        rolls = defaultdict(list)
        for detector, wanted in bound_to(bound).items():
            for roll in self.rolls(detector, wanted):
                rolls[roll.pair(detector)].append(roll)
        return rolls

    def _compare_copies(self, names: list[str], repeated: set[str]) -> None:
        """Read the files again, and report the rolls that share an id but differ."""
        first: dict[str, tuple[str, Roll]] = {}
        namesakes = {}
        for name in names:
            for roll in Evidence(self.domain).lines(name, Roll):
                if roll.id not in repeated:
                    continue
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
