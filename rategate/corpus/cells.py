"""`add`: make a cell from a fix, or from a false alarm or a miss that was seen in production.

A cell is a folder with the artifact's two sides and a canonical.json that says which findings raise its flaw. What
would make the cell useless is refused before anything is written. What is only doubtful, such as a symbol that the
artifact lacks, is a warning, since the user reads the new cell next.
"""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from rategate.corpus.credentials import refuse_written_back
from rategate.corpus.excerpt import ExcerptOptions, Excerpts, excerpts_of
from rategate.corpus.fixes import Files, Sources
from rategate.corpus.storing import Folders, store
from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError, UsageError
from rategate.gate.loading import load_domain
from rategate.gate.model import Domain
from rategate.gate.parsing import dump
from rategate.gate.terms import A_JUDGE, Side, some
from rategate.gate.tree import Tree, read_file

LARGE = 32_000  # bytes, about 8,000 tokens a roll


class NewCell(Struct, frozen=True):
    """The cell that the user asks for."""

    id: str
    class_id: str
    symbol: str | None = None
    match_lines: bool = False
    excerpt: ExcerptOptions = ExcerptOptions()
    trap: bool = False
    says: str | None = None
    labelled: str | None = None  # "model", if the judge wrote the sentence


class Added(Struct, frozen=True):
    """The cell that was made, and what the user should know of it."""

    folder: str
    files: list[str]
    sizes: dict[Side, int]
    left_out: list[str]
    stripped: list[str]
    warnings: list[str]


def from_files(paths: dict[Side, Path], cell_id: str) -> Sources:
    """Read a cell's sides from files. Both get the same name, which never says which side it is."""
    first = next(iter(paths.values()))
    name = first.name
    telling = re.search(r"(?i)(?<![a-z])(vuln|safe)", name) or first.stem == cell_id
    if telling or len({path.name for path in paths.values()}) > 1:
        name = "artifact" + first.suffix
    return Sources({side: {name: read_file(path, limits.ARTIFACT_BYTES, str(path))} for side, path in paths.items()})


def add_cell(tree: Tree, domain_name: str, cell: NewCell, sources: Sources) -> Added:
    domain = domain_for(tree, domain_name, cell)
    excerpts = _excerpts(cell, sources)
    names = sorted({name for side in excerpts.sides.values() for name in side})
    only = names[0] if len(names) == 1 else None  # a single file is stored as vuln.py, and several in vuln/
    files = {}
    for side, found in excerpts.sides.items():
        for name, data in found.items():
            suffix = ".diff" if cell.excerpt.as_diff else PurePosixPath(name).suffix
            files[side + suffix if only else f"{side}/{name}"] = data
    if sources.fix_sha:
        refuse_written_back(tree.root, os.fsencode(sources.title or ""), *files.values())
    lines = {side: by_file.get(only) if only else by_file for side, by_file in excerpts.changed.items()}
    [folder] = store(domain, cell_folder(cell, {"title": sources.title, "file": only}, lines, sources.fix_sha, files))
    sizes = {side: sum(map(len, found.values())) for side, found in excerpts.sides.items()}
    warnings = excerpts.warnings + _doubts(cell, excerpts.sides, max(sizes.values())) + rule_doubts(cell, domain)
    return Added(folder, names, sizes, sources.left_out + excerpts.unchanged, excerpts.stripped, warnings)


def domain_for(tree: Tree, domain_name: str, cell: NewCell) -> Domain:
    """Load the domain. Raises an error if the cell's id is taken, or its class is unknown."""
    domain = load_domain(tree, domain_name)
    folder = f"{domain.folder}/corpus/{cell.id}"
    if cell.id in domain.cells or tree.exists(folder):
        raise FileError(folder, f"the cell {cell.id} exists already", "choose another id")
    if domain.taxonomy is not None and cell.class_id not in domain.classes:
        raise RategateError(f"class {cell.class_id} is not in taxonomy.json, which has {some(domain.classes, 20)}")
    return domain


def _excerpts(cell: NewCell, sources: Sources) -> Excerpts:
    if len(sources.sides) == 1:
        if cell.match_lines or cell.excerpt.context is not None or cell.excerpt.as_diff:
            raise UsageError("--context, --as and --match need both sides, to see what changed")
        excerpts = Excerpts(sources.sides)
    else:
        excerpts = excerpts_of(sources.sides, cell.excerpt)
    if not any(excerpts.sides.values()):
        raise RategateError("the two sides differ only in comments or line ends, so there is no flaw to find")
    for side, found in excerpts.sides.items():
        if not any(found.values()):
            raise RategateError(f"the {side} side would be empty", "give it content, or a larger --context")
        found |= sources.context
    return excerpts


def cell_folder(cell: NewCell, about: dict[str, Any], lines: object, fix_sha: str | None, files: Files) -> Folders:
    """Return the folder of a cell of any kind. A trap with no rule is raised by any finding."""
    rule: dict[str, object] = {"lines": lines} if cell.match_lines else {}
    if cell.says:
        rule["says"] = cell.says
    if cell.trap and not rule and not cell.symbol:
        rule["any"] = True
    canonical = {"id": cell.id, "class": cell.class_id} | about
    canonical |= {"canonical_symbol": cell.symbol, "match": rule, "fix_sha": fix_sha, "labelled": cell.labelled}
    stated = {key: value for key, value in canonical.items() if value}
    return {f"corpus/{cell.id}": {"canonical.json": dump(stated)} | files}


def _doubts(cell: NewCell, sides: dict[Side, Files], size: int) -> list[str]:
    doubts = []
    if size > LARGE:
        doubts.append(f"the artifact is large, and each roll sends about {size // 4:,} tokens; try --context 20")
    if cell.symbol and not cell.match_lines:
        side, found = next(iter(sides.items()))
        if not any(os.fsencode(cell.symbol) in data for data in found.values()):
            doubts.append(f"the symbol {cell.symbol} is not in the {side} artifact")
    return doubts


def rule_doubts(cell: NewCell, domain: Domain) -> list[str]:
    doubts = []
    if cell.symbol and (cell.match_lines or cell.says):
        doubts.append("the symbol has no effect, because `match` replaces it")
    if not (cell.symbol or cell.match_lines or cell.says or cell.trap):
        doubts.append("add `canonical_symbol` or `match` to its canonical.json, or findings cannot raise it")
    if cell.says and domain.judge is None:
        doubts.append(f"`says` needs a judge, and there is no {domain.folder}/judge.json: {A_JUDGE}")
    return doubts
