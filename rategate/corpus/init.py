"""`init`: a domain that works as it is, copied from `starter/`, and the workflows that gate it.

Nothing that exists is overwritten, so it is safe to run again, and then adds only what is missing.
"""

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
DOMAIN = STARTER / "domain"
WHY = "# rategate hashes these files byte for byte, so git must leave their line ends alone.\n"


class Initialized(Struct, frozen=True):
    created: list[str]
    kept: list[str]
    outdated: list[str]  # the kept workflows whose base can lag behind a pull request's merge


def init(tree: Tree, name: str | None, github: bool) -> Initialized:
    done = Initialized([], [], [])
    wanted = _attributes(tree)
    for domain in [name] if name else tree.domains() or [DEFAULT_DOMAIN]:
        folder = f"domains/{domain}"
        if tree.entries(folder):
            done.kept.append(folder)
        else:
            files = [path for path in DOMAIN.rglob("*") if path.is_file()]
            create(tree, folder, {path.relative_to(DOMAIN).as_posix(): path.read_bytes() for path in files})
            done.created.append(folder)
        for axis in Axis:
            wanted[f"{folder}/recall/{axis.filename}"] = dump(empty_document())
    if github:
        for source, target in (("workflow.yml", "rategate.yml"), ("recheck.yml", "rategate-recheck.yml")):
            wanted[tree.name(tree.top / ".github/workflows" / target)] = _workflow(tree, source)
    for path, data in wanted.items():
        if tree.exists(path):
            done.kept.append(path)
            if path.endswith(".yml") and b"pull_request.base.sha" in (tree.root / path).read_bytes():
                done.outdated.append(path)
        else:
            store_file(tree, path, data)
            done.created.append(path)
    return done


def _workflow(tree: Tree, source: str) -> bytes:
    """With the project's folder in place of the dot, in case it is not the top of its repository."""
    here = json.dumps(tree.root.relative_to(tree.top).as_posix(), ensure_ascii=False)
    return os.fsencode((STARTER / source).read_text().replace('"."', here))


def _attributes(tree: Tree) -> dict[str, bytes]:
    """Beside a .gitattributes of the user's, the rule goes into domains/ instead."""
    rule = "domains/** -text"
    if tree.exists(".gitattributes") and rule.encode() not in tree.read(".gitattributes", limits.MANIFEST_BYTES):
        return {"domains/.gitattributes": f"{WHY}* -text\n".encode()}
    return {".gitattributes": f"{WHY}{rule}\n".encode()}
