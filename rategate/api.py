"""The public Python interface: `run` gates one rate file, and `load` gives a domain as DataFrames.

Both are released, and neither prints nor writes. Only `load` needs pandas, so it imports that when called.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rategate.compare.check import run_gates
from rategate.gate.errors import FileError, RategateError
from rategate.gate.limits import LOG_BYTES
from rategate.gate.loading import load_parts
from rategate.gate.records import share
from rategate.gate.snapshot import validate_named_file
from rategate.gate.terms import DEFAULT_FLOOR, some
from rategate.gate.tree import Disk, Kind, Tree
from rategate.gate.verdicts import Policy
from rategate.report.json_forms import gate_data

if TYPE_CHECKING:
    from rategate.report.frames import Analysis


def run(
    records_path: str | os.PathLike[str],
    corpus_root: str | os.PathLike[str],
    detectors_root: str | os.PathLike[str],
    floor: Fraction | float | str = DEFAULT_FLOOR,
    strict_floor: bool = False,
) -> tuple[int, dict[str, Any]]:
    """Validate one rate file. Prints and writes nothing.

    Returns the exit code, 0 or 1, and what `rategate gate --records FILE --json` prints. Bad files
    are part of the result; only a floor that is not a share from 0 to 1 raises, with ValueError.
    Evidence is read from `rolls/` beside the corpus.
    """
    corpus, detectors = _anchored(corpus_root), _anchored(detectors_root)
    around = Path(os.path.commonpath([corpus.parent, detectors.parent]))
    tree = Tree(around.parent.parent if around.parent.name == "domains" else around)
    domain = load_parts(tree, tree.name(corpus.parent), tree.name(corpus), tree.name(detectors))
    result = validate_named_file(Path(records_path), domain, Policy(share(floor), strict_floor))
    return int(not result.passed), gate_data(result, domain)


def load(
    root: str | os.PathLike[str] | None = None,
    domain: str | None = None,
    floor: Fraction | float | str = "2/3",
    base: str | None = None,
) -> "Analysis":
    """Check one domain, and give it as DataFrames, such as `records`, `rolls`, `findings`, `changes` and `calls`.

    `root` holds `domains/`, and is by default the nearest such folder at or above the current one.
    `domain` is by default the first there. `base` is a git ref to compare with. `passed` and `problems` are
    what `rategate check` says with the same arguments. Writes nothing. All frames are of this moment.
    If a file cannot be read, this warns, and each frame that lacks something says so in `attrs["incomplete"]`.
    """
    from rategate.report.frames import Analysis  # noqa: PLC0415 (pandas)

    root = None if root is None else Path(root).expanduser()
    tree, policy = Tree.find(root), Policy(share(floor))
    if not tree.domains():
        raise RategateError(f"no domain in {tree.root / 'domains'}", _where_else(Path(root or "")))
    first, *others = tree.pick(domain)
    moment = Tree(tree.root, disk=_RememberingDisk())
    for part in ("rolls", "judgements", "rechecks", "fixes"):
        _read_all(moment, f"domains/{first}/{part}")
    return Analysis(run_gates(moment, first, policy, base), [run_gates(tree, name, policy, base) for name in others])


class _RememberingDisk(Disk):
    """Gives each file and folder as it was first read, so that a frame which is built later is still of that moment."""

    def __init__(self) -> None:
        self._files: dict[str | Path, bytes] = {}
        self._folders: dict[str, dict[str, Kind]] = {}

    def read(self, path: str | Path, limit: int, name: str) -> bytes:
        if path not in self._files:
            self._files[path] = super().read(path, limit, name)
        return self._files[path]

    def lines(self, path: str | Path, limit: int, name: str) -> Iterator[bytes]:
        return BytesIO(self.read(path, limit, name))

    def entries(self, folder: str) -> dict[str, Kind]:
        if folder not in self._folders:
            self._folders[folder] = super().entries(folder) if os.path.lexists(folder) else {}
        return self._folders[folder]


def _read_all(tree: Tree, folder: str) -> None:
    """Read a folder's files now. A fault is reported later, by whatever needs the file."""
    with suppress(FileError):
        for name in tree.walk(folder):
            with suppress(FileError):
                tree.read(f"{folder}/{name}", LOG_BYTES)


def _where_else(root: Path) -> str:
    """Suggest a root near the one that was given. The user may have meant it from a folder above the notebook's."""
    here = Path.cwd()
    start = next((folder for folder in (here, *here.parents) if folder.joinpath(*root.parts[:1]).exists()), here)
    meant = (start / root).resolve()
    holders = [folder.parent for folder in (meant, *meant.parents) if folder.name == "domains"]
    nearby = [*meant.glob("*/"), *meant.glob("*/*/"), *meant.parents] if meant.is_dir() else meant.parent.glob("*/")
    for folder in (meant, *holders, *nearby):
        if names := sorted(corpus.parent.name for corpus in folder.glob("domains/*/corpus")):
            return f"for {some(names)}, give root={str(folder)!r}"
    return "give as `root` the folder that holds domains/"


def _anchored(folder: str | os.PathLike[str]) -> Path:
    """Make a path absolute, and follow every link in it but the last, which the tree must see to confine it."""
    path = Path(folder).absolute()
    return path.parent.resolve() / path.name
