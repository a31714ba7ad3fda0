"""A domain as values: its cells and detectors, which meets which, and the hashes that bind a rate."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from rategate.domain.manifests import CommandAdapter, FlawClass, Match, OpenAIAdapter
from rategate.storage.parsing import digest, sha256
from rategate.storage.tree import Tree
from rategate.terms import Axis, Pair, Problem, natural

# Where the server is, its key, how long to wait and which exits are fine do not shape an answer.
SHAPES_THE_ANSWER = ("model", "params", "command", "version", "output", "output_path", "raised", "clear")

# What git may have done to a file's bytes.
LINE_END_CHANGES: tuple[Callable[[bytes], bytes], ...] = (
    lambda data: data.replace(b"\r\n", b"\n"),
    lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
)


class Artifact(Struct, frozen=True):
    """One side of a cell, under the names that a detector sees: the cell's `file`, or paths below it."""

    files: dict[str, bytes]
    is_folder: bool
    sha256: str


class Cell(Struct, frozen=True):
    id: str
    class_id: str
    file: str
    rule: Match | str | None  # its `match`, or else its symbol
    artifacts: dict[Axis, Artifact]
    folder: Path

    def counts_on(self, axis: Axis) -> bool:
        """A cell with no artifacts here may have a twin elsewhere, so it counts on both axes."""
        return axis is Axis.RECALL or axis in self.artifacts or not self.artifacts

    def artifact_sha256(self, axis: Axis) -> str | None:
        return self.artifacts[axis].sha256 if axis in self.artifacts else None


class Detector(Struct, frozen=True):
    id: str
    folder: Path
    covers: list[str] | None
    globs: list[str] | None
    prompt_path: Path | None
    prompt: bytes | None
    prompt_sha256: str | None
    binds: dict[str, bytes]
    adapter: OpenAIAdapter | CommandAdapter | None
    settings: dict[str, str]
    settings_sha256: str
    own_cells: set[str]
    ships_safe: bool

    @property
    def deterministic(self) -> bool:
        return self.prompt_sha256 is None

    @property
    def pinned(self) -> bool:
        return self.prompt is None and not self.deterministic

    def covers_class(self, class_id: str) -> bool:
        return self.covers is None or class_id in self.covers

    def routed_to(self, cell: Cell) -> bool:
        if not self.covers_class(cell.class_id):
            return False
        if self.globs is None:
            return True
        names = {cell.file}
        names.update(name.removeprefix(f"{cell.file}/") for a in cell.artifacts.values() for name in a.files)
        return any(_accepts(glob, name) for glob in self.globs for name in names)


class Solution(Struct, frozen=True):
    id: str
    covers: list[str]
    ships_cells: bool
    path: str


class Domain(Struct, frozen=True):
    tree: Tree
    folder: Path
    cells: dict[str, Cell]
    detectors: dict[str, Detector]
    taxonomy: list[FlawClass] | None
    solutions: list[Solution]
    problems: dict[str, list[Problem]]  # by part: corpus, detectors, taxonomy, solutions

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def classes(self) -> list[str]:
        if self.taxonomy is None:
            return sorted({cell.class_id for cell in self.cells.values()}, key=natural)
        return [entry.id for entry in self.taxonomy]

    @property
    def blockers(self) -> list[Problem]:
        """The problems that put a rate in doubt."""
        return self.problems["corpus"] + self.problems["detectors"]

    def rate_file(self, axis: Axis) -> Path:
        return self.folder / "recall" / axis.filename

    def pairs(self, axis: Axis) -> list[Pair]:
        """Every pair that ought to have a record on this axis."""
        detectors = [detector for detector in self.detectors.values() if not detector.deterministic]
        return [
            Pair(detector.id, cell.id, axis)
            for cell in self.cells.values()
            if cell.counts_on(axis)
            for detector in detectors
            if detector.routed_to(cell)
        ]


def artifact_hash(files: dict[str, bytes]) -> str:
    return digest({name: sha256(data) for name, data in files.items()})


def setting_hashes(adapter: OpenAIAdapter | CommandAdapter | None, binds: dict[str, bytes]) -> dict[str, str]:
    """A hash for each thing that shapes the answer. Unset ones are left out, so a new one stales nothing."""
    values = {name: getattr(adapter, name, None) for name in SHAPES_THE_ANSWER}
    hashes = {name: digest(value) for name, value in values.items() if value}
    return hashes | {f"binds {name}": sha256(data) for name, data in binds.items()}


def _accepts(glob: str, name: str) -> bool:
    """`*.ts` matches at any depth, and `**/` may stand for no folder."""
    forms = (glob, glob.replace("**/", ""))
    return any(fnmatchcase(name, form) or fnmatchcase(name.rpartition("/")[2], form) for form in forms)
