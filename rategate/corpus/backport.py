"""Carry a fix back onto the commit that brought its flaw, and find that commit."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path, PurePosixPath

from msgspec import Struct, field

from rategate.corpus.excerpt import Remark, comments_in, excerpt, hunks, lexer_for, one_sided, split, without_comments
from rategate.corpus.fixes import gives_it_away
from rategate.gate.errors import GitError, RategateError
from rategate.gate.terms import Side, plural, some
from rategate.history import git
from rategate.history.scratch_repository import Blob, ScratchRepository
from rategate.history.writing import lay_out

OF_A_DOMAIN = re.compile(r"(^|/)domains/[^/]+/(corpus|scenes|detectors|recall|rolls|judgements|overrulings|rechecks)/")
Ranges = dict[str, list[tuple[int, int]]]  # lines, by file


class Backport(Struct):
    patch: bytes | None = None  # None if the fix does not apply
    conflicts: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    stripped: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)  # that the patch adds, and that tell the sides apart
    flawed: Ranges = field(default_factory=dict)  # what the fix changes, as `head` has it


def backport(workshop: ScratchRepository, head: str, parent: str, fix: str, paths: list[str], strip: bool) -> Backport:
    """A three-way merge of each file that the fix changes, less tests and changelogs."""
    ours, old, new = (workshop.files(commit) for commit in (head, parent, fix))
    names_then = _renames(workshop, parent, head)
    carried, changes = Backport(), dict[str, Blob | None]()
    for name in _differing(old, new):
        if not _is_wanted(name, paths) or (gives_it_away(name) and name not in paths) or OF_A_DOMAIN.search(name):
            carried.left_out.append(name)
            continue
        there = names_then.get(name, name)
        blobs = ours.get(there), old.get(name), new.get(name)
        try:
            changes[there] = _merged(workshop, there, blobs, carried, strip)
        except GitError:
            carried.conflicts.append(name)
    if not changes and not carried.conflicts:
        hint = f" (left out: {some(carried.left_out)})" if carried.left_out else ""
        raise RategateError(f"{fix[:10]} changes no source file{hint}", "name one with --path")
    if not carried.conflicts:
        carried.patch = workshop.diff(head, workshop.edited(head, changes), "--binary") or None
    return carried


def changed_lines(
    workshop: ScratchRepository, head: str, patch: bytes, paths: Sequence[str] = ()
) -> dict[Side, Ranges]:
    """Where the two artifacts differ, in the numbers of each."""
    trees = workshop.files(head), workshop.files(workshop.patched(head, patch))
    lines: dict[Side, Ranges] = {"vuln": {}, "safe": {}}
    for name in _differing(*trees):
        if not _is_wanted(name, paths):
            continue
        texts = [split(_text(workshop, tree.get(name))) for tree in trees]
        found = hunks(*texts)
        for index, side in enumerate(lines):
            if ranges := excerpt(texts[index], [hunk[index] for hunk in found], None).changed:
                lines[side][name] = ranges
    return lines


def suspects(repo: Path, commit: str, lines: Ranges) -> list[str]:
    """The commits that last wrote these lines, the one with most of them first."""
    blamed: Counter[str] = Counter()
    for name, ranges in lines.items():
        spans = [f"-L{first},{last}" for first, last in ranges]
        report = git.run(repo, "blame", "--line-porcelain", "-w", "--no-textconv", *spans, commit, "--", name)
        for sha, title in re.findall(rb"(?m)^([0-9a-f]{40,64}) \d.*\n(?:.*\n)*?summary (.*)", report):
            blamed[f"{sha[:12].decode()} {title.decode(errors='replace')}"] += 1
    return [f"{commit} ({plural(count, 'line')})" for commit, count in blamed.most_common(5)]


def _differing(old: dict[str, Blob], new: dict[str, Blob]) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def _is_wanted(name: str, paths: Sequence[str]) -> bool:
    return not paths or any(PurePosixPath(name).is_relative_to(path) for path in paths)


def _renames(workshop: ScratchRepository, old: str, new: str) -> dict[str, str]:
    words = os.fsdecode(workshop.run("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", old, new))
    return dict(zip(words.split("\0")[1::3], words.split("\0")[2::3], strict=False))


def _merged(
    workshop: ScratchRepository, name: str, blobs: Sequence[Blob | None], carried: Backport, strip: bool
) -> Blob | None:
    """Raises GitError on a conflict."""
    ours, old, new = blobs
    if new is None or not new.mode.startswith("100"):
        if ours != old:
            raise GitError(name)
        return new
    ours_text, old_text, new_text = (_text(workshop, blob) for blob in blobs)
    if flawed := _same_lines(ours_text, old_text, new_text):
        carried.flawed[name] = flawed
    added = _new_comments(name, old_text, new_text)
    (carried.stripped if strip else carried.comments).extend(remark.words for remark in added)
    texts = ours_text, old_text, without_comments(new_text, added) if strip else new_text
    files = dict(zip(("ours", "old", "new"), (text.encode(errors="surrogateescape") for text in texts), strict=True))
    lay_out(workshop.folder, files)
    merged = files["new"] if ours == old else workshop.run("merge-file", "-p", *files)
    return workshop.blob(ours.mode if ours and old and old.mode == new.mode else new.mode, merged)


def _new_comments(name: str, old: str, new: str) -> list[Remark]:
    lexer = lexer_for(name, new)
    if lexer is None:
        return []
    changed = [hunk.safe for hunk in hunks(split(old), split(new))]
    return one_sided(comments_in(lexer, new), comments_in(lexer, old), changed)


def _same_lines(ours: str, old: str, new: str) -> list[tuple[int, int]]:
    """The lines that the fix changes, as far as `ours` has them too."""
    here: dict[int, int] = {}
    for block in SequenceMatcher(None, split(old), split(ours), autojunk=False).get_matching_blocks():
        here |= {block.a + step + 1: block.b + step + 1 for step in range(block.size)}
    ranges = []
    for first, last in excerpt(split(old), [hunk.vuln for hunk in hunks(split(old), split(new))], None).changed:
        if numbers := [here[number] for number in range(first, last + 1) if number in here]:
            ranges.append((numbers[0], numbers[-1]))
    return ranges


def _text(workshop: ScratchRepository, blob: Blob | None) -> str:
    return workshop.read(blob).decode(errors="surrogateescape") if blob and blob.size else ""
