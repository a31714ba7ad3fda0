"""Write a domain's verification record, or see that the committed one is current."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Literal

from msgspec import Struct

from rategate import limits, seal
from rategate.check import run_gates
from rategate.gate.verdicts import Policy
from rategate.report import notebook
from rategate.storage import files
from rategate.storage.tree import Tree
from rategate.writing import write_file


class Page(Struct, frozen=True):
    name: str
    state: Literal["written", "up to date", "out of date", "missing"]
    green: bool = False


def write(tree: Tree, domain: str, floor: Fraction, base: str | None, output: Path | None) -> Page:
    from rategate.report import execution  # noqa: PLC0415 (Jupyter)

    name, path = _place(tree, domain, output)
    parameters = {"root": str(tree.root), "domain": domain, "floor": str(floor), "base": base}
    page = execution.page(notebook.record_cells(), parameters)
    write_file(path, page, name)
    sealed = seal.read(page)
    return Page(name, "written", sealed is not None and sealed.green)


def verify(tree: Tree, domain: str, floor: Fraction, base: str | None, output: Path | None) -> Page:
    name, path = _place(tree, domain, output)
    if not path.exists():
        return Page(name, "missing")
    page = files.read(path, limits.PAGE_BYTES, name)
    now = seal.of(run_gates(tree, domain, Policy(floor), base))
    if seal.read(page) != now or _notebook_changed(page, tree):
        return Page(name, "out of date")
    return Page(name, "up to date", now.green)


def _place(tree: Tree, domain: str, output: Path | None) -> tuple[str, Path]:
    if output:
        return str(output), output
    name = f"docs/validation/{domain}.html"
    return name, Path(tree.locate(name))


def _notebook_changed(page: bytes, tree: Tree) -> bool:
    """The first records name no notebook."""
    made_with = re.search(rb'<main [^>]*data-notebook="([0-9a-f]{64})"', page)
    if made_with is None or not notebook.belongs_to(tree.top):
        return False
    return made_with[1].decode() != notebook.fingerprint(notebook.record_cells())
