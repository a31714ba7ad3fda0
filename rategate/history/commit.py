"""A commit's files, read like the working tree's, so that one loader serves both sides of a comparison.

The index can be read in the same way, which tells a hook whether the commit is red as it is staged.
"""

import hashlib
import os
import shlex
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from rategate.gate import limits
from rategate.gate.errors import FileError, GitError, RategateError
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import some
from rategate.gate.tree import Disk, Kind, Tree, read_file
from rategate.history import git
from rategate.history.writing import writing

KINDS: dict[str, Kind] = {"040000": "folder", "120000": "link", git.SUBMODULE: "folder"}


class Commit:
    """The files of one commit, by the absolute paths that a checkout of it would give them.

    A file is read in place only if its bytes hash to the commit's blob. Any other is checked out to a
    scratch folder, through git's filters. The user's index is never asked, and never written.
    """

    def __init__(self, top: Path, sha: str) -> None:
        self.top, self.sha = top, sha
        self.folders: dict[str, dict[str, Kind]] = defaultdict(dict)
        self.objects: dict[str, str] = {}
        self.submodules: set[str] = set()
        self._attributes: list[str] = []
        self._top = os.path.join(top, "")
        for name, blob in git.files(top, "-t", sha).items():
            path = self._top + name.replace("/", os.sep)
            folder, _, last = path.rpartition(os.sep)
            self.folders[folder][last] = KINDS.get(blob.mode, "file")
            self.objects[path] = blob.id
            if blob.mode == git.SUBMODULE:
                self.submodules.add(path)
            if last == ".gitattributes" and blob.is_file:
                self._attributes.append(path)
        self._sources: dict[str, str] = {}
        with writing("a temporary folder"):
            self._scratch = tempfile.mkdtemp(prefix="rategate-")
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

    def kind(self, path: str) -> Kind | None:
        folder, _, name = path.rpartition(os.sep)
        return self.folders[folder].get(name)

    def link_target(self, path: str) -> str:
        return git.line(self.top, "cat-file", "blob", self.objects[path])

    def source(self, path: str) -> str:
        """Return a file on disk that holds what the commit has at this path."""
        if path not in self._sources:
            if self.kind(path) != "file":
                return os.path.join(self._scratch, "absent")
            self.fetch([path])
        return self._sources[path]

    def submodule(self, path: str) -> "Commit":
        """Return a submodule's files, at the commit that this commit records for it."""
        folder, sha = Path(path), self.objects[path]
        name = shlex.quote(self._name(path))
        if not (folder / ".git").exists():
            raise RategateError(f"the submodule {name} is not here", f"run `git submodule update --init {name}`")
        if git.commit(folder, sha) is None:
            what = f"the base's commit of the submodule {name} is not fetched"
            raise RategateError(what, f"run `git -C {name} fetch origin {sha}`")
        return Commit(folder, sha)

    def holds(self, path: str, data: bytes) -> bool:
        return self.kind(path) == "file" and _is_blob(data, self.objects[path])

    def fetch(self, paths: Iterable[str]) -> None:
        """Find a source for each of these files, asking git for all of them at once."""
        wanted = []
        for path in paths:
            if path in self._sources or self.kind(path) != "file":
                continue
            if holds_blob(path, self.objects[path]):
                self._sources[path] = path
            else:
                wanted.append(path)
        if wanted:
            self._check_out(wanted)

    def _check_out(self, paths: list[str]) -> None:
        """Check files out to the scratch folder, from an index of just them and the .gitattributes files."""
        copies, index = os.path.join(self._scratch, "files", ""), os.path.join(self._scratch, "index")
        entries = [f"100644 {self.objects[path]}\t{self._name(path)}" for path in self._attributes + paths]
        git.run(self.top, "update-index", "-z", "--index-info", stdin=entries, index=index)
        names = [self._name(path) for path in paths]
        git.run(self.top, "checkout-index", f"--prefix={copies}", "-z", "--stdin", stdin=names, index=index)
        for path in paths:
            self._sources[path] = copies + path.removeprefix(self._top)

    def _name(self, path: str) -> str:
        return path.removeprefix(self._top).replace(os.sep, "/")


