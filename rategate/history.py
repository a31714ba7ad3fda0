"""A domain as it stood at the merge base: checked out to a scratch folder and loaded like any other."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from rategate import diff, git, manifests, snapshot
from rategate.changes import Diff
from rategate.manifests import DetectorManifest
from rategate.model import Problem
from rategate.snapshot import Snapshot
from rategate.tree import Tree

SYMLINK = "120000"


def compare(head: Snapshot, ref: str, alpha: float) -> Diff:
    root, name = head.domain.tree.root, head.domain.name
    commit = git.merge_base(root, ref)
    top = git.toplevel(root)
    with tempfile.TemporaryDirectory(prefix="rategate-") as scratch:
        checkout = _Checkout(top, commit, Path(scratch).resolve())
        inner = checkout.top / root.relative_to(top)
        checkout.fetch([inner / "domains" / name])
        base = None
        if (inner / "domains" / name).is_dir():
            checkout.fetch(_named_files(Tree(inner, checkout.top), name))
            base = snapshot.take(Tree(inner, checkout.top), name, head.recall.policy)
    return diff.against_base(base, head, f"against {ref} (merge base {commit[:10]})", alpha)


class _Checkout:
    """Only the wanted parts of a commit, through an index of its own: the user's is never touched."""

    def __init__(self, repo: Path, commit: str, scratch: Path) -> None:
        self.repo, self.top = repo, scratch / "tree"
        self.env = {"GIT_INDEX_FILE": str(scratch / "index")}
        git.git(repo, "read-tree", commit, env=self.env)
        listing = os.fsdecode(git.git(repo, "ls-files", "--stage", "-z", env=self.env))
        entries = [entry.split("\t", 1) for entry in listing.split("\0") if entry]
        self.links = [path for info, path in entries if info.startswith(SYMLINK)]
        self.waiting = {path for _, path in entries}
        self._write(self.links)

    def fetch(self, wanted: list[Path]) -> None:
        """Check out these files and folders, and whatever the links among them lead to."""
        prefixes: tuple[str, ...] = ()
        while fresh := {self._prefix(path) for path in wanted} - {*prefixes}:
            prefixes += tuple(fresh)
            wanted = [self.top / link for link in self.links if link.startswith(prefixes)]
        self._write([path for path in self.waiting if f"{path}/".startswith(prefixes)])

    def _prefix(self, path: Path) -> str:
        return Path(os.path.relpath(os.path.realpath(path), self.top)).as_posix() + "/"

    def _write(self, paths: list[str]) -> None:
        self.waiting.difference_update(paths)
        names = os.fsencode("".join(f"{path}\0" for path in sorted(paths)))
        git.git(self.repo, "checkout-index", f"--prefix={self.top}/", "-z", "--stdin", stdin=names, env=self.env)


def _named_files(tree: Tree, name: str) -> list[Path]:
    """Prompts and bound files, which may lie anywhere in the repository."""
    paths = []
    with suppress(Problem):  # the snapshot reports these
        for folder in tree.folders(tree.domain(name) / "detectors"):
            with suppress(Problem):
                manifest = manifests.load(tree, folder / "detector.json", DetectorManifest)
                named = filter(None, [manifest.prompt, *(manifest.binds or ())])
                paths += [Path(os.path.normpath(folder / path)) for path in named]
    return paths
