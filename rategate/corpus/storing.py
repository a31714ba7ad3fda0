"""Store a new scene and its cells: all of them or none, and only where git will commit them.

They are several folders, so no one rename can put them in place. They are first made whole in one hidden folder, and
then moved out of it. If a kill comes between two moves, the next `add` makes the rest.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from rategate.gate.errors import FileError, GitError
from rategate.gate.model import Domain
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.writing import create, writing

Folders = dict[str, dict[str, bytes]]  # each folder's files, by its path in the domain, such as corpus/ID
WAITING = ".adding-"


def store(domain: Domain, folders: Folders) -> list[str]:
    """Make these new folders, and return their paths."""
    tree, paths = domain.tree, [f"{domain.folder}/{folder}" for folder in folders]
    if taken := [path for path in paths if tree.exists(path)]:
        raise FileError(taken[0], "exists already", "give it, or the new cell, another id")
    files = {f"{folder}/{name}": data for folder in folders for name, data in folders[folder].items()}
    _refuse_ignored(domain, [f"{domain.folder}/{name}" for name in files])
    create(tree, f"{domain.folder}/{WAITING}{os.urandom(6).hex()}", files)
    finish_storing(tree, domain.name)
    return paths


def finish_storing(tree: Tree, name: str) -> None:
    """Move every folder that waits into its place. Scenes go first, since a cell without its scene is an error."""
    home = f"domains/{name}"
    for found in Path(tree.locate(home)).glob(f"{WAITING}*"):
        waiting = f"{home}/{found.name}"
        for kind in ("scenes", "corpus"):
            for folder in tree.folders(f"{waiting}/{kind}"):
                with writing(f"{home}/{kind}/{folder}"), suppress(FileNotFoundError):  # another `add` moved it
                    os.makedirs(tree.locate(f"{home}/{kind}"), exist_ok=True)
                    os.rename(tree.locate(f"{waiting}/{kind}/{folder}"), tree.locate(f"{home}/{kind}/{folder}"))
        shutil.rmtree(found, ignore_errors=True)


def _refuse_ignored(domain: Domain, paths: list[str]) -> None:
    """Raise an error if git ignores one of these files, as CI would lack it. A domain may be ignored as a whole."""
    command = "--no-literal-pathspecs", "check-ignore", "-z", "--stdin"
    try:
        ignored = os.fsdecode(git.run(domain.tree.root, *command, stdin=[domain.folder, *paths])).split("\0")
    except GitError:  # nothing is ignored, or this is no repository
        return
    if ignored[0] != domain.folder:
        kind = ignored[0].removeprefix(domain.folder).split("/")[1]
        fix = f"add the lines `!/{kind}/` and `!/{kind}/**` to {domain.folder}/.gitignore, and run this again"
        raise FileError(ignored[0], "would be ignored by git, so CI would lack it", fix)