def holds_blob(path: str, object_id: str) -> bool:
    """Whether the file at this path has exactly the bytes of this git object."""
    try:
        data = read_file(path, limits.LOG_BYTES, path)
    except FileError:
        return False
    return _is_blob(data, object_id)


def _is_blob(data: bytes, object_id: str) -> bool:
    digest = hashlib.new(git.hash_name(object_id), b"blob %d\0" % len(data))
    digest.update(data)
    return digest.hexdigest() == object_id


class CommitTree(Tree):
    def __init__(self, root: Path, commit: Commit, disk: Disk | None = None) -> None:
        super().__init__(root, commit.top, disk=disk)
        self._commits = {"": commit}  # and each submodule that a path has led into, by its folder

    def prepare(self, folder: str, in_hand: Mapping[str, bytes]) -> set[str]:
        """Fetch a folder's files with one call of git, less those in hand. Return the names at which the two differ."""
        real = os.path.join(self.locate(folder), "")
        commit = self._holder(real)
        files = [path for path in commit.objects if path.startswith(real) and commit.kind(path) != "folder"]
        paths = {f"{folder}/{path.removeprefix(real)}": path for path in files}
        same = {name for name in paths.keys() & in_hand.keys() if commit.holds(paths[name], in_hand[name])}
        commit.fetch(path for name, path in paths.items() if name not in same)
        return (paths.keys() | in_hand.keys()) - same

    def all_files(self) -> set[str]:
        commit = self._commits[""]
        files = [path for path in commit.objects if commit.kind(path) != "folder"]
        return {path.removeprefix(self._top) for path in [*files, *commit.submodules]}

    def _holder(self, real: str) -> Commit:
        return self._commits[max(filter(real.startswith, self._commits), key=len)]

    def _kind(self, real: str) -> Kind | None:
        return self._holder(real).kind(real)

    def _list(self, real: str) -> dict[str, Kind]:
        return self._holder(real + os.sep).folders[real]

    def _follow(self, path: str) -> str:
        commit = self._holder(path)
        if path in commit.submodules and path + os.sep not in self._commits:
            self._commits[path + os.sep] = commit.submodule(path)
        if commit.kind(path) != "link":
            return path
        target = os.path.join(os.path.dirname(path), commit.link_target(path))
        self._real_folders[path] = path  # where a loop of links ends
        self._real_folders[path] = self._resolve(os.path.normpath(target))
        return self._real_folders[path]

    def _source(self, real: str) -> str:
        return self._holder(real).source(real)


def left_out_of_commit(
    head: Snapshot, index: str | None, passes: Callable[[Tree], bool]
) -> tuple[list[str], list[RategateError]]:
    """Return the inputs that are untracked or unstaged, and an error if the commit is red without them."""
    tree = head.domain.tree
    try:
        top = git.toplevel(tree.root)
        index = index or str(top / git.line(top, "rev-parse", "--git-path", "index"))
        outside = [name for name in head.inputs if not name.startswith(head.domain.folder + "/")]
        listed = git.names(tree.root, "ls-files", "-mo", "-z", "--", head.domain.folder, *outside, index=index)
    except GitError:  # not a repository, so no hook of its own
        return [], []
    names = sorted({name for name in listed if name in head.inputs or not (tree.root / name).exists()})
    if not names or not _red_as_staged(head, top, index, passes):
        return names, []
    what = f"the commit is red as it is staged, and CI will fail it: {some(names)} is untracked or unstaged"
    paths = [head.domain.folder, *(name for name in names if name in outside)]
    add = shlex.join(["git", "add", *(str((tree.root / path).resolve().relative_to(top)) for path in paths)])
    return names, [RategateError(what, f"run `{add}`, and see that no .gitignore covers them", names[0])]


def _red_as_staged(head: Snapshot, top: Path, index: str, passes: Callable[[Tree], bool]) -> bool:
    with tempfile.TemporaryDirectory(prefix="rategate-") as scratch:
        copy = f"{scratch}/index"  # git writes to an index to make its tree
        if Path(index).exists():
            shutil.copy(index, copy)
        staged = CommitTree(head.domain.tree.root, Commit(top, git.line(top, "write-tree", index=copy)))
    if head.domain.name not in staged.domains():
        return False
    staged.prepare(head.domain.folder, head.domain.sources)
    return not passes(staged)
