"""The public Python interface: `run` gates one rate file, and `load` gives a domain as DataFrames.

Both are released, and neither prints nor writes. Only `load` needs pandas, so it imports that when called.
"""

import os
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rategate.compare.check import run_gates
from rategate.gate.errors import RategateError
from rategate.gate.loading import load_parts
from rategate.gate.records import share
from rategate.gate.snapshot import validate_named_file
from rategate.gate.terms import DEFAULT_FLOOR
from rategate.gate.tree import Tree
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
    """Check one domain, and give it as the DataFrames `records`, `rolls`, `findings`, `ledger` and `changes`.

    `root` holds `domains/`, and is by default the nearest such folder at or above the current one.
    `domain` is by default the first there. `base` is a git ref to compare with. `passed` and `problems` are
    what `rategate check` says with the same arguments. Writes nothing, and warns if a frame is incomplete.
    """
    from rategate.report.frames import Analysis  # noqa: PLC0415 (pandas)

    tree, policy = Tree.find(None if root is None else Path(root)), Policy(share(floor))
    if not tree.domains():
        raise RategateError(f"no domain in {tree.root / 'domains'}", _where_else(tree.root))
    first, *others = tree.pick(domain)
    check = run_gates(tree, first, policy, base)
    return Analysis(check, (run_gates(tree, name, policy, base, lean=True) for name in others))


def _where_else(root: Path) -> str:
    here = Path.cwd()
    nearby = [*root.parents, *root.glob("*/"), *root.glob("*/*/"), *root.parent.glob("*/"), here, *here.parents]
    for folder in nearby:
        if os.path.isdir(folder / "domains") and any((folder / "domains").glob("*/corpus")):
            return f"{folder} has domains/, so give root={str(folder)!r}"
    return "give as `root` the folder that holds domains/"


def _anchored(folder: str | os.PathLike[str]) -> Path:
    """Absolute, with every link resolved but the last, which the tree must see to confine it."""
    path = Path(folder).absolute()
    return path.parent.resolve() / path.name
