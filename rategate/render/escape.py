"""Keep users' text as text: in a terminal, a CI log, Markdown and HTML."""

import re
from collections.abc import Iterable

# Control codes, direction overrides, and what neither UTF-8 nor XML can carry.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SPACES = str.maketrans("\t\r\n", "   ")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word is not emphasis, so ids such as gpt-4__S1 stay as they are.
_MARKUP = re.compile(r"(?P<word>(?<=[^\W_])_+(?=[^\W_]))|[\\`*_\[\]|~$&<>]")
_AUTOLINK = re.compile(r"(?i)@|:(?=//|[\w+-]+:)|www(?=\.)|#")


def plain(text: str) -> str:
    """One line that no terminal obeys."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], text.translate(_SPACES))


def terminal(lines: Iterable[str]) -> str:
    """Lines that no CI runner obeys either: GitHub reads `::` at a line's start, and `##[` anywhere."""
    return "".join(re.sub(r"^(\s*):(?=:)", r"\1\\:", plain(line)).replace("##[", "##\\[") + "\n" for line in lines)


def markdown(text: str) -> str:
    """Inline text that makes no markup, link or mention."""
    escaped = _MARKUP.sub(lambda found: found["word"] or _ENTITIES.get(found[0], "\\" + found[0]), plain(text))
    return _AUTOLINK.sub(r"\g<0>&#8203;", escaped)


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
