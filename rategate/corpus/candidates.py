"""Read a fix from a repository's history, and find the commits that look like fixes.

This is a cheap sieve over messages and sizes, which the judge then goes over. It reads through a scratch repository,
so none of the user's settings can change what it finds, and nothing is fetched behind their back.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Struct

from rategate.corpus.fixes import goes_in_patch
from rategate.corpus.generated import generated_files
from rategate.gate.evidence import storable
from rategate.history.git import Blob, Change
from rategate.history.hiding import TESTS, hide_for, with_old_tests
from rategate.history.scratch_repository import ScratchRepository

MOST_FILES, MOST_LINES = 4, 60
FIX_WORDS = "fix", "bug", "regression", "crash", "leak", "overflow", "prevent", "vulnerab", "security", "CVE-"
SPEAKS_OF_A_FIX = re.compile(rf"(?i)(\b|_|hot)({'|'.join(FIX_WORDS)})(?!ture|up!)")
SECURITY = re.compile(r"(?i)\b(security|vulnerab|CVE-\d|GHSA-|XSS|CSRF|SSRF|injection|traversal|ReDoS|sandbox)")
ADVISORY = re.compile(r"(?i)\b(CVE-\d{4}|GHSA-|RUSTSEC-)|^Merge commit from fork")
CHORE = re.compile(
    r"(?i)^(docs?|tests?|ci|chore|build|style|deps|bump|release|refactor|feat)\b[^ ]*[:( ]"
    r"|\b(typos?|spelling|lint\w*|clippy|flake8|mypy|pyright|docstrings?|formatting|gofmt|rustfmt)\b"
)
PULL_REQUEST = re.compile(r"^Merge (pull request|commit from fork)|^Merged (in|PR) |See merge request|\(#\d+\)\n")
CHANGED_LINE = re.compile(rb"(?m)^(?!\+\+\+ |--- )[-+].*\S")  # of a patch
REVERTED = re.compile(r"This reverts commit ([0-9a-f]{40,64})")
# What is no part of the product: dot files, examples and other people's code; and manifests, locks and data.
BESIDE = re.compile(r"(?i)(^|/)(\.|(examples?|docs?|bench\w*|vendor|third_party|node_modules)/)")
NOT_CODE = re.compile(
    r"(?i)\.(json|toml|lock|mod|sum|cfg|ini|in|txt|xml|csv|pem|svg)$|(^|/)(setup\.py|Makefile|LICENSE)$"
)


class Fix(Struct, frozen=True):
    commit: str
    parent: str
    mended: str  # the parent's tree with the patch
    time: int
    message: str
    files: list[str]
    left_out: list[str]
    patch: bytes  # from the parent, less tests and changelogs
    diff: bytes  # the same, to be read: it has the lines of a file in UTF-16 too
    hide: list[str]  # the tests that it changes
    age: int  # its place in the history, from the newest: a rebase gives many commits one time

    @property
    def title(self) -> str:
        return _title(self.message)

    @property
    def changed_lines(self) -> tuple[bytes, ...]:
        """The added and removed lines, then the files' names. A patch has the same ones on any branch."""
        return *CHANGED_LINE.findall(self.diff), os.fsencode(" ".join(PurePosixPath(name).name for name in self.files))


class Commit(NamedTuple):
    sha: str
    parent: str
    is_merge: bool
    time: int
    message: str
    age: int


def commits_in(repository: ScratchRepository, tips: list[str], *options: str) -> Iterator[Commit]:
    """Yield the commits that `git log` lists from these tips, less any that is missing or has no parent."""
    form = "--date-order", "--full-history", "--min-parents=1", "-z", "--encoding=UTF-8", "--format=%ct %H %P%n%B"
    log = repository.run("log", *form, "--ignore-missing", "--stdin", *options, stdin="\n".join(tips).encode())
    for age, entry in enumerate(log.decode(errors="replace").split("\0")[:-1]):
        facts, _, message = entry.partition("\n")
        time, sha, parent, *merged = facts.split()
        yield Commit(sha, parent, bool(merged), int(time), message, age)


def read_fix(repository: ScratchRepository, commit: Commit, paths: Sequence[str]) -> Fix:
    """Make the patch that a scene would get from a commit."""
    sha, parent, _, time, message, age = commit
    every = repository.changes(parent, sha)
    taken = _taken(every, paths)
    generated = generated_files(repository, sha, taken).difference(paths)
    kept = [change for change in taken if change.new_name not in generated]
    edits: dict[str, Blob | None] = dict.fromkeys(change.name for change in kept)
    edits |= {change.new_name: with_old_tests(repository, change) for change in kept}
    mended = repository.edited(parent, edits)
    patch = repository.diff(parent, mended, "--binary", "--find-renames")
    diff = repository.readable_diff(parent, mended) if b"\nGIT binary patch" in patch else patch
    left_out = [change.new_name for change in every if change not in kept]
    files = [change.name for change in kept]
    hide = [entry for change in every for entry in hide_for(repository, change, change in kept)]
    return Fix(sha, parent, mended, time, storable(message), files, left_out, patch, diff, hide, age)


def _taken(every: list[Change], paths: Sequence[str]) -> list[Change]:
    """Return the changes that belong in the patch.

    Tests and changelogs never do. Examples and dot files do only if the fix changed nothing else.
    """
    blind = [one for one in every if goes_in_patch(one.name, one.new_name, paths)]
    return [one for one in blind if not _is_beside(one.name, paths)] or blind


