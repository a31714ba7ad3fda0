"""Tell a file's comments from its code. Pygments' lexer alone decides that, in every language."""

import re
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

NOT_PROSE = (token.Comment.Preproc, token.Comment.PreprocFile, token.Comment.Hashbang)
# Lexers err, on a URL in JSX or a # in a word, and take disabled code for a comment. In doubt, it is code.
OPENS_A_COMMENT = re.compile(r"""/\*|<!--|\{#|\{-|\(\*|[rRuU]?("{3}|'{3})|// |(?<![^\s;{}),])(//|#|--|;|%|=begin)""")
# A comment that a compiler acts on is code.
DIRECTIVE = re.compile(r"//go:|// \+build|/// <reference|// ?@ts-|# ?(-\*- )?(frozen_string_literal|(en)?coding)[:=]")
LINE_END = re.compile(r"[ \t\r]*(\n|$)")
INDENTED = {"Python", "Cython", "YAML", "CoffeeScript", "Haskell", "F#", "Nimrod", "Sass", "GDScript", "Makefile"}
QUOTES = "rRuU\"'"  # what a docstring begins with
# The end of a Rust block, or text that may hold a false one. Block comments nest, so none is looked for after a `/*`.
BLOCK_END_OR_TEXT = re.compile(r"""(?s)\}\r?\n|\bb?r(#*)".*?"\1|"(\\.|[^"\\])*"|'(\\.[^']*|.)'|//[^\n]*|/\*.*""")
Piece = tuple[int, int, Any, int]  # its start and end, Pygments' type of token, and how many brackets are open


class Comment(NamedTuple):
    start: int
    end: int
    line: int  # an index
    words: str
    is_docstring: bool
    opens_a_block: bool  # as a function's docstring does, and an attribute's does not


class Lexed(NamedTuple):
    comments: list[Comment]  # and docstrings, in order
    code: int  # a hash of all but the comments and the layout


@lru_cache(maxsize=512)
def lexed(name: str, text: str) -> Lexed:
    """Read a file's comments and code. Lexing is slow, and a fix is read several times, so the result is kept.

    Rust's files are long, since they hold their tests, and its lexer remembers nothing past a closing brace. So Rust is
    lexed block by block, and a block that several versions of a file share is lexed once.
    """
    lexer = lexer_for(name, text)
    if lexer is None:
        return Lexed([], hash(tuple(text.split())))
    ends = [one.end() for one in BLOCK_END_OR_TEXT.finditer(text) if one[0][0] == "}"] if lexer.name == "Rust" else []
    comments: list[Comment] = []
    code, line = "", 0
    for start, end in pairwise([0, *ends, len(text)]):
        found, tokens = _read_block(lexer, text[start:end])
        comments += [Comment(start + one.start, start + one.end, line + one.line, *one[3:]) for one in found]
        code, line = code + tokens, line + text.count("\n", start, end)
    return Lexed(comments, hash(code))


@lru_cache(maxsize=8192)
def _read_block(lexer: type[Lexer], text: str) -> tuple[list[Comment], str]:
    """Return a text's comments, and its code with a NUL after each token."""
    comments: list[Comment] = []
    code: list[str] = []
    for start, end, kind, depth in _pieces(lexer, text):
        body = text[start:end]
        start, end = start + len(body) - len(body.lstrip()), start + len(body.rstrip())
        if kind is token.Comment and _is_prose(text, start, end):
            is_docstring = body.lstrip()[:1] in QUOTES
            opens_a_block = is_docstring and "".join(code[-1:]).endswith(":")
            line = text.count("\n", 0, start)
            comments.append(Comment(start, end, line, " ".join(body.split()), is_docstring, opens_a_block))
        elif token.String in _families(kind):
            code.append(body.replace("\r", ""))
        else:
            margin = text[text.rfind("\n", 0, start) + 1 : start] if lexer.name in INDENTED else ""
            if depth == 0 and margin.isspace():
                code.append(margin)
            code += body.split()
    return comments, "\0".join([*code, ""])


def lines_in_strings(name: str, text: str) -> set[int]:
    """Return the lines whose first character is part of a string, such as those of a here-document."""
    pieces = _pieces(lexer, text) if (lexer := lexer_for(name, text)) else []
    starts = {found.start(): index for index, found in enumerate(re.finditer(r"(?m)^", text))}
    strings = [range(start, end) for start, end, kind, _ in pieces if kind in token.String]
    return {starts[at] for string in strings for at in string if at in starts}


def lexer_for(name: str, text: str) -> type[Lexer] | None:
    return find_lexer_class_for_filename(name.rpartition("/")[2], text)


def _is_prose(text: str, start: int, end: int) -> bool:
    if text[start : start + 1] in QUOTES and not LINE_END.match(text, end):  # a string that code goes on from
        return False
    return bool(OPENS_A_COMMENT.match(text, start)) and not DIRECTIVE.match(text, start)


@cache
def _families(kind: Any) -> frozenset[Any]:
    """Return a type of token and those above it. Pygments' own `in` is too slow to ask of every token."""
    return frozenset(kind.split())


def _pieces(lexer: type[Lexer], text: str) -> list[Piece]:
    """Divide a text into tokens. A comment or docstring, which a lexer may give in parts, becomes one `Comment`."""
    pieces: list[Piece] = []
    start = depth = 0
    last, goes_on = "", False
    tokens: Any = lexer().get_tokens_unprocessed(text.replace("\r\n", " \n") + "\n")
    for _, kind, value in tokens:
        end, families = start + len(value), _families(kind)
        # To the lexer, any long string that begins a line is a docstring, even a query in a call.
        is_doc = token.String.Doc in families and (lexer.name != "Python" or (depth == 0 and last != "\\"))
        if is_doc or (token.Comment in families and kind not in NOT_PROSE):
            pieces.append((pieces.pop()[0] if goes_on else start, end, token.Comment, depth))
            goes_on = not (token.Comment.Single in families and value.endswith("\n"))
        elif value.isspace() and token.String not in families:
            goes_on = False
        elif value:
            pieces.append((start, end, kind, depth))
            goes_on = kind is token.String.Affix  # the r of a raw docstring
            if not goes_on:
                last = value.strip()[-1:] or last
            if token.Punctuation in families:
                depth += sum(map(value.count, "([{")) - sum(map(value.count, ")]}"))
        start = end
    return pieces
