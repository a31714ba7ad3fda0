"""`init`: a domain that works as it is. Nothing that exists is overwritten."""

import json
import os
from pathlib import Path

from msgspec import Struct

from rategate.gate import limits
from rategate.gate.parsing import dump
from rategate.gate.terms import DEFAULT_DOMAIN, Axis
from rategate.gate.tree import Tree
from rategate.history.rebuild import empty_document
from rategate.history.writing import create, store_file

STARTER = Path(__file__).parent / "starter"
WHY = "# rategate hashes these files byte for byte, so git must leave their line ends alone.\n"


class Scaffolded(Struct, frozen=True):
    created: list[str]
    kept: list[str]


def init(tree: Tree, name: str | None, github: bool) -> Scaffolded:
    done = Scaffolded([], [])
    wanted = _attributes(tree)
    for domain in [name] if name else tree.domains() or [DEFAULT_DOMAIN]:
        folder = f"domains/{domain}"
        if tree.entries(folder):
            done.kept.append(folder)
        else:
            create(tree, folder, _starter_domain())
            done.created.append(folder)
        for axis in Axis:
            wanted[f"{folder}/recall/{axis.filename}"] = dump(empty_document())
    if github:
        for source, target in (("workflow.yml", "rategate.yml"), ("recheck.yml", "rategate-recheck.yml")):
            wanted[tree.name(tree.top / ".github/workflows" / target)] = _workflow(tree, source)
    for path, data in wanted.items():
        if tree.exists(path):
            done.kept.append(path)
        else:
            store_file(tree, path, data)
            done.created.append(path)
    return done


def _starter_domain() -> dict[str, bytes]:
    source = STARTER / "domain"
    return {path.relative_to(source).as_posix(): path.read_bytes() for path in source.rglob("*") if path.is_file()}


def _workflow(tree: Tree, source: str) -> bytes:
    here = json.dumps(tree.root.relative_to(tree.top).as_posix(), ensure_ascii=False)
    return os.fsencode((STARTER / source).read_text().replace('"."', here))


def _attributes(tree: Tree) -> dict[str, bytes]:
    """Beside a .gitattributes of the user's, the rule goes into domains/ instead."""
    rule = "domains/** -text"
    if tree.exists(".gitattributes") and rule.encode() not in tree.read(".gitattributes", limits.MANIFEST_BYTES):
        return {"domains/.gitattributes": f"{WHY}* -text\n".encode()}
    return {".gitattributes": f"{WHY}{rule}\n".encode()}
