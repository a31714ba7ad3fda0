"""Find a scene's commits, and build trees and patches from them without writing to their repository.

The commits are in a repository on this machine, or in the cache of a URL. A scratch repository borrows its
objects and nothing else, so none of its hooks, filters or settings can run or change a byte. No file of it names the
lender, since it lies in the temporary folder beside the checkouts, where a detector might look.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from rategate.gate.errors import GitError, RategateError
from rategate.gate.parsing import sha256
from rategate.history import git
from rategate.history.git import Blob
from rategate.history.text import UTF_16, editable
from rategate.history.writing import lay_out

CONFIG = f"""\
[core]
\tautocrlf = false
\tcheckStat = minimal
\ttrustctime = false
\tquotePath = false
\tlogAllRefUpdates = false
\texcludesFile = {os.devnull}
\tattributesFile = {os.devnull}
[user]
\tname = Developer
\temail = developer@example.com
"""
AS_COMMITTED = "* -text -filter -ident -working-tree-encoding\n"
URL = re.compile(r"(https?|ssh|git|file)://[^-\s].*|[\w.]+[\w.-]*@\w[\w.-]*:[^-:].*")
COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,64}([~^].*)?")
NO_BRANCH = re.compile(r"HEAD(?=$|[~^])|(refs|pull/\d+)/[^~^]+")
TRANSPORT = re.compile(r"-|[\w+.-]+(::|://)")


def init_repository(folder: Path, like: str) -> None:
    """Make an empty repository that leaves bytes as they are, with object ids as long as `like`."""
    folder.mkdir(parents=True)
    git.run(folder, "init", "--quiet", "--template=", f"--object-format={git.hash_name(like)}", alone=True)
    with (folder / ".git/config").open("a") as config:
        config.write(CONFIG)
    lay_out(folder, {".git/info/attributes": AS_COMMITTED.encode()})


class ScratchRepository:
    def __init__(self, folder: Path, lender: Path, like: str) -> None:
        self.folder, self.lender = folder, lender
        # Each step of making a scene asks the same questions. They name objects by id, so the answers never change.
        keep = lru_cache(maxsize=512)
        self.read, self.blob = keep(self._read), keep(self._blob)
        self.changes, self.diff = keep(partial(git.changes, folder, lender=lender)), keep(self._diff)
        init_repository(folder, like)

    def run(self, *args: str, stdin: Iterable[str] | bytes = ()) -> bytes:
        return git.run(self.folder, *args, stdin=stdin, lender=self.lender)

    def line(self, *args: str, stdin: bytes = b"") -> str:
        return self.run(*args, stdin=stdin).decode().strip()

    def has(self, commit: str) -> bool:
        return self.line("cat-file", "--batch-check=%(objecttype)", stdin=commit.encode()) == "commit"

    def files(self, tree: str) -> dict[str, Blob]:
        return git.files(self.folder, "-l", tree, lender=self.lender)

    def lines_with(self, tree: str, words: Collection[str]) -> str:
        """Return the lines of a tree's text files that hold any of these words, even inside a longer one."""
        if not words:
            return ""
        try:
            return self.run("grep", "-hIF", "-f", "-", tree, stdin="\n".join(words).encode()).decode(errors="replace")
        except GitError as error:
            if error.what.strip() != "git grep:":  # git fails without a message if no line matches
                raise
            return ""

    def _read(self, blob: Blob) -> bytes:
        return self.run("cat-file", "blob", blob.id)

    def _blob(self, mode: str, data: bytes) -> Blob:
        return Blob(mode, self.line("hash-object", "-w", "--stdin", stdin=data))

    def patched(self, tree: str, patch: bytes) -> str:
        """Apply a patch to a tree, and return the new tree. git refuses a path that leaves the repository."""
        self.run("read-tree", tree)
        try:
            self.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        except GitError:
            if re.search(rb"(?m)^\+\+\+ .*\r$", patch):  # git ends its own lines with LF, whatever the file's are
                fix = "save it with LF, and put `domains/** -text` in .gitattributes, so that git keeps it so"
                raise GitError("the patch was saved or checked out with CRLF line ends", fix) from None
            raise
        return self.line("write-tree")

    def edited(self, tree: str, changes: Mapping[str, Blob | None]) -> str:
        """Return a tree with these files replaced. None deletes a file."""
        self.run("read-tree", tree)
        deleted = f"0 {'0' * len(tree)}"
        entries = [f"{blob.mode} {blob.id}\t{name}" if blob else f"{deleted}\t{name}" for name, blob in changes.items()]
        self.run("update-index", "-z", "--index-info", stdin=entries)
        return self.line("write-tree")

    def changed(self, old: str, new: str) -> list[str]:
        """Return the names of the files that differ. A renamed file is listed under both names."""
        return sorted({name for change in self.changes(old, new) for name in (change.name, change.new_name)})

    def as_utf8(self, blob: Blob) -> Blob:
        """Return a file in UTF-16 as one in UTF-8, since git takes it for binary. Any other is returned as it is."""
        data = self.read(blob) if blob.is_file else b""
        return self.blob(blob.mode, editable(data).encode(errors="replace")) if data[:2] in UTF_16 else blob

    def readable_diff(self, old: str, new: str, *options: str) -> bytes:
        """Return a diff for a model to read, which has the lines of files in UTF-16 too."""
        diff = self.diff(old, new, "--find-renames", *options)
        if b"\nBinary files " not in diff:
            return diff
        changes = self.changes(old, new)
        old = self.edited(old, {one.name: self.as_utf8(one.old) for one in changes if one.old})
        new = self.edited(new, {one.new_name: self.as_utf8(one.new) for one in changes if one.new})
        return self.diff(old, new, "--find-renames", *options)

    def _diff(self, old: str, new: str, *options: str) -> bytes:
        return self.run("diff-tree", "-p", *options, old, new)


