"""In a commit hook: CI will see what is staged, and the working tree may hold more."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from rategate.check import Check, Gate, run_gates
from rategate.errors import GitError, RategateError
from rategate.gate.snapshot import Snapshot
from rategate.repository import git
from rategate.repository.commit import Commit, CommitTree
from rategate.storage.tree import Tree
from rategate.wording import some


def add_staged_gate(check: Check, index: str | None, base: str | None, alpha: float) -> None:
    """`index` is the one that git is about to commit, if it says so."""

    def passes(staged: Tree) -> bool:
        return run_gates(staged, check.domain.name, check.snapshot.policy, base, alpha).passed

    names, causes = _left_out(check.snapshot, index and os.path.abspath(index), passes)
    if names:
        check.gates.append(Gate("staged", f"untracked or unstaged, so not in this commit: {some(names)}", causes))


def _left_out(
    head: Snapshot, index: str | None, passes: Callable[[Tree], bool]
) -> tuple[list[str], list[RategateError]]:
    """The inputs that the commit lacks, and an error if it is red without them."""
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
