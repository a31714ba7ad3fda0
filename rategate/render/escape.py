"""Keep users' text as text: in a terminal and a CI log. Every other form starts from `plain`."""

import re
from collections.abc import Iterable

# Control codes, direction overrides, and what neither UTF-8 nor XML can carry.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SPACES = str.maketrans("\t\r\n", "   ")


def plain(text: str) -> str:
    """One line that no terminal obeys."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], text.translate(_SPACES))


def terminal(lines: Iterable[str]) -> str:
    """Lines that no CI runner obeys either: GitHub reads `::` at a line's start, and `##[` anywhere."""
    return "".join(re.sub(r"^(\s*):(?=:)", r"\1\\:", plain(line)).replace("##[", "##\\[") + "\n" for line in lines)


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
