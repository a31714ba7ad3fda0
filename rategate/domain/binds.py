"""The files that an entry of `binds` stands for: one file, a folder's, or a glob's."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from rategate import limits
from rategate.errors import FileError
from rategate.storage.tree import Tree


def expand(tree: Tree, home: str, entry: str) -> dict[str, str]:
    """Each file's path from the detector's folder, which is hashed, and the name of its copy beside the artifact."""
    path = posixpath.normpath(entry)
    if re.search(r"[*?[]", path) and not tree.exists(tree.name(f"{home}/{path}")):
        names = sorted(set(_glob(tree, home, ".", path.split("/"))))
    elif tree.is_folder(folder := tree.name(f"{home}/{path}")):
        names = [posixpath.normpath(f"{path}/{inner}") for inner in tree.walk(folder)]
    else:
        return {entry: posixpath.basename(path) if path.startswith("../") else path}
    return {name: re.sub(r"^(\.\./)+", "", name) for name in names}


def _glob(tree: Tree, home: str, at: str, parts: list[str]) -> Iterator[str]:
    """`*` stays within one name, and `**` stands for any number of folders."""
    part, rest = parts[0], parts[1:]
    folder = tree.name(f"{home}/{at}")
    if at.count("/") > limits.NESTING:
        raise FileError(folder, f"is nested more than {limits.NESTING} levels deep")
    if part == "..":
        yield from _glob(tree, home, posixpath.normpath(f"{at}/.."), rest)
        return
    if part == "**":
        yield from _glob(tree, home, at, rest or ["*"])
    for name, kind in tree.entries(folder).items():
        path = posixpath.normpath(f"{at}/{name}")
        if name == ".git" or not fnmatchcase(name, part):
            continue
        if part == "**":
            if kind == "folder":
                yield from _glob(tree, home, path, parts)
        elif not tree.is_folder(f"{folder}/{name}"):
            if not rest:
                yield path
        elif rest:
            yield from _glob(tree, home, path, rest)
