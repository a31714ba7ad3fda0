"""Sizes past which input is refused. All are far above real use, and keep a wrong file from filling the memory."""

MIB = 2**20
MANIFEST_BYTES = 1 * MIB
ARTIFACT_BYTES = 8 * MIB  # also a prompt or a bound file
OUTPUT_BYTES = 16 * MIB  # what a detector may answer in one roll
PAGE_BYTES = 64 * MIB  # a verification record
RATE_FILE_BYTES = 128 * MIB
LOG_BYTES = 256 * MIB  # an evidence file, a file to import, or an unpacked .eval
SCENE_BYTES = 8192 * MIB  # the files of one commit
PATTERN_SECONDS = 2  # for one regular expression on one text
CALL_SECONDS = 600  # the default `timeout`, as in the makers' libraries
NESTING = 100
GLOB_FORMS = 1000  # the plain patterns that one glob's braces and `**/` stand for
K = 100_000


def in_words(size: int) -> str:
    return f"the limit of {size // MIB} MiB"
