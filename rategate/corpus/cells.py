"""`add`: make a cell from a fix, or from a false alarm or a miss that was seen in production."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from rategate.corpus.excerpt import Shape, Shaped, shape
from rategate.corpus.fixes import Files, Sources
from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError, UsageError
from rategate.gate.loading import load_domain
from rategate.gate.model import Domain
from rategate.gate.parsing import dump
from rategate.gate.terms import A_JUDGE, Side, some
from rategate.gate.tree import Tree, read_file
from rategate.history.writing import create

LARGE = 32_000  # bytes, about 8,000 tokens a roll


class NewCell(Struct, frozen=True):
    id: str
    class_id: str
    symbol: str | None = None
    match_lines: bool = False
    shape: Shape = Shape()
    trap: bool = False
    says: str | None = None


class Added(Struct, frozen=True):
    folder: str
    files: list[str]
    sizes: dict[Side, int]
    left_out: list[str]
    stripped: list[str]
    warnings: list[str]


def from_files(paths: dict[Side, Path], cell_id: str) -> Sources:
    """Both sides get one name, and never one that says which side it is."""
    first = next(iter(paths.values()))
    name = first.name
    telling = re.search(r"(?i)(?<![a-z])(vuln|safe)", name) or first.stem == cell_id
    if telling or len({path.name for path in paths.values()}) > 1:
        name = "artifact" + first.suffix
    return Sources({side: {name: read_file(path, limits.ARTIFACT_BYTES, str(path))} for side, path in paths.items()})


def domain_for(tree: Tree, domain_name: str, cell: NewCell) -> Domain:
    """The domain, if it can take the cell."""
    domain = load_domain(tree, domain_name)
    folder = f"{domain.folder}/corpus/{cell.id}"
    if cell.id in domain.cells or tree.exists(folder):
        raise FileError(folder, f"the cell {cell.id} exists already", "choose another id")
    if domain.taxonomy is not None and cell.class_id not in domain.classes:
        raise RategateError(f"class {cell.class_id} is not in taxonomy.json, which has {some(domain.classes, 20)}")
    return domain


def rule_of(cell: NewCell, lines: dict[str, Any]) -> dict[str, Any]:
    rule = lines if cell.match_lines else {}
    return rule | {"says": cell.says} if cell.says else rule


def rule_doubts(cell: NewCell, domain: Domain) -> list[str]:
    doubts = []
    if cell.symbol and (cell.match_lines or cell.says):
        doubts.append("`match` replaces the symbol, which so has no effect")
    if not (cell.symbol or cell.match_lines or cell.says or cell.trap):
        doubts.append("add `canonical_symbol` or `match` to its canonical.json, or findings cannot raise it")
    if cell.says and domain.judge is None:
        doubts.append(f"`says` needs a judge, and there is no {domain.folder}/judge.json: {A_JUDGE}")
    return doubts


def add_cell(tree: Tree, domain_name: str, cell: NewCell, sources: Sources) -> Added:
    domain = domain_for(tree, domain_name, cell)
    folder = f"{domain.folder}/corpus/{cell.id}"
    shaped = _shaped(cell, sources)
    names = sorted({name for side in shaped.sides.values() for name in side})
    canonical = {
        "id": cell.id,
        "class": cell.class_id,
        "title": sources.title,
        "file": names[0] if len(names) == 1 else None,
        "canonical_symbol": cell.symbol,
        "match": rule_of(cell, _match(shaped, names)),
        "fix_sha": sources.fix_sha,
    }
    contents = {"canonical.json": dump({key: value for key, value in canonical.items() if value})}
    for side, found in shaped.sides.items():
        for name, data in found.items():
            suffix = ".diff" if cell.shape.as_diff else PurePosixPath(name).suffix
            contents[side + suffix if len(names) == 1 else f"{side}/{name}"] = data
    create(tree, folder, contents)
    sizes = {side: sum(map(len, found.values())) for side, found in shaped.sides.items()}
    warnings = shaped.warnings + _doubts(cell, shaped.sides, max(sizes.values())) + rule_doubts(cell, domain)
    return Added(folder, names, sizes, sources.left_out + shaped.unchanged, shaped.stripped, warnings)


def _shaped(cell: NewCell, sources: Sources) -> Shaped:
    if len(sources.sides) == 1:
        if cell.match_lines or cell.shape != Shape():
            raise UsageError("--context, --as, --strip-comments and --match need both sides, to see what changed")
        shaped = Shaped(sources.sides)
    else:
        shaped = shape(sources.sides, cell.shape)
    if not any(shaped.sides.values()):
        raise RategateError("the two sides differ only in comments or line ends, so there is no flaw to find")
    for side, found in shaped.sides.items():
        if not any(found.values()):
            raise RategateError(f"the {side} side would be empty", "give it content, or a larger --context")
        found |= sources.context
    return shaped


def _match(shaped: Shaped, names: list[str]) -> dict[str, Any]:
    if len(names) > 1:
        return {"lines": shaped.changed}
    return {"lines": {side: by_file.get(names[0]) for side, by_file in shaped.changed.items()}}


def _doubts(cell: NewCell, sides: dict[Side, Files], size: int) -> list[str]:
    doubts = []
    if size > LARGE:
        doubts.append(f"the artifact is large, and each roll sends about {size // 4:,} tokens; try --context 20")
    if cell.symbol and not cell.match_lines:
        side, found = next(iter(sides.items()))
        if not any(os.fsencode(cell.symbol) in data for data in found.values()):
            doubts.append(f"the symbol {cell.symbol} is not in the {side} artifact")
    return doubts
