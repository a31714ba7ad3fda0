"""Where a file's two sides differ, and each side cut down to those places."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

GAP = "..."  # stands for the lines between two regions


class Hunk(NamedTuple):
    """Line indexes on each side. One is empty where the fix only adds, or only deletes."""

    vuln: range
    safe: range


class Excerpt(NamedTuple):
    lines: list[str]
    changed: list[tuple[int, int]]  # first and last line, counted from 1 in `lines`


def split(text: str) -> list[str]:
    """Only a line feed ends a line, as for git and for scanners."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def hunks(vuln: list[str], safe: list[str]) -> list[Hunk]:
    """A change of line ends alone is no difference."""
    old, new = ([line.rstrip("\r\n") for line in side] for side in (vuln, safe))
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [Hunk(range(a, b), range(c, d)) for tag, a, b, c, d in opcodes if tag != "equal"]


def excerpt(lines: list[str], changed: list[range], context: int | None) -> Excerpt:
    """The changed lines with `context` around them; all lines if that is None."""
    reach = len(lines) if context is None else context
    kept: set[int] = set()
    for span in changed:
        kept.update(range(max(0, span.start - reach), min(len(lines), span.stop + reach)))
    shown: list[str] = []
    numbers = {}
    for index in sorted(kept):
        if shown and index - 1 not in kept:
            shown.append(GAP + ("\r\n" if shown[-1].endswith("\r\n") else "\n"))
        shown.append(lines[index])
        numbers[index] = len(shown)
    ranges = []
    for span in changed:
        # Where this side has no lines, the flaw is what is missing between its two neighbours.
        inside = [numbers[index] for index in span or (span.start - 1, span.start) if index in numbers]
        if inside:
            ranges.append((inside[0], inside[-1]))
    return Excerpt(shown, ranges)


def as_diff(name: str, part: Excerpt) -> Excerpt:
    """A pull request that adds these lines. All are additions, so that nothing points at the flaw.

    The hunk starts at line 4, so that a line has one number by the hunk's count and by the text's.
    """
    header = ["--- /dev/null\n", f"+++ b/{name}\n", f"@@ -0,0 +4,{len(part.lines)} @@\n"]
    body = ["+" + line.removesuffix("\n") + "\n" for line in part.lines]
    return Excerpt(header + body, [(first + len(header), last + len(header)) for first, last in part.changed])
