"""A domain as it stood at the merge base, read like the working tree and compared with it."""

import os
import shutil
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from rategate.diff import compare as diff
from rategate.diff.changes import Diff
from rategate.gate import snapshot
from rategate.gate.snapshot import Snapshot
from rategate.storage import git
from rategate.storage.tree import Kind, Tree
from rategate.terms import Cause, RategateError

KINDS: dict[str, Kind] = {"040000": "folder", "120000": "link"}
SUBMODULE = "160000"


def compare(head: Snapshot, base: str, alpha: float) -> Diff:
    """The diff against a base. When git cannot give the base, the diff fails and says why."""
    root, name = head.domain.tree.root, head.domain.name
    try:
        commit = git.merge_base(root, base)
        with tempfile.TemporaryDirectory(prefix="rategate-") as scratch:
            past = CommitTree(root, commit, Path(scratch), name)
            before = snapshot.take(past, name, head.recall.policy) if name in past.domain_names() else None
            removed = set(past.domain_names()) - set(head.domain.tree.domain_names())
    except RategateError as error:
        return Diff(f"against {base}", alpha, {}, problems=[Cause(str(error))])
    found = diff.against_base(before, head, f"against {base} (merge base {commit[:10]})", alpha)
    found.notes.extend(f"the domain {gone} was removed, with all that it measured" for gone in sorted(removed))
    return found


class CommitTree(Tree):
    """An unchanged file is read in place. A changed one is checked out to `scratch`, through git's filters."""

    def __init__(self, root: Path, commit: str, scratch: Path, domain: str) -> None:
        super().__init__(root, git.toplevel(root))
        self._commit, self._scratch = commit, scratch
        self._folders: dict[str, dict[str, Kind]] = defaultdict(dict)
        self._submodules = set()
        for entry in git.names(self.top, "ls-tree", "-r", "-t", "-z", commit):
            path = self._absolute(entry.partition("\t")[2])
            folder, name = os.path.split(path)
            self._folders[folder][name] = KINDS.get(entry[:6], "file")
            if entry.startswith(SUBMODULE):
                self._submodules.add(path)
        # git writes to its index even to compare, so it gets a copy of the user's.
        self._index = {"GIT_INDEX_FILE": str(scratch / "index")}
        with suppress(FileNotFoundError):
            shutil.copy2(self.top / git.line(self.top, "rev-parse", "--git-path", "index"), scratch / "index")
        options = "--name-only", "--no-renames", "--diff-filter=a", "-z"
        self._changed = set(map(self._absolute, git.names(self.top, "diff", *options, commit, "--", env=self._index)))
        git.git(self.top, "read-tree", commit, env=self._index)
        inside = os.path.join(self.domain(domain), "")
        self._check_out([path for path in self._changed if path.startswith(inside)])

    def _kind(self, real: str) -> Kind | None:
        folder, name = os.path.split(real)
        return self._folders[folder].get(name)

    def _list(self, real: str) -> dict[str, Kind]:
        return self._folders[real]

    def _follow(self, path: str) -> str:
        if path in self._submodules:
            raise RategateError(f"{self.name(Path(path))} is a submodule, whose files at the base cannot be read")
        if self._kind(path) != "link":
            return path
        target = git.line(self.top, "cat-file", "blob", f"{self._commit}:{self._relative(path)}")
        self._real[path] = path  # where a loop of links ends
        return self._resolve(os.path.normpath(os.path.join(os.path.dirname(path), target)))

    def _source(self, real: str) -> str:
        if self._kind(real) != "file":
            return str(self._scratch / "absent")
        if real not in self._changed:
            return real
        copy = self._scratch / "files" / self._relative(real)
        if not copy.exists():
            self._check_out([real])
        return str(copy)

    def _check_out(self, paths: list[str]) -> None:
        names = os.fsencode("".join(f"{self._relative(path)}\0" for path in paths))
        prefix = f"--prefix={self._scratch / 'files'}/"
        git.git(self.top, "checkout-index", prefix, "-z", "--stdin", stdin=names, env=self._index)

    def _absolute(self, name: str) -> str:
        return self._top + name.replace("/", os.sep)

    def _relative(self, path: str) -> str:
        return path[len(self._top) :].replace(os.sep, "/")
