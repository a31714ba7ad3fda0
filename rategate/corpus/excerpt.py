"""Where a file's two sides differ, and each side cut down to those places.

Cut both sides of a fix down to a small, blind cell.

Find the comments that only one side of a fix has. They tell a detector which side it is reading.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec import Struct, field
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Punctuation, String, is_token_subtype
from pygments.util import ClassNotFound

from rategate.corpus.fixes import Files
from rategate.gate.terms import Side

GAP = "..."  # stands for the lines between two regions
SIDES: tuple[Side, Side] = "vuln", "safe"
NOT_PROSE = (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
# Lexers err, on a URL in JSX or a # in a word, and take disabled code for a comment. In doubt, it is code.
OPENS_A_COMMENT = re.compile(r"""/\*|<!--|\{#|\{-|\(\*|[rRuU]?("{3}|'{3})|(?<![^\s;{}),])(//(?!go:)|#|--|;|%|=begin)""")
LINE_END = re.compile(r"[ \t\r]*(\n|$)")


class Hunk(NamedTuple):
    """Line indexes on each side. One is empty where the fix only adds, or only deletes."""

    vuln: range
    safe: range


class Excerpt(NamedTuple):
    lines: list[str]
    changed: list[tuple[int, int]]  # first and last line, counted from 1 in `lines`


class Shape(Struct, frozen=True):
    context: int | None = None  # None keeps whole files
    as_diff: bool = False
    strip_comments: bool = False


class Shaped(Struct):
    sides: dict[Side, Files] = field(default_factory=lambda: {side: {} for side in SIDES})
    changed: dict[Side, dict[str, list[tuple[int, int]]]] = field(default_factory=lambda: {side: {} for side in SIDES})
    unchanged: list[str] = field(default_factory=list)  # files that differ only in comments or line ends
    stripped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Remark(NamedTuple):
    start: int
    end: int
    line: int  # an index
    words: str
    is_docstring: bool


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


def shape(sides: dict[Side, Files], how: Shape) -> Shaped:
    shaped = Shaped()
    for name in sorted(sides["vuln"].keys() | sides["safe"].keys()):
        texts = [sides[side].get(name, b"").decode(errors="surrogateescape") for side in SIDES]
        lonely = _lonely_comments(name, texts, shaped)
        if how.strip_comments:
            texts = list(map(without_comments, texts, lonely))
            shaped.stripped += [remark.words for remarks in lonely for remark in remarks]
        else:
            for side, remarks in zip(SIDES, lonely, strict=True):
                shaped.warnings += [f"only {side} has a comment in {name}: {one.words[:200]}" for one in remarks]
        _add_file(shaped, name, texts, how)
    return shaped


def _lonely_comments(name: str, texts: list[str], shaped: Shaped) -> list[list[Remark]]:
    lexer = lexer_for(name, texts[0] or texts[1])
    if lexer is None:
        shaped.warnings.append(f"the language of {name} is unknown, so read it for comments that give the fix away")
        return [[], []]
    vuln, safe = (comments_in(lexer, text) for text in texts)
    found = hunks(*map(split, texts))
    return [
        one_sided(vuln, safe, [hunk.vuln for hunk in found]),
        one_sided(safe, vuln, [hunk.safe for hunk in found]),
    ]


def _add_file(shaped: Shaped, name: str, texts: list[str], how: Shape) -> None:
    lines = list(map(split, texts))
    found = hunks(*lines)
    if not found:
        shaped.unchanged.append(name)
        return
    for index, side in enumerate(SIDES):
        part = excerpt(lines[index], [hunk[index] for hunk in found], how.context)
        if not part.lines:
            shaped.warnings.append(f"{side} has nothing of {name}, which may tell the sides apart")
            continue
        if how.as_diff:
            part = as_diff(name, part)
        shaped.sides[side][name] = "".join(part.lines).encode(errors="surrogateescape")
        if part.changed:
            shaped.changed[side][name] = part.changed


def lexer_for(name: str, text: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name, text)
    except ClassNotFound:
        return None


def comments_in(lexer: Lexer, text: str) -> list[Remark]:
    found = []
    line = counted = 0
    for start, end in _spans(lexer, text):
        line += text.count("\n", counted, start)
        counted = start
        body = text[start:end]
        start, end = start + len(body) - len(body.lstrip()), start + len(body.rstrip())
        quoted = body.lstrip()[:1] in "rRuU\"'"
        if OPENS_A_COMMENT.match(text, start) and (not quoted or LINE_END.match(text, end)):
            found.append(Remark(start, end, line, " ".join(body.split()), quoted))
    return found


def one_sided(own: list[Remark], other: list[Remark], changed: list[range]) -> list[Remark]:
    """Of a comment that both sides have, but this one more often, those on changed lines."""
    here, there = (Counter(remark.words for remark in side) for side in (own, other))
    lonely = []
    for remark in own:
        surplus = here[remark.words] > there[remark.words] and any(remark.line in span for span in changed)
        if surplus or not there[remark.words]:
            lonely.append(remark)
    return lonely


def without_comments(text: str, unwanted: list[Remark]) -> str:
    """A comment's line goes with it if nothing else is there: an empty line would be a trace."""
    for remark in reversed(unwanted):
        start = text.rfind("\n", 0, remark.start) + 1
        end = text.find("\n", remark.end) + 1 or len(text)
        before, after = text[start : remark.start], text[remark.end : end]
        if remark.is_docstring and _is_whole_body(before, text[end:]):
            line = f"{before}pass{after}"
        elif after.strip():
            line = _joined(before, after)
        else:
            line = before.rstrip() + after.lstrip(" \t") if before.strip() else ""
        text = text[:start] + line + text[end:]
    return text


def _is_whole_body(before: str, rest: str) -> bool:
    following = re.search(r"(?m)^([ \t]*)[^\s#]", rest)
    return len(following[1] if following else "") < len(before)


def _joined(before: str, after: str) -> str:
    """With one space where the comment was, so that two words do not become one."""
    if not before.strip():
        return before + after.lstrip(" \t")
    return f"{before.rstrip()} {after.lstrip()}"


def _spans(lexer: Lexer, text: str) -> Iterator[tuple[int, int]]:
    """Comments and docstrings. A lexer may give one comment in several pieces."""
    is_python = lexer.name.startswith("Python")
    start = None
    depth, last = 0, ":"
    position = 0
    for _, kind, value in lexer.get_tokens_unprocessed(text.replace("\r\n", " \n") + "\n"):
        # To the lexer, any long string that begins a line is a docstring, even a query in a call.
        is_doc = is_token_subtype(kind, String.Doc) and (not is_python or (depth == 0 and last == ":"))
        if is_doc or (is_token_subtype(kind, Comment) and kind not in NOT_PROSE):
            start = position if start is None else start
            if is_token_subtype(kind, Comment.Single) and value.endswith("\n"):
                yield start, position + len(value)
                start = None
        elif value:
            if start is not None:
                yield start, position
                start = None
            if is_token_subtype(kind, Punctuation) and is_python:
                depth += sum(map(value.count, "([{")) - sum(map(value.count, ")]}"))
            last = value.strip()[-1:] or last
        position += len(value)
    if start is not None:
        yield start, position
