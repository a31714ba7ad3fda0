"""Ask git. Every call goes through `run`, so that a hook's variables never change which repository is meant.

Refs and paths come from users, and are always passed as data, never as options.
"""

import json
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from rategate.gate.errors import GitError, RategateError

MOMENT = 1_577_836_800  # the date of every commit and file that rategate makes for a detector: 2020 began
# A hook's variables name its repository, index and folder, and would change what the path given here means.
LOCAL = re.compile(
    r"GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX|OBJECT_DIRECTORY|NAMESPACE"
    r"|ALTERNATE_OBJECT_DIRECTORIES|GRAFT_FILE|SHALLOW_FILE|CEILING_DIRECTORIES|\w+_PATHSPECS)"
)
SUBMODULE, NO_FILE = "160000", "000000"  # as modes


class Blob(NamedTuple):
    mode: str
    id: str
    size: int | None = None  # None if it was not asked for, for a submodule, and where git lacks the content

    @property
    def is_file(self) -> bool:
        """Whether this is a plain file, and not a link, a folder or a submodule."""
        return self.mode.startswith("100")


class Change(NamedTuple):
    """The change to one file. A blob is None on the side that lacks the file."""

    name: str
    new_name: str
    old: Blob | None
    new: Blob | None


def run(
    repo: Path,
    *args: str,
    stdin: Iterable[str] | bytes = (),
    index: str | None = None,
    alone: bool = False,
    lender: Path | None = None,
) -> bytes:
    """Run git, and return its output. Raises GitError if it fails.

    A list in `stdin` is for a command that is run with `-z`. With `alone`, git sees none of the user's settings.
    A `lender` is another repository's folder of objects, which git then reads too, also alone.
    """
    given = stdin if isinstance(stdin, bytes) else b"".join(os.fsencode(entry) + b"\0" for entry in stdin)
    env = {name: value for name, value in os.environ.items() if not LOCAL.fullmatch(name)}
    if alone or lender:
        env = without_settings(env) | {"GIT_AUTHOR_DATE": f"@{MOMENT} +0000", "GIT_COMMITTER_DATE": f"@{MOMENT} +0000"}
    if lender:  # quoted, as a colon would else divide the path in two
        env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = json.dumps(str(lender), ensure_ascii=False)
    options = ["--literal-pathspecs", "--no-replace-objects", "-c", f"core.hooksPath={os.devnull}"]
    if index:
        env["GIT_INDEX_FILE"] = index
        options += ["-c", "core.splitIndex=false"]  # or half of a scratch index would be left in .git
    command = ["git", *options, "-C", str(repo), *args]
    try:
        done = subprocess.run(command, input=given, capture_output=True, env=env)
    except FileNotFoundError:
        raise RategateError("git is not installed, or not on PATH") from None
    if done.returncode:
        raise GitError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def without_settings(env: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which git reads only a repository's own configuration."""
    kept = {name: value for name, value in env.items() if not name.startswith("GIT_") or name == "GIT_EXEC_PATH"}
    return kept | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def line(repo: Path, *args: str, index: str | None = None) -> str:
    return os.fsdecode(run(repo, *args, index=index)).removesuffix("\n")


def names(repo: Path, *args: str, index: str | None = None, lender: Path | None = None) -> list[str]:
    """Return the entries that a command prints when it is run with `-z`."""
    return os.fsdecode(run(repo, *args, index=index, lender=lender)).split("\0")[:-1]


def files(repo: Path, *args: str, lender: Path | None = None) -> dict[str, Blob]:
    """Return what `git ls-tree -r` lists, by name. Give `-l` for sizes, and `-t` for folders too."""
    found = {}
    for entry in names(repo, "ls-tree", "-r", "-z", *args, lender=lender):
        facts, _, name = entry.partition("\t")
        mode, _, object_id, *size = facts.split()
        found[name] = Blob(mode, object_id, int(size[0]) if size and size[0].isdigit() else None)
    return found


def changes(repo: Path, old: str, new: str | None = None, lender: Path | None = None) -> list[Change]:
    """Return the files that differ between two trees, or from `old` to the working tree. A rename is one change."""
    command, trees = ("diff-tree", [old, new]) if new else ("diff-index", [old])
    words = iter(names(repo, command, "-r", "-z", "--find-renames", *trees, "--", lender=lender))
    found = []
    for facts in words:
        old_mode, new_mode, old_id, new_id, status = facts.lstrip(":").split()
        name = next(words)
        new_name = next(words) if status.startswith("R") else name
        before = None if old_mode == NO_FILE else Blob(old_mode, old_id)
        after = None if new_mode == NO_FILE else Blob(new_mode, new_id)
        found.append(Change(name, new_name, before, after))
    return found


def hash_name(object_id: str) -> str:
    return "sha1" if len(object_id) == 40 else "sha256"


def toplevel(repo: Path) -> Path:
    return Path(line(repo, "rev-parse", "--show-toplevel")).resolve()


def commit(repo: Path, ref: str) -> str | None:
    """Return the id of the commit that a ref names, or None if there is no such commit."""
    try:
        return line(repo, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except GitError:
        return None


def is_shallow(repo: Path) -> bool:
    return line(repo, "rev-parse", "--is-shallow-repository") == "true"


def merge_base(repo: Path, ref: str) -> str:
    if is_shallow(repo):
        fix = "run `git fetch --unshallow` (GitHub Actions: `fetch-depth: 0`; GitLab: `GIT_DEPTH: 0`)"
        raise RategateError("this is a shallow clone, so the merge base cannot be found", fix)
    tip = commit(repo, ref)
    if tip is None:
        raise RategateError(f"unknown ref {ref}", "run `git fetch`, or name the remote's branch, as in origin/main")
    try:
        merging = commit(repo, "MERGE_HEAD")  # the working tree then holds both parents
        return line(repo, "merge-base", tip, "HEAD", *filter(None, [merging]))
    except GitError:
        raise RategateError(f"{ref} and HEAD share no commit", "name the branch that this one left") from None
