"""What a cell is: the fix that it came from, so that a person can check its sentence against the code.

It is read from the domain alone, with no repository. `add` gives each cell of a shared scene its own `fix_diff`. Where
there is none, the scene's patch stands in, cut down to the cell's files.
"""

import re

from msgspec import Struct

from rategate.gate.model import Cell, Domain
from rategate.gate.outcome import sentence_of
from rategate.gate.terms import Axis
from rategate.report.explain import unified

FILE_HEADER = re.compile(r"(?m)^(?=diff --git )")
FILE_NAME = re.compile(r'(?m)^(?:--- "?a|\+\+\+ "?b)/(.*?)"?\t?$')


class About(Struct, frozen=True):
    title: str | None
    commit: str | None
    files: list[str]
    says: str | None
    fix: list[str]  # the lines of a unified diff from the flawed side to the safe one
    shared: bool = False  # the diff may also hold the fixes of the scene's other cells


def about(cell: Cell, domain: Domain) -> About:
    files, fix, shared = list(dict.fromkeys(cell.file_names())), [], False
    if cell.scene:
        patch, shared = _patch_of(cell, domain)
        by_file = _by_file(patch)
        files = files or list(by_file)
        fix = [line for name, lines in by_file.items() if name in files or not shared for line in lines]
    elif len(cell.artifacts) == len(Axis):
        flawed, safe = cell.artifacts[Axis.RECALL].files, cell.artifacts[Axis.PRECISION].files
        for name in sorted(flawed.keys() | safe.keys()):
            fix += unified(name, flawed.get(name, b""), safe.get(name, b""))
    return About(cell.title, cell.fix_sha, files, sentence_of(cell.rule), fix, shared)


def _patch_of(cell: Cell, domain: Domain) -> tuple[str, bool]:
    """Return the patch that mends a scene's cell, and whether other cells share it. A one-sided cell has none."""
    if cell.fix_diff:
        return "\n".join(cell.fix_diff), False
    if not (cell.scene and cell.scene.patch and all(map(cell.counts_on, Axis))):
        return "", False
    sharing = sum(other.scene is cell.scene for other in domain.cells.values())
    return cell.scene.patch.decode(errors="backslashreplace"), sharing > 1


def _by_file(patch: str) -> dict[str, list[str]]:
    """Split a patch by file. Each part begins at the line that names its file, so a binary file has none."""
    parts = {}
    for part in FILE_HEADER.split(patch):
        if name := FILE_NAME.search(part):
            parts[name[1]] = part[name.start() :].splitlines()
    return parts
