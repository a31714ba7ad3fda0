"""The two sides of a real fix: `vuln` from the commit's parent, and `safe` from the commit.

A fix usually comes with a test and a changelog entry. Those would tell a detector what the flaw is, or which side it
is reading, so they are left out unless --path names them. Files are read as a checkout would give them.
"""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct, field

from rategate.corpus.credentials import refuse_removal
from rategate.gate import limits
from rategate.gate.errors import RategateError
from rategate.gate.terms import Side, some
from rategate.history import git
from rategate.history.checkouts import OF_A_DOMAIN
from rategate.history.git import Blob, Change
from rategate.history.hiding import TESTS, divided
from rategate.history.text import editable

# Prose by its ending; a folder of release notes; text in a folder of docs or news; or a file such as CHANGELOG.
WRITING = re.compile(
    r"(?i)\.(md|mdx|rst|adoc|rdoc|bugfix|security|feature|misc)$"
    r"|(^|/)(\.change(s|sets?)|change(log)?s?\.d|changelogs?|newsfragments|release[-_]?notes)/"
    r"|(^|/)(changes|news|docs?|unreleased)/(.*/)?([^/.]*|[^/]*\.(txt|ya?ml|toml|[0-9]+)|[0-9]+\.[^/]*)$"
    r"|(^|/)(change(log|s)[-\d.]*|history|news|release[-_]?notes|authors|contributors|thanks|readme)(\.txt)?$"
)
Files = dict[str, bytes]


class Sources(Struct):
    """The files that a cell is made from."""

    sides: dict[Side, Files]
    left_out: list[str] = field(default_factory=list)
    title: str | None = None
    fix_sha: str | None = None
    context: Files = field(default_factory=dict)  # what the fix did not touch, for both sides


def from_fix(repo: Path, ref: str, paths: list[str]) -> Sources:
    """Read both sides of the files that a commit changes."""
    repo = git.toplevel(repo)
    fix = known_commit(repo, ref)
    parent = parent_of(repo, fix)
    title = git.line(repo, "log", "-1", "--no-show-signature", "--format=%s", fix)
    sources = Sources({"vuln": {}, "safe": {}}, [], title, fix)
    changed = {change.new_name: change for change in git.changes(repo, parent, fix)}
    changed = {name: change for name, change in changed.items() if is_wanted(name, paths)} or changed
    for path in paths:
        if not any(is_wanted(name, [path]) for name in changed):
            sources.context |= _untouched(repo, fix, path)
    for name, change in changed.items():
        contents = {} if gives_it_away(name, paths) else _contents(repo, change)
        if not contents:
            sources.left_out.append(name)
        for side, data in contents.items():
            sources.sides[side][name] = data
            _refuse_large(name, sum(map(len, sources.sides[side].values())))
    if not all(sources.sides.values()):
        hint = f" (left out: {some(sources.left_out)})" if sources.left_out else ""
        raise RategateError(f"{ref} changes no source file that could be both sides{hint}", "name one with --path")
    old, new = (b"\n".join(files.values()).splitlines() for files in sources.sides.values())
    refuse_removal(fix, b"\n".join(b"-" + line for line in set(old) - set(new)))
    return sources


def known_commit(repo: Path, ref: str) -> str:
    if commit := git.commit(repo, ref):
        return commit
    raise RategateError(f"unknown commit {ref} in {repo}", "fetch it, or name its repository with --repo")


def parent_of(repo: Path, commit: str) -> str:
    if parent := git.commit(repo, f"{commit}^"):
        return parent
    if git.run(repo, "cat-file", "commit", commit).split(b"\n")[1].startswith(b"author "):
        what = f"{commit[:10]} is the repository's first commit, and has no parent to compare it with"
        raise RategateError(what, "name a later one; if it brought the flaw, give `--as diff` with the fix alone")
    raise RategateError(f"{commit[:10]} has no parent here", "in a shallow clone, run `git fetch --unshallow`")


def is_wanted(name: str, paths: Sequence[str]) -> bool:
    return not paths or any(PurePosixPath(name).is_relative_to(path) for path in paths)


def gives_it_away(name: str, asked_for: Sequence[str]) -> bool:
    """Whether a file is a test or prose, which would reveal the flaw. A file that --path names never is."""
    return name not in asked_for and bool(TESTS.search(name) or WRITING.search(name))


def goes_in_patch(old_name: str, name: str, paths: Sequence[str]) -> bool:
    """Whether a scene's safe side gets the fix's change to this file."""
    wanted = is_wanted(old_name, paths) or is_wanted(name, paths)
    return wanted and not gives_it_away(name, paths) and not OF_A_DOMAIN.search(name)


def no_source_file(fix: str, left_out: list[str]) -> RategateError:
    hint = f" (left out: {some(left_out)})" if left_out else ""
    return RategateError(f"{fix[:10]} changes no source file{hint}", "name one with --path")


def _untouched(repo: Path, fix: str, path: str) -> Files:
    """Return the files at a --path where the fix changed nothing. Both sides get them as context."""
    found: Files = {}
    for name, blob in git.files(repo, fix, "--", path).items():
        if not gives_it_away(name, [path]) and (added := _contents(repo, Change(name, name, None, blob))):
            found[name] = added["safe"]
        _refuse_large(name, sum(map(len, found.values())))
    if not found:
        raise RategateError(f"the commit has no source file at {path}", "give paths from the top of its repository")
    return found


def _contents(repo: Path, change: Change) -> dict[Side, bytes]:
    """Return the file on each side that has it, or nothing for a link, a submodule or a binary file."""
    sides: dict[Side, Blob | None] = {"vuln": change.old, "safe": change.new}
    blobs = {side: blob for side, blob in sides.items() if blob}
    is_unsafe = {"..", ".git"} & set(re.split(r"[/\\]", change.new_name.lower()))
    is_unchanged = change.old and change.new and change.old.id == change.new.id
    if is_unsafe or is_unchanged or not all(blob.is_file for blob in blobs.values()):
        return {}
    contents = {side: _checked_out(repo, change.new_name, blob.id) for side, blob in blobs.items()}
    if change.new_name.endswith(".rs"):  # its tests are inside it
        contents = {side: b"".join(divided(data)[::2]) for side, data in contents.items()}
    return {} if any("\0" in editable(data) for data in contents.values()) else contents


def _checked_out(repo: Path, name: str, blob: str) -> bytes:
    """Return a file as a checkout gives it, through git's filters."""
    _refuse_large(name, int(git.line(repo, "cat-file", "-s", blob)))
    data = git.run(repo, "cat-file", "--filters", f"--path={name}", blob)
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        raise RategateError(f"{name} is only a Git LFS pointer here", "run `git lfs install` and `git lfs fetch --all`")
    return data


def _refuse_large(name: str, size: int) -> None:
    if size > limits.ARTIFACT_BYTES:
        what = f"with {name} the artifact is larger than {limits.in_words(limits.ARTIFACT_BYTES)}"
        raise RategateError(what, "narrow it with --path")
