"""Which code is a test, and a tree without the tests that a fix changes.

A scene's patch leaves out the fix's tests, since they would give the flaw away. The old tests may then fail on the
safe side, and a good reviewer says so. So a scene's `hide` takes them out of every commit. Rust keeps tests inside the
source file, so an entry such as `src/lib.rs#tests` takes out only those.
"""

import re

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
    \s* (^[ \t]*(\#\[|//).*\n)*  # with the blank lines, attributes and comments above it
    ^[ \t]* \#\[(cfg\((all\()?test\b.*|(\w+::)?test)\]
    \s* (\#\[.*\]\s*)* (pub\S*\ )? (mod|fn|async\ fn)\ [^{;]* (?=\{)
    """
)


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
    return [divided(repository.read(blob) if is_rust and blob else b"") for blob in (change.old, change.new)]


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


def divided(rust: bytes) -> list[bytes]:
    """Divide Rust source into code and tests in turn, as `re.split` would. The tests are at the odd indexes."""
    parts = []
    while (found := RUST_TEST.search(rust)) and (length := _block_length(rust[found.end() :])):
        end = found.end() + length
        parts += [rust[: found.start()], rust[found.start() : end]]
        rust = rust[end:]
    return [*parts, rust]


def _block_length(rust: bytes) -> int | None:
    """Return how far the first brace reaches. It takes a lexer, since tests hold strings with braces."""
    from pygments.lexers.rust import RustLexer  # noqa: PLC0415 (the light install lacks it)
    from pygments.token import Punctuation  # noqa: PLC0415

    depth = 0
    for position, kind, text in RustLexer().get_tokens_unprocessed(rust.decode("latin-1")):
        if kind is Punctuation:
            depth += text.count("{") - text.count("}")
        if depth == 0:
            return int(position) + 1
    return None
