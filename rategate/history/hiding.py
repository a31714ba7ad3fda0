"""Which code is a test, and a tree without the tests that a fix changes.

A scene's patch leaves out the fix's tests, since they would give the flaw away. The old tests may then fail on the
safe side, and a good reviewer says so. So a scene's `hide` takes them out of every commit. Rust keeps tests inside the
source file, so an entry such as `src/lib.rs#tests` takes out only those.
"""

import re
from functools import lru_cache

from rategate.history.git import Blob, Change
from rategate.history.scratch_repository import ScratchRepository

INLINE = "#tests"
TESTS = re.compile(
    r"""(?x)
    (?i:(^|/)(testing|specs?|testdata|testsuite|testfixtures|e2e|cypress|__(tests|snapshots|mocks)__)/)
    | (?i:(^|[/._-])(unit|integration|functional)?tests?/)  # test/, Shop.Tests/, integration_tests/
    | (^|/)src/[a-z]\w*Test/  # jvmTest/, androidTest/
    | (?i:(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$)
    | (?i:[._-]((unit|browser)?tests?|specs?|cy|test-d)\.\w+$)  # a.spec.ts, a_unittest.cc
    | \.(snap|golden|phpt|bats)$ | (^|/)x?t/.*\.t$
    | ^(?!.*src/(main|\w+Main)/).*[a-z0-9](Tests?\.\w+|IT\.(java|kt|scala)|Spec\.(kt|scala|groovy|swift))$
    """
)
RUST_TEST = re.compile(
    rb"""(?mx)
    ^ ([ \t]*(\#\[|//).*\n)*  # with the attributes and comments above it
    [ \t]* \#\[(cfg\((all\()?test\b.*|(\w+::)?test)\]
    \s* (\#\[.*\]\s*)* (pub\S*\ )? (mod|fn|async\ fn)\ [^{;]* (?=\{)
    """
)
# A string, a character or a comment is matched whole, so that a brace inside it does not count.
BRACE_OR_TEXT = re.compile(rb"""(?s)[{}]|\bb?r(#*)".*?"\1|"(\\.|[^"\\])*"|'\\?.'|//[^\n]*|/\*.*?\*/""")


def hide_for(repository: ScratchRepository, change: Change, in_patch: bool) -> list[str]:
    """Return the entries of `hide` for one file that a fix changes. A new test file needs none."""
    if in_patch:
        old, new = _rust_sides(repository, change)
        return [] if old[1::2] == new[1::2] else [change.name + INLINE, change.new_name + INLINE]
    if not change.old or not TESTS.search(change.name):
        return []
    is_product = change.name.endswith("/tests.py") and b"assert" not in repository.read(change.old)  # as Jinja's is
    return [] if is_product else [change.name]


def with_old_tests(repository: ScratchRepository, change: Change) -> Blob | None:
    """Return a file as the fix leaves it, but with the inline tests that it had before."""
    old, new = _rust_sides(repository, change)
    if change.new is None or old[1::2] == new[1::2]:
        return change.new
    by_name = {_opening(test): test for test in old[1::2]}
    new[1::2] = [by_name.get(_opening(test), b"") for test in new[1::2]]
    return repository.blob(change.new.mode, b"".join(new))


def _rust_sides(repository: ScratchRepository, change: Change) -> list[list[bytes]]:
    is_rust = change.new_name.endswith(".rs")
    return [list(divided(repository.read(blob) if is_rust and blob else b"")) for blob in (change.old, change.new)]


def _opening(test: bytes) -> bytes:
    return test.partition(b"{")[0].split(b"\n")[-1]


def without_hidden(repository: ScratchRepository, tree: str, hide: list[str] | None) -> str:
    """Return a tree without what a scene's `hide` names. An entry that the tree lacks has no effect."""
    if not hide:
        return tree
    edits: dict[str, Blob | None] = {}
    for name, blob in repository.files(tree).items():
        if name in hide:
            edits[name] = None
        elif name + INLINE in hide and blob.is_file:
            edits[name] = repository.blob(blob.mode, b"".join(divided(repository.read(blob))[::2]))
    return repository.edited(tree, edits)


@lru_cache(maxsize=512)
def divided(rust: bytes) -> tuple[bytes, ...]:
    """Divide Rust source into code and tests in turn, as `re.split` would. The tests are at the odd indexes."""
    parts, start = [], 0
    while (found := RUST_TEST.search(rust, start)) and (end := _end_of_block(rust, found.end())):
        code = rust[start : found.start()].rstrip()  # the blank lines above a test go with it
        parts += [code, rust[start + len(code) : end]]
        start = end
    return *parts, rust[start:]


def _end_of_block(rust: bytes, brace: int) -> int | None:
    depth = 0
    for found in BRACE_OR_TEXT.finditer(rust, brace):
        depth += (found[0] == b"{") - (found[0] == b"}")
        if depth == 0:
            return found.end()
    return None