def _is_beside(name: str, paths: Sequence[str]) -> bool:
    """Whether a file is no part of the product, such as an example.

    Only the part of its name below a --path counts, so that --path can name a folder of examples.
    """
    below = [str(PurePosixPath(name).relative_to(path)) for path in paths if PurePosixPath(name).is_relative_to(path)]
    return name not in paths and all(map(BESIDE.search, below or [name]))


def _is_code(name: str, paths: Sequence[str]) -> bool:
    return name in paths or not (_is_beside(name, paths) or NOT_CODE.search(name))


class Sieve:
    """Finds the commits that look like fixes, from the newest back, and counts those that it passes over."""

    def __init__(self, repository: ScratchRepository, tip: str, paths: Sequence[str], known: Iterable[str]) -> None:
        self.repository, self.paths = repository, paths
        self.passed_over: Counter[str] = Counter()  # by the reason
        ids = [sha for sha in known if re.fullmatch(r"[0-9a-fA-F]{4,64}", sha)]
        present = list(commits_in(repository, ids, "--no-walk")) if ids else []
        self.known = {commit.sha for commit in present}
        self._patches = {read_fix(repository, commit, paths).changed_lines for commit in present}
        log = commits_in(repository, [tip], "--", *paths)
        self._log = [commit for commit in log if not commit.is_merge or PULL_REQUEST.search(commit.message)]
        self._reverted = {sha for commit in self._log for sha in REVERTED.findall(commit.message)}
        self._covered: set[str] = set()  # the commits of the pull requests that were taken whole

    def candidates(self, wanted: int) -> Iterator[Fix]:
        """Yield the commits that name an advisory, then those that speak of a fix, then the others that have a test.

        Each group goes newest first, in batches. In a batch, security fixes lead, then fixes with a test.
        """
        advisories, fixes, others = list[Commit](), list[Commit](), list[Commit]()
        for commit in self._log:
            if ADVISORY.search(commit.message):
                advisories.append(commit)
            else:
                (fixes if SPEAKS_OF_A_FIX.search(commit.message) else others).append(commit)
        for group in advisories, fixes, self._with_a_test(others):
            newest = self._newest(group)
            while batch := list(islice(newest, max(2 * wanted, 40))):
                yield from sorted(batch, key=lambda fix: (not SECURITY.search(fix.message), not _has_test(fix)))

    def _with_a_test(self, commits: list[Commit]) -> Iterator[Commit]:
        pairs = "".join(f"{commit.sha} {commit.parent}\n" for commit in commits).encode()
        options = "--stdin", "--always", "-r", "--name-only", "--format=%x00"
        listing = self.repository.run("diff-tree", *options, stdin=pairs)
        for commit, listed in zip(commits, listing.split(b"\0")[1:], strict=True):
            names = os.fsdecode(listed).splitlines()
            if any(map(TESTS.search, names)) or (b".rs\n" in listed and self._changes_inline_tests(commit)):
                yield commit
            elif commit.sha not in self._covered:
                self.passed_over["no word of a fix, and no change to a test"] += 1

    def _changes_inline_tests(self, commit: Commit) -> bool:
        changes = self.repository.changes(commit.parent, commit.sha)
        return any(hide_for(self.repository, change, in_patch=True) for change in changes)

    def _newest(self, commits: Iterable[Commit]) -> Iterator[Fix]:
        for commit in commits:
            if commit.sha in self._covered:
                continue
            own, title = {commit.sha}, _title(commit.message)
            if commit.is_merge:
                own = set(self.repository.line("rev-list", f"{commit.parent}..{commit.sha}").split())
            if not own.isdisjoint(self.known):
                self._covered |= own
            elif not own.isdisjoint(self._reverted) or commit.message.startswith("Revert "):
                self.passed_over["a revert, or reverted"] += 1
            elif CHORE.search(title) and not SECURITY.search(title):
                self.passed_over["a chore, by its title"] += 1
            elif fix := self._sifted(commit):
                self._covered |= own
                self.known.add(commit.sha)  # so that no later group takes a pull request that holds it
                yield fix

    def _sifted(self, commit: Commit) -> Fix | None:
        taken = _taken(self.repository.changes(commit.parent, commit.sha), self.paths)
        if not any(_is_code(change.name, self.paths) for change in taken):
            return self._pass_over("no change to the product's code")
        too_large = f"over {MOST_FILES} files or {MOST_LINES} changed lines"
        if len(taken) > 3 * MOST_FILES:  # even if most of them are generated
            return self._pass_over(too_large)
        fix = read_fix(self.repository, commit, self.paths)
        if not any(_is_code(name, self.paths) for name in fix.files):
            return self._pass_over("no change but to generated or minified files")
        if len(fix.files) > MOST_FILES or len(fix.changed_lines) > MOST_LINES + 1 or len(fix.patch) > 400 * MOST_LINES:
            return self._pass_over(too_large)
        if fix.changed_lines in self._patches:
            return self._pass_over("the same patch as another")
        self._patches.add(fix.changed_lines)
        return fix

    def _pass_over(self, why: str) -> Fix | None:
        self.passed_over[why] += 1
        return None


def _title(message: str) -> str:
    """Return a message's title. For a merged pull request, that is the line after GitHub's own."""
    lines = [line.strip() for line in message.split("\n") if line.strip()] or [""]
    return lines[1] if lines[0].startswith("Merge ") and lines[1:] else lines[0]


def _has_test(fix: Fix) -> bool:
    return any(map(TESTS.search, fix.left_out))
