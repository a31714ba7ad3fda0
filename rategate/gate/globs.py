"""Globs, which route cells to a detector, place a rule's findings, and name a detector's own files.

All are written alike: `*`, `?`, `[abc]`, `{ts,tsx}`, and `**/` for any number of folders, or none. The standard
library does the matching, since the gate must run with no further package.

When a path is tested, `*` may also cross a `/`: a glob that missed a finding would make a flagged twin look clean.
When the files of `binds` are listed, it may not: a file that joined the list would make every record STALE.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from itertools import islice, product

from rategate.gate import limits
from rategate.gate.errors import FileError
from rategate.gate.tree import Tree

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def is_glob(text: str) -> bool:
    return any(sign in text for sign in "*?[") or _BRACES.search(text) is not None


def check_glob(glob: str) -> None:
    """Refuse a glob with so many alternatives that trying them all would hang."""
    if glob.count("{") + glob.count("**/") > limits.NESTING or any(islice(_forms(glob), limits.GLOB_FORMS, None)):
        raise ValueError(f"the glob `{glob}` has too many alternatives: write it as several globs")


def matches(glob: str, path: str) -> bool:
    return glob == path or bool(select(glob, [path]))  # a path such as app/[id].ts matches itself


def select(glob: str, paths: Collection[str]) -> set[str]:
    """Return the paths that a glob matches. `test_*.py` matches at any depth, and `src/` matches all below it."""
    if is_glob(glob) and "/" not in glob:
        glob = f"**/{glob}"
    if glob.endswith("/"):
        glob += "*"
    return {path for form in _forms(glob.removeprefix("./")) for path in paths if fnmatchcase(path, form)}


def find(tree: Tree, home: str, glob: str) -> list[str]:
    """List the files that a glob names, as paths from the folder `home`."""
    found: set[str] = set()
    for choice in _without_braces(glob):
        found.update(_descend(tree, home, ".", choice.split("/")))
    return sorted(found)


def _forms(glob: str) -> Iterator[str]:
    """Yield the plain patterns that a glob stands for."""
    for choice in _without_braces(glob):
        template = choice.replace("%", "%%").replace("**/", "%s")
        for folders in product(["", "*/"], repeat=choice.count("**/")):
            yield template % folders


def _without_braces(glob: str) -> Iterator[str]:
    before, *rest = _BRACES.split(glob, maxsplit=1)
    if not rest:
        yield glob
        return
    for choice in rest[0].split(","):
        yield from _without_braces(before + choice + rest[1])


def _descend(tree: Tree, home: str, at: str, parts: list[str]) -> Iterator[str]:
    """Yield the files below `at` that match the remaining parts of a glob. `**` follows no link."""
    part, rest = parts[0], parts[1:]
    folder = tree.name(f"{home}/{at}")
    if at.count("/") > limits.NESTING:
        raise FileError(folder, f"is nested more than {limits.NESTING} levels deep")
    if part == ".." and rest:
        yield from _descend(tree, home, posixpath.normpath(f"{at}/.."), rest)
        return
    if part == "**":
        yield from _descend(tree, home, at, rest or ["*"])
    for name, kind in tree.entries(folder).items():
        path = posixpath.normpath(f"{at}/{name}")
        if name == ".git" or not fnmatchcase(name, part):
            continue
        if part == "**":
            if kind == "folder":
                yield from _descend(tree, home, path, parts)
        elif not tree.is_folder(f"{folder}/{name}"):
            if not rest:
                yield path
        elif rest:
            yield from _descend(tree, home, path, rest)
