"""Find the comments that only one side of a fix has. They tell a detector which side it is reading."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Punctuation, String, is_token_subtype
from pygments.util import ClassNotFound

NOT_PROSE = (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
# Lexers err, on a URL in JSX or a # in a word, and take disabled code for a comment. In doubt, it is code.
OPENS_A_COMMENT = re.compile(r"""/\*|<!--|\{#|\{-|\(\*|[rRuU]?("{3}|'{3})|(?<![^\s;{}),])(//(?!go:)|#|--|;|%|=begin)""")
LINE_END = re.compile(r"[ \t\r]*(\n|$)")


class Remark(NamedTuple):
    start: int
    end: int
    line: int  # an index
    words: str
    is_docstring: bool


def lexer_for(name: str, text: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name, text)
    except ClassNotFound:
        return None


def remarks(lexer: Lexer, text: str) -> list[Remark]:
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


def without(text: str, unwanted: list[Remark]) -> str:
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
