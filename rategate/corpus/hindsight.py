"""What the rest of the history says of a fix: that it was undone, that it undoes something, or that it was half a fix.

Any of these makes a cell whose safe side is not safe. An undoing is found by its content, since messages word it in
many ways, or not at all.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rategate.corpus.candidates import Fix
from rategate.corpus.cutting import Cutter

EARLIER = 30  # changes to a fix's files, among which it may undo one
ISSUE = re.compile(r"(?i:#|\bGH-|/issues/|/pull/|\bissue |\bbug )(\d+)\b|\b((?!UTF|SHA)[A-Z]{2,}-\d[\d-]*|GHSA-[\w-]+)")
ENTRY = re.compile(rb"\0([0-9a-f]{40,64})\0([^\0]*)\0([^\0]*)")
Hunks = set[tuple[frozenset[bytes], frozenset[bytes]]]  # the removed and the added lines of each


class Edit(NamedTuple):
    """One commit, as far as it changes a fix's files."""

    commit: str
    message: str
    hunks: Hunks


def hindsight(fix: Fix, tip: str, cutter: Cutter) -> str | None:
    """Return why the history speaks against a fix, or None if it does not."""
    diff = cutter.repository.run("diff", "--unified=0", fix.parent, fix.commit, "--", *fix.files)
    own = Edit(fix.commit, fix.message, _hunks(diff))
    for later in _edits(cutter, fix, f"{fix.commit}..{tip}"):
        if _undoes(later, own):
            return "undone by a later commit"
        is_copy = own.hunks <= later.hunks  # such as the merge that brought it
        if not is_copy and _refers(later, own):
            as_left = cutter.functions(fix.commit, fix.parent, fix.files)
            if as_left & cutter.functions(f"{later.commit}^", later.commit, fix.files):
                return "half a fix, which a later commit completes"
    if any(_undoes(own, earlier) for earlier in _edits(cutter, fix, f"--max-count={EARLIER}", fix.parent)):
        return "it undoes an earlier commit"
    return None


def _undoes(later: Edit, earlier: Edit) -> bool:
    return bool(earlier.hunks) and all(_puts_back(later, removed, added) for removed, added in earlier.hunks)


def _puts_back(later: Edit, removed: frozenset[bytes], added: frozenset[bytes]) -> bool:
    """Say whether a commit reverses a hunk. Lines that were replaced may come back with more, such as a comment."""
    if not (removed and added):
        return (added, removed) in later.hunks
    written = [line for gone, came in later.hunks if gone == added for line in came]
    return all(any(line.startswith(old) for line in written) for old in removed)


def _refers(later: Edit, earlier: Edit) -> bool:
    """Say whether a commit names an earlier one, or an issue that the earlier one names."""
    issues = set(ISSUE.findall(earlier.message))
    return earlier.commit[:7] in later.message or not issues.isdisjoint(ISSUE.findall(later.message))


def _edits(cutter: Cutter, fix: Fix, *commits: str) -> Iterator[Edit]:
    """Yield the commits that change a fix's files. A merged pull request counts as one too."""
    form = "--format=%x00%H%x00%B%x00", "--encoding=UTF-8", "--unified=0", "--show-pulls", "--diff-merges=first-parent"
    log = cutter.repository.run("log", *form, *commits, "--", *fix.files)
    for commit, message, diff in ENTRY.findall(log):
        yield Edit(commit.decode(), message.decode(errors="replace"), _hunks(diff))


def _hunks(diff: bytes) -> Hunks:
    """Read a diff's hunks, less indentation and blank lines."""
    hunks: Hunks = set()
    for hunk in re.findall(rb"(?m)^@@.*\n((?:[-+\\].*\n)+)", diff):
        removed = frozenset(re.findall(rb"(?m)^-[ \t]*(.*\S)", hunk))
        added = frozenset(re.findall(rb"(?m)^\+[ \t]*(.*\S)", hunk))
        if removed != added:
            hunks.add((removed, added))
    return hunks
