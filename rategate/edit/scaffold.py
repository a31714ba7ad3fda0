"""`init`: a domain that works as it is. Nothing that exists is overwritten."""

import json
import os
from pathlib import Path

from rategate import limits
from rategate.domain.records import empty_document
from rategate.storage.parsing import dump
from rategate.storage.tree import Tree
from rategate.terms import Axis

DEFAULT_DOMAIN = "security"
STARTER = Path(__file__).parent / "starter"
WHY = "# rategate hashes these files byte for byte, so git must leave their line ends alone.\n"


def init(tree: Tree, name: str | None, github: bool) -> list[str]:
    """Write what is missing, and return what to tell the user."""
    lines = []
    wanted = _attributes(tree)
    for domain in [name] if name else tree.domain_names() or [DEFAULT_DOMAIN]:
        folder = tree.domain(domain)
        if tree.entries(folder):
            lines.append(f"kept {tree.name(folder)}, which exists")
        else:
            source = STARTER / "domain"
            found = (path for path in source.rglob("*") if path.is_file())
            tree.create(folder, {path.relative_to(source).as_posix(): path.read_bytes() for path in found})
            lines.append(f"created {tree.name(folder)}, with one cell and one detector")
        wanted |= {folder / "recall" / axis.filename: dump(empty_document()) for axis in Axis}
    if github:
        here = json.dumps(tree.root.relative_to(tree.top).as_posix(), ensure_ascii=False)
        workflow = (STARTER / "workflow.yml").read_text().replace('"."', here)
        wanted[tree.top / ".github" / "workflows" / "rategate.yml"] = os.fsencode(workflow)
    for path, data in wanted.items():
        if os.path.lexists(path):
            lines.append(f"kept {tree.name(path)}, which exists")
        else:
            tree.write(path, data)
            lines.append(f"created {tree.name(path)}")
    return [*lines, "", *_next_steps(github)]


def _attributes(tree: Tree) -> dict[Path, bytes]:
    """Beside a .gitattributes of the user's, the rule goes into domains/ instead."""
    path, rule = tree.root / ".gitattributes", "domains/** -text\n"
    if not os.path.lexists(path) or rule.strip().encode() in tree.read(path, limits.MANIFEST_BYTES):
        return {path: (WHY + rule).encode()}
    return {tree.root / "domains" / ".gitattributes": (WHY + "* -text\n").encode()}


def _next_steps(github: bool) -> list[str]:
    steps = [
        "rategate check: see what is measured and what is pending",
        "in the detector's folder, put your prompt, and your model and server in detector.json",
        "rategate add ID --class CLASS --from-fix SHA --symbol NAME: make a cell from a past fix",
        "rategate roll: measure both axes; then commit domains/",
        "rategate report: write the verification record",
    ]
    if github:
        steps.append("on GitHub, set the repository variable RATEGATE_SOURCE to rategate's git+URL@COMMIT")
    return ["next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))]
