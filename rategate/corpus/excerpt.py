"""Cut both sides of a fix down to the places where they differ, and keep the result blind.

A small cell is cheap to roll, but it must not tell a detector which side it is reading. A comment that only one side
has, such as "escape this to prevent injection", does just that. So such comments are found with a lexer, and are
either stripped or named in a warning.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct, field
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from rategate.corpus.fixes import Files
from rategate.gate.terms import Side

GAP = "..."  # stands for the lines between two regions
Lines = list[tuple[int, int]]  # ranges: the first and the last line, counted from 1
SIDES: tuple[Side, Side] = "vuln", "safe"
NOT_PROSE = (token.Comment.Preproc, token.Comment.PreprocFile, token.Comment.Hashbang)
# Lexers err, on a URL in JSX or a # in a word, and take disabled code for a comment. In doubt, it is code.
OPENS_A_COMMENT = re.compile(r"""/\*|<!--|\{#|\{-|\(\*|[rRuU]?("{3}|'{3})|(?<![^\s;{}),])(//(?!go:)|#|--|;|%|=begin)""")
LINE_END = re.compile(r"[ \t\r]*(\n|$)")
MARK = "\ud800"  # no decoded file has it


class ExcerptOptions(Struct, frozen=True):
    context: int | None = None  # None keeps whole files
    as_diff: bool = False
    strip_comments: bool = False


class Excerpts(Struct):
    """Both sides' files as the cell will hold them, and what the user should know of them."""

    sides: dict[Side, Files] = field(default_factory=lambda: {side: {} for side in SIDES})
    changed: dict[Side, dict[str, Lines]] = field(default_factory=lambda: {side: {} for side in SIDES})
    unchanged: list[str] = field(default_factory=list)  # files that differ only in comments or line ends
    stripped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Comment(NamedTuple):
    start: int
    end: int
    line: int  # an index
    words: str
    is_docstring: bool


def excerpts_of(sides: dict[Side, Files], how: ExcerptOptions) -> Excerpts:
    excerpts = Excerpts()
    for name in sorted(sides["vuln"].keys() | sides["safe"].keys()):
        texts = [sides[side].get(name, b"").decode(errors="surrogateescape") for side in SIDES]
        lexer = lexer_for(name, texts[0] or texts[1])
        if lexer is None:
            excerpts.warnings.append(
                f"the language of {name} is unknown, so read it for comments that give the fix away"
            )
        telling = one_sided_comments(lexer, *texts)
        if how.strip_comments:
            texts = list(map(without_comments, texts, telling))
            excerpts.stripped += [comment.words for comments in telling for comment in comments]
        else:
            for side, comments in zip(SIDES, telling, strict=True):
                excerpts.warnings += [f"only {side} has a comment in {name}: {one.words[:200]}" for one in comments]
        _add_file(excerpts, name, texts, how)
    return excerpts


def _add_file(excerpts: Excerpts, name: str, texts: list[str], how: ExcerptOptions) -> None:
    changes = differences(*texts)
    if not any(changes):
        excerpts.unchanged.append(name)
        return
    for side, text, changed in zip(SIDES, texts, changes, strict=True):
        lines, ranges = excerpt(text, changed, how.context)
        if not lines:
            excerpts.warnings.append(f"{side} has nothing of {name}, which may tell the sides apart")
            continue
        if how.as_diff:
            # Every line is an addition, so that nothing points at the flaw. The hunk starts at line 4, so that a
            # line has one number by the hunk's count and by the text's.
            header = ["--- /dev/null\n", f"+++ b/{name}\n", f"@@ -0,0 +4,{len(lines)} @@\n"]
            lines = header + ["+" + line.removesuffix("\n") + "\n" for line in lines]
            ranges = [(first + len(header), last + len(header)) for first, last in ranges]
        excerpts.sides[side][name] = "".join(lines).encode(errors="surrogateescape")
        if ranges:
            excerpts.changed[side][name] = ranges


def excerpt(text: str, changed: list[range], context: int | None = None) -> tuple[list[str], Lines]:
    """Return the changed lines with `context` around them, and where the changes are among those lines.

    With no `context`, all lines are returned.
    """
    lines = split(text)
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
    return shown, ranges


def differences(vuln: str, safe: str) -> tuple[list[range], list[range]]:
    """Return the indexes of the changed lines on each side. A change of line ends alone is no difference.

    A range is empty where only the other side has lines.
    """
    old, new = ([line.rstrip("\r\n") for line in split(text)] for text in (vuln, safe))
    hunks = [hunk for hunk in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if hunk[0] != "equal"]
    return [range(*hunk[1:3]) for hunk in hunks], [range(*hunk[3:5]) for hunk in hunks]


def split(text: str) -> list[str]:
    """Split text into lines, keeping their ends. Only a line feed ends a line, as for git and for scanners."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def lexer_for(name: str, text: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name, text)
    except ClassNotFound:
        return None


def one_sided_comments(lexer: Lexer | None, vuln: str, safe: str) -> tuple[list[Comment], list[Comment]]:
    """Return the comments that only `vuln` has, and those that only `safe` has."""
    if lexer is None:
        return [], []
    in_vuln, in_safe = _comments(lexer, vuln), _comments(lexer, safe)
    vuln_changes, safe_changes = differences(vuln, safe)
    return _surplus(in_vuln, in_safe, vuln_changes), _surplus(in_safe, in_vuln, safe_changes)


def _surplus(own: list[Comment], other: list[Comment], changed: list[range]) -> list[Comment]:
    """Return the comments that the other side lacks. If it only has fewer copies, return those on changed lines."""
    here, there = (Counter(comment.words for comment in side) for side in (own, other))
    found = []
    for comment in own:
        more_often = here[comment.words] > there[comment.words]
        if not there[comment.words] or (more_often and any(comment.line in span for span in changed)):
            found.append(comment)
    return found


def _comments(lexer: Lexer, text: str) -> list[Comment]:
    found = []
    line = counted = 0
    for start, end in _spans(lexer, text):
        line += text.count("\n", counted, start)
        counted = start
        body = text[start:end]
        start, end = start + len(body) - len(body.lstrip()), start + len(body.rstrip())
        quoted = body.lstrip()[:1] in "rRuU\"'"
        if OPENS_A_COMMENT.match(text, start) and (not quoted or LINE_END.match(text, end)):
            found.append(Comment(start, end, line, " ".join(body.split()), quoted))
    return found


def _spans(lexer: Lexer, text: str) -> Iterator[tuple[int, int]]:
    """Yield where each comment and docstring starts and ends. A lexer may give one comment in several pieces."""
    is_python = lexer.name.startswith("Python")
    start = None
    depth, last = 0, ":"
    position = 0
    for _, kind, value in lexer.get_tokens_unprocessed(text.replace("\r\n", " \n") + "\n"):
        # To the lexer, any long string that begins a line is a docstring, even a query in a call.
        is_doc = token.is_token_subtype(kind, token.String.Doc) and (not is_python or (depth == 0 and last == ":"))
        if is_doc or (token.is_token_subtype(kind, token.Comment) and kind not in NOT_PROSE):
            start = position if start is None else start
            if token.is_token_subtype(kind, token.Comment.Single) and value.endswith("\n"):
                yield start, position + len(value)
                start = None
        elif value:
            if start is not None:
                yield start, position
                start = None
            if token.is_token_subtype(kind, token.Punctuation) and is_python:
                depth += sum(map(value.count, "([{")) - sum(map(value.count, ")]}"))
            last = value.strip()[-1:] or last
        position += len(value)
    if start is not None:
        yield start, position


def without_comments(text: str, unwanted: list[Comment]) -> str:
    """Remove these comments. A line that held nothing else goes too, as an empty line would be a trace."""
    for comment in reversed(unwanted):
        start = text.rfind("\n", 0, comment.start) + 1
        end = text.find("\n", comment.end) + 1 or len(text)
        before, after = text[start : comment.start], text[comment.end : end]
        if comment.is_docstring and _is_whole_body(before, text[end:]):
            line = f"{before}pass{after}"
        elif not before.strip():
            line = before + after.lstrip(" \t") if after.strip() else ""
        elif after.strip():
            line = f"{before.rstrip()} {after.lstrip()}"  # the space keeps two words apart
        else:
            line = before.rstrip() + after.lstrip(" \t")
        text = text[:start] + line + text[end:]
    return text


def with_old_comments(lexer: Lexer | None, old: str, new: str) -> str:
    """Return the code of `new` with the comments of `old`, for when only one side can be edited.

    A reworded comment gets its old words back, and an added comment goes. A comment that the fix removed along with
    its code stays removed.
    """
    dropped, added = one_sided_comments(lexer, old, new)
    (old_lines, old_code), (new_lines, new_code) = _marked(old, dropped), _marked(new, added)
    lines = []
    for kind, start, stop, first, last in SequenceMatcher(None, old_code, new_code, autojunk=False).get_opcodes():
        if _code(old_code[start:stop]) == _code(new_code[first:last]):
            lines += old_lines[start:stop]
        elif kind == "replace":
            comments = list(takewhile(lambda line: line.strip() == MARK, old_code[start:stop]))
            lines += old_lines[start : start + len(comments)] + new_lines[first:last]
        else:
            lines += new_lines[first:last]
    text = "".join(lines).replace(MARK, "\n")
    return without_comments(text, one_sided_comments(lexer, old, text)[1])


def _marked(text: str, comments: list[Comment]) -> tuple[list[str], list[str]]:
    """Return the lines twice, with each of these comments on one line: first in full, then as a single mark."""
    code = text
    for start, end, *_ in reversed(comments):
        text = text[:start] + text[start:end].replace("\n", MARK) + text[end:]
        code = code[:start] + MARK + code[end:]
    return split(text), split(code)


def _code(marked: list[str]) -> list[str]:
    return [code for line in marked if (code := line.replace(MARK, "").rstrip()) or MARK not in line]


def _is_whole_body(before: str, rest: str) -> bool:
    """Whether the next code is indented less, so that the block would be empty without its docstring."""
    following = re.search(r"(?m)^([ \t]*)[^\s#]", rest)
    return len(following[1] if following else "") < len(before)