def is_url(repo: str) -> bool:
    if URL.fullmatch(repo):
        return True
    if TRANSPORT.match(repo) or not repo.isprintable():
        what = f"`repo` is {repo}, which is neither a path nor an https, ssh, git or file URL"
        raise RategateError(what, "correct it")
    return False


def repository_of(repo: str | None, root: Path, commits: list[str]) -> Path:
    """Return the folder of the repository that `repo` names.

    A URL is fetched into a cache. The fetch is skipped only if the cache has every commit by its id, since a branch
    may have moved.
    """
    if repo is None or not is_url(repo):
        return root / (repo or "")
    cache = user_cache_path("rategate") / "repositories" / sha256(repo.encode())[:32]
    cache.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cache.with_suffix(".lock")):
        git.run(cache.parent, "init", "--quiet", "--bare", "--template=", cache.name, alone=True)
        git.run(cache, "symbolic-ref", "HEAD", "refs/HEAD", alone=True)
        if not all(COMMIT_ID.fullmatch(ref) and git.commit(cache, ref) for ref in commits):
            others = [re.sub("^pull/", "refs/pull/", found[0]) for found in map(NO_BRANCH.match, commits) if found]
            names = "refs/heads/*", "refs/tags/*", *others
            _fetch(cache, repo, *(f"+{name}:refs/{name.removeprefix('refs/')}" for name in names))
        for ref in commits:
            if not git.commit(cache, ref):
                with suppress(RategateError):  # no branch has it, but a pull request's ref may
                    _fetch(cache, repo, f"{ref}:refs/scenes/{ref}")
    return cache


def objects_of(repo: Path) -> Path:
    """Return a repository's folder of objects. Reading only that keeps its settings from running a command."""
    try:
        return (repo / git.line(repo, "rev-parse", "--git-path", "objects")).resolve()
    except GitError as error:
        raise RategateError(f"no repository at {repo} ({error.what})", "clone it there, or correct `repo`") from None


def _fetch(cache: Path, url: str, *refs: str) -> None:
    """Fetch refs into the cache, with the user's credentials."""
    try:
        git.run(cache, "fetch", "--quiet", "--prune", "--no-recurse-submodules", "--", url, *refs)
    except GitError as error:
        raise RategateError(f"{url} cannot be fetched: {error.what}", "correct `repo`") from None
