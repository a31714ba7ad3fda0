"""Ask git. Refs and paths are always passed as data, never as options."""

import os
import subprocess
from pathlib import Path

from rategate.terms import RategateError


class GitError(RategateError):
    """git ran, and refused."""


def git(repo: Path, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
    command = ["git", "--literal-pathspecs", "-C", str(repo), *args]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | (env or {}))
    except FileNotFoundError:
        raise RategateError("git is not installed, or not on PATH") from None
    if done.returncode:
        raise GitError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def line(repo: Path, *args: str) -> str:
    return os.fsdecode(git(repo, *args)).removesuffix("\n")


def names(repo: Path, *args: str, env: dict[str, str] | None = None) -> list[str]:
    """The output of a command run with `-z`."""
    return os.fsdecode(git(repo, *args, env=env)).split("\0")[:-1]


def toplevel(repo: Path) -> Path:
    return Path(line(repo, "rev-parse", "--show-toplevel"))


def commit(repo: Path, ref: str) -> str | None:
    try:
        return line(repo, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except GitError:
        return None


def merge_base(repo: Path, ref: str) -> str:
    if line(repo, "rev-parse", "--is-shallow-repository") == "true":
        raise RategateError(
            "this is a shallow clone, so the merge base cannot be found; run `git fetch --unshallow` "
            "(GitHub Actions: `fetch-depth: 0`; GitLab: `GIT_DEPTH: 0`)"
        )
    if (tip := commit(repo, ref)) is None:
        raise RategateError(f"unknown ref {ref}; run `git fetch`, or name the remote's branch, as in origin/main")
    try:
        return line(repo, "merge-base", tip, "HEAD")
    except GitError:
        raise RategateError(f"{ref} and HEAD share no commit; name the branch that this one left") from None
