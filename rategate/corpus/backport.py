"""Backport a fix onto the commit that brought its flaw, and help to find that commit.

A scene's safe side is the flawed pull request with the flaw mended and nothing else changed. The real fix came later,
so each of its files is merged three ways into the older commit. All of that happens in a scratch repository, and the
user's own is never written to.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from rategate.corpus.excerpt import (
    SIDES,
    Lines,
    aligned,
    differences,
    excerpt,
    one_sided_comments,
    split,
    with_old_comments,
)
from rategate.corpus.fixes import goes_in_patch, is_wanted, no_source_file
from rategate.gate.errors import GitError
from rategate.gate.terms import Side, plural
from rategate.history import git
from rategate.history.git import SUBMODULE, Blob
from rategate.history.hiding import hide_for, with_old_tests, without_hidden
from rategate.history.scratch_repository import ScratchRepository
from rategate.history.text import editable, saved_like
from rategate.history.writing import lay_out

Ranges = dict[str, Lines]  # by file


class Backport(Struct):
    """The patch that makes the safe side, and what the user should be told of it."""

    patch: bytes | None = None  # None if the fix does not apply
    mended: str = ""  # the tree that the patch makes
    files: list[str] = field(default_factory=list)  # that the fix changes, as `head` names them
    conflicts: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    hide: list[str] = field(default_factory=list)  # the tests that the fix changes, as `head` names them
    stripped: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)  # that the patch adds, and that tell the sides apart
    flawed: Ranges = field(default_factory=dict)  # what the fix changes, as `head` has it


def backport(
    repository: ScratchRepository, head: str, parent: str, fix: str, paths: Sequence[str], strip: bool
) -> Backport:
    """Merge a fix into `head`, file by file, and return the patch. Tests and changelogs are left out."""
    at_head = repository.changes(parent, head) if head != parent else []
    names_then, ours = {one.name: one.new_name for one in at_head}, {one.new_name: one.new for one in at_head}
    result, changes = Backport(), dict[str, Blob | None]()
    for change in repository.changes(parent, fix):
        before, name = change.name, change.new_name
        there, in_patch = names_then.get(before, before), goes_in_patch(before, name, paths)
        result.hide += hide_for(repository, change._replace(name=there), in_patch)
        if not in_patch:
            result.left_out.append(name)
            continue
        result.files.append(there)
        blobs = ours.get(there, change.old), change.old, with_old_tests(repository, change)
        try:
            changes[there] = None
            changes[there if name == before else name] = _merged(repository, there, blobs, result, strip)
        except GitError:
            result.conflicts.append(name)
    if not result.files:
        raise no_source_file(fix, result.left_out)
    if not result.conflicts:
        result.mended = repository.edited(head, changes)
        result.patch = repository.diff(head, result.mended, "--binary", "--find-renames") or None
    return result


def changed_lines(
    repository: ScratchRepository, head: str, patch: bytes, hide: list[str] | None, paths: Sequence[str] = ()
) -> dict[Side, Ranges]:
    """Return the lines at which a scene's two sides differ, numbered as each side has them."""
    head, patched = (without_hidden(repository, tree, hide) for tree in (head, repository.patched(head, patch)))
    lines: dict[Side, Ranges] = {"vuln": {}, "safe": {}}
    for change in repository.changes(head, patched):
        names = change.name, change.new_name
        if not any(is_wanted(name, paths) for name in names):
            continue
        texts = _text(repository, change.old), _text(repository, change.new)
        for side, name, text, changed in zip(SIDES, names, texts, differences(*texts), strict=True):
            if ranges := excerpt(text, changed)[1]:
                lines[side][name] = ranges
    return lines


def suspects(repo: Path, commit: str, lines: Ranges) -> list[str]:
    """Describe the commits that last wrote most of these lines. Commits that only reformat are skipped."""
    top = repo / git.line(repo, "rev-parse", "--show-cdup")
    reformats = _reformats(repo, commit)
    options = ["--line-porcelain", "-w", "--no-textconv", "--no-ignore-revs-file"]
    options += [f"--ignore-rev={reformat}" for reformat in reformats]
    blamed: Counter[str] = Counter()
    for name, ranges in lines.items():
        spans = [f"-L{first},{last}" for first, last in ranges]
        report = git.run(top, "blame", *options, *spans, commit, "--", name)
        for sha, title in re.findall(rb"(?m)^([0-9a-f]{40,64}) \d.*\n(?:.*\n)*?summary (.*)", report):
            if sha.decode() not in reformats:
                blamed[f"{sha[:12].decode()} {title.decode(errors='replace')}"] += 1
    return [f"{commit} ({plural(count, 'line')})" for commit, count in blamed.most_common(5)]


def _reformats(repo: Path, commit: str) -> list[str]:
    """Return the commits that .git-blame-ignore-revs lists, at this commit or today."""
    listed = []
    for version in (commit, "HEAD"):
        with suppress(GitError):
            text = git.line(repo, "cat-file", "blob", f"{version}:.git-blame-ignore-revs")
            listed += re.findall(r"(?m)^\s*([0-9a-fA-F]{40,64})\b", text)
    return git.line(repo, "rev-list", "--no-walk", "--ignore-missing", *listed, "--").split() if listed else []


def _merged(
    repository: ScratchRepository, name: str, blobs: Sequence[Blob | None], result: Backport, strip: bool
) -> Blob | None:
    """Merge the fix's change to one file into `head`'s version. Raises GitError on a conflict."""
    ours, old, new = blobs
    if new is None or not new.is_file:  # deleted, a link or a submodule: there are no lines to merge
        if ours != old:
            raise GitError(name)
        return new
    ours_text, old_text, new_text = (_text(repository, blob) for blob in blobs)
    if flawed := _same_lines(ours_text, old_text, new_text):
        result.flawed[name] = flawed
    mended = new_text
    if ours != old:
        texts = {"ours": ours_text, "old": old_text, "new": new_text}
        lay_out(repository.folder, {role: text.encode(errors="surrogateescape") for role, text in texts.items()})
        mended = repository.run("merge-file", "-p", *texts).decode(errors="surrogateescape")
    _, added = one_sided_comments(name, ours_text, mended)
    (result.stripped if strip else result.comments).extend(comment.words for comment in added)
    merged = saved_like(repository.read(new), with_old_comments(name, ours_text, mended) if strip else mended)
    return repository.blob(ours.mode if ours and old and old.mode == new.mode else new.mode, merged)


def _same_lines(ours: str, old: str, new: str) -> Lines:
    """Return where `ours` has the lines that the fix changes."""
    here: dict[int, int] = {}
    for kind, start, stop, first, _ in aligned(split(old), split(ours)):
        if kind == "equal":
            here |= {start + step + 1: first + step + 1 for step in range(stop - start)}
    ranges = []
    _, changed = excerpt(old, differences(old, new)[0])
    for first, last in changed:
        if numbers := [here[number] for number in range(first, last + 1) if number in here]:
            ranges.append((numbers[0], numbers[-1]))
    return ranges


def _text(repository: ScratchRepository, blob: Blob | None) -> str:
    return editable(repository.read(blob)) if blob and blob.mode != SUBMODULE else ""
