"""Find the functions that a fix changes, and cut them out of their file without leaving a stump.

lizard says where functions, long strings and comments are, in some twenty languages. It does not know of decorators,
doc comments or other statements, so a file is divided by its indentation, which formatted code has in every language.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import lizard

from rategate.corpus.excerpt import split
from rategate.corpus.lexing import lexed, lines_in_strings

FIND_FUNCTIONS = lizard.FileAnalyzer([lizard.preprocessing, lizard.comment_counter, lizard.line_counter])
LONGEST = 300  # lines; a longer function with others inside, such as a module's wrapper, is taken for a class
LONGEST_CONDITIONAL = 50  # lines; a longer `#if`, such as a header's guard, is taken to hold whole statements
NEIGHBOURS = 3  # lines on each side of a change, where the language is unknown
GOES_ON = re.compile(
    r"\s*([)\]}{>.?:|&]|;\s*$|=>"
    r"|(else|elif|elsif|except|catch|rescue|ensure|finally|when|where|end|throws|extends|implements)\b)"
)
IS_A_FUNCTION = re.compile(  # the first lines of a function that lizard missed, or that it took apart
    r"(?s)(?!.*\b(class|struct|record|object|interface|enum)\s).*(=|=>|(=>|\))\s*\{)\s*"
)
C_SHARP_TYPE = re.compile(r"\s*(\w+ )*((class|struct|record|interface|namespace) \w|extension[(<])")
DEFINITION = re.compile(r"\s*(\w+ )*(def|function\*?) \w")
ACCESSOR = re.compile(r"\s*(\w+ )?(get|set|init|add|remove)\s*(\{|=>|;|$)")  # of a C# property
DECORATOR = re.compile(r"\s*(@|#\[|\[\w.*\]\s*$|template\s*<)")
OVERLOAD = re.compile(r"\s*@(\w+\.)?overload\s*$")
RETURN_TYPE = re.compile(r"[\w \t*&:<>,]+\s*$")  # on a line of its own, as C has it
IMPORT = re.compile(r"\s*(import\b|from \S+ import\b|(pub )?use |using |#\s*include|(var|let|const) .*= require\()")


class Hunk(NamedTuple):
    removed: range  # indexes of the old lines; if empty, where the new ones go
    added: list[str]


class Source:
    """One version of a file."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text, self.lines = name, text, split(text)
        self.reader = lizard.get_reader_for(name)
        self._statements, self._outermost = cache(self._divided), cache(self._at_margin)

    @cached_property
    def _tokens(self) -> list[str]:
        return list(self.reader.generate_tokens(self.text))

    @cached_property
    def _inside(self) -> set[int]:
        """The lines whose indentation says nothing: in a long string or comment, in an `#if`, or in a here-document."""
        if self.name.endswith(".rb"):  # lizard misreads Ruby's here-documents and patterns
            return lines_in_strings(self.name, self.text)
        inside, line = set[int](), 0
        for token in self._tokens:
            if token.strip():
                inside.update(range(line + 1, line + 1 + token.rstrip().count("\n")))
            line += token.count("\n")
        return inside.union(self._in_conditionals())

    @cached_property
    def _levels(self) -> list[int]:
        """How many brackets are open around each line. If the file's brackets do not pair up, none counts."""
        levels, level = [0], 0
        for token in self._tokens:
            level += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            levels[-1] = min(levels[-1], level)
            levels += [level] * token.count("\n")
        is_sound = not level and min(levels) == 0 and len(levels) >= len(self.lines) and not self.name.endswith(".rb")
        return levels if is_sound else [0] * len(self.lines)

    def _in_conditionals(self) -> Iterator[int]:
        """Yield the lines of each short `#if` that holds only a part of a statement, and the line that ends it."""
        line, is_closed, opened = 0, True, list[tuple[int, bool]]()
        for token in self._tokens:
            if token.startswith("#if"):
                opened.append((line, is_closed))
            elif token.startswith("#endif") and opened:
                first, begins_it = opened.pop()
                if not (begins_it and is_closed) and line - first < LONGEST_CONDITIONAL:
                    yield from range(first + 1 if begins_it else first, line + 1 if is_closed else line + 2)
            elif token.strip() and not token.startswith(("#", "//", "/*")):
                is_closed = token in (";", "{", "}")
            line += token.count("\n")

    @cached_property
    def _functions(self) -> set[int]:
        """The lines on which a function begins."""
        found = FIND_FUNCTIONS.analyze_source_code(self.name, self.text).function_list
        plain = {index for index, line in enumerate(self.lines) if DEFINITION.match(line)} - self._inside
        return plain if self.name.endswith(".rb") else plain.union(function.start_line - 1 for function in found)

    @cached_property
    def _commented(self) -> set[int]:
        """The lines that begin with a comment."""
        comments = [one for one in lexed(self.name, self.text).comments if not one.is_docstring]
        return {one.line for one in comments if self.lines[one.line].lstrip().startswith(one.words.split()[0])}

    def code(self) -> int:
        """Return a hash of the file without its comments and layout."""
        return lexed(self.name, self.text).code

    def places(self, hunks: Sequence[Hunk]) -> tuple[set[int], set[int]]:
        """Return the lines of the functions and statements that change, and of the classes that only grow."""
        changed, grown = set[int](), set[int]()
        for hunk in hunks:
            if self.reader is None:
                changed.update(self.neighbours([hunk]))
                continue
            for before, after, depth in self._probes(hunk):
                statement, is_changed = self._holding(range(len(self.lines)), before, after, depth)
                (changed if is_changed else grown).update(statement)
        return changed, grown

    def neighbours(self, hunks: Sequence[Hunk]) -> set[int]:
        """Return the changed lines and the nearest written ones. In a known language, their whole statements."""
        written, near = self._written(range(len(self.lines))), set[int]()
        reach = 1 if self.reader else NEIGHBOURS
        for hunk in hunks:
            around = [index for index in written if index < hunk.removed.start][-reach:]
            around += [*hunk.removed, *[index for index in written if index >= hunk.removed.stop][:reach]]
            near.update(range(min(around, default=0), max(around, default=-1) + 1))
        if self.reader is None:
            return near
        whole = range(len(self.lines))
        return {line for index in near.intersection(written) for line in self._holding(whole, index, index, 0)[0]}

    def without(self, cut: set[int]) -> str:
        """Return the text without these lines, and without any class that would be left empty.

        Python that parsed before still parses, if need be by a wider cut.
        """
        whole = range(len(self.lines))
        cut = cut.union(*self._emptied(whole, cut)) if self.reader else cut
        text = self._rest(cut)
        if self.name.endswith(".py") and not _parses(text) and _parses(self.text):
            text = self._rest(cut.union(*(one for one in self._statements(whole) if not cut.isdisjoint(one))))
            return text if _parses(text) else ""
        return text

    def _probes(self, hunk: Hunk) -> Iterator[tuple[int, int, int]]:
        """Yield where a hunk touches the file, as the line before, the line after and an indentation.

        A removed line is its own line before and after. Only an insertion has an indentation.
        """
        removed, added = self._written(hunk.removed), [line for line in hunk.added if line.strip()]
        yield from ((index, index, 0) for index in removed)
        if added and not removed:
            before = max(self._written(range(hunk.removed.start)), default=-1)
            after = min(self._written(range(hunk.removed.stop, len(self.lines))), default=len(self.lines))
            depth = _depth(added[0]) + bool(GOES_ON.match(added[0]))
            yield (after, after, 0) if DECORATOR.match(added[-1]) else (before, after, depth)

    def _holding(self, span: range, before: int, after: int, depth: int) -> tuple[range, bool]:
        """Return the function or innermost statement around a place, and whether it changes rather than grows."""
        for statement in self._statements(span):
            goes_on = before in statement and depth > _depth(self.lines[statement.start])
            if goes_on or (before in statement and after in statement):
                body = self._body(statement) or self._branch(statement, before)
                if not body or (before == after and before not in body):
                    is_import = any(IMPORT.match(self.lines[index]) for index in self._outermost(statement))
                    return statement, not is_import
                inner, is_changed = self._holding(body, before, after, depth)
                return inner or statement, is_changed or (before == after and not inner)
        return range(0), False

    def _body(self, statement: range) -> range:
        """Return the lines inside a class or a like block.

        The range is empty for what cannot be divided: a function, a block with no function, or one with branches.
        """
        outermost = self._outermost(statement)
        if self.name.endswith(".cs") and any(C_SHARP_TYPE.match(self.lines[index]) for index in outermost[:-1]):
            return range(outermost[-2] + 1, outermost[-1])  # lizard sees no property, and nothing in an `extension`
        is_function = not self._functions.isdisjoint(outermost) and len(statement) <= LONGEST
        inner = [index for index in self._written(statement) if index not in outermost and index not in self._inside]
        if is_function or self._functions.isdisjoint(inner):
            return range(0)
        first = min(self._functions.intersection(inner))
        opening = max(index for index in outermost if index < first)
        if len(statement) <= LONGEST and IS_A_FUNCTION.fullmatch("".join(self.lines[statement.start : opening + 1])):
            return range(0)
        if any(ACCESSOR.match(self.lines[index]) for index in self._outermost(range(opening + 1, statement.stop))):
            return range(0)
        closing = min([index for index in outermost if index > first], default=statement.stop)
        return range(opening + 1, closing) if closing > inner[-1] else range(0)

    def _branch(self, statement: range, line: int) -> range:
        """Return the branch around a line, if the branch defines methods. Only Ruby lets a branch be left empty."""
        outermost = self._outermost(statement)
        if not self.name.endswith(".rb") or line in outermost or not self._functions.isdisjoint(outermost):
            return range(0)
        opening = max((index for index in outermost if index < line), default=statement.stop)
        branch = range(opening + 1, min((index for index in outermost if index > line), default=statement.stop))
        return range(0) if self._functions.isdisjoint(branch) else branch

    def _divided(self, span: range) -> list[range]:
        """Divide lines into statements. Each takes the decorators and comment above it, and no blank line after."""
        starts, goes_on = list[int](), False
        for index in reversed(self._outermost(span)):
            if index not in self._commented:  # a comment above `else` goes on, as `else` does
                goes_on = bool(GOES_ON.match(self.lines[index]))
            if not goes_on:
                starts.insert(0, index)
        statements, opening = [], None
        for start, stop in pairwise([*starts, span.stop]):
            end = self._written(range(start, stop))[-1] + 1
            opening = start if opening is None else opening
            if stop == span.stop or not self._leads_in(range(start, end), stop):
                statements.append(range(opening, end))
                opening = None
        return statements

    def _leads_in(self, statement: range, following: int) -> bool:
        """Whether a statement belongs to the next one, as a comment, a decorator or C's return type does."""
        first, is_adjacent = self.lines[statement.start], statement.stop == following
        if statement.start in self._commented:
            is_doc = first.lstrip().startswith("/**") and statement.start > 0  # the first of a file is its licence
            return (is_adjacent or is_doc) and not IMPORT.match(self.lines[following])
        if statement.start and OVERLOAD.match(self.lines[statement.start - 1]):
            return True
        if DECORATOR.match(self.lines[statement[-1]] if first.startswith("#if") else first):
            is_closed = self.lines[statement[-1]].rstrip().endswith((";", "}"))
            return self._functions.isdisjoint(self._outermost(statement)) and not is_closed
        is_c = self.reader is not None and "c" in self.reader.ext
        return is_c and len(statement) == 1 and is_adjacent and bool(RETURN_TYPE.match(first))

    def _at_margin(self, span: range) -> list[int]:
        """Return the lines that are no deeper than the first, both by indentation and by brackets."""
        written = [index for index in self._written(span) if index not in self._inside]
        if not written:
            return []
        margin, level = _depth(self.lines[written[0]]), self._levels[written[0]]
        return [index for index in written if _depth(self.lines[index]) <= margin and self._levels[index] <= level]

    def _emptied(self, span: range, cut: set[int]) -> Iterator[range]:
        """Yield the classes and like blocks that a cut would leave empty."""
        for statement in self._statements(span):
            if not cut.isdisjoint(statement) and (body := self._body(statement)):
                inner = list(self._emptied(body, cut))
                yield from [statement] if cut.union(*inner).issuperset(self._written(body)) else inner

    def _rest(self, cut: set[int]) -> str:
        """Return the text that a cut leaves. The blank lines on only one side of each gap are kept."""
        kept = [index for index in self._written(range(len(self.lines))) if index not in cut]
        rest: list[str] = []
        for before, after in pairwise([-1, *kept, len(self.lines)]):
            between = self.lines[before + 1 : after]
            if gone := self._written(range(before + 1, after)):
                above, below = self.lines[before + 1 : gone[0]], self.lines[gone[-1] + 1 : after]
                depth = _depth(self.lines[gone[0]])
                is_first = before < 0 or _depth(self.lines[before]) < depth
                is_last = after == len(self.lines) or _depth(self.lines[after]) < depth
                between = below if is_last else above if is_first else max(above, below, key=len)
            rest += between + self.lines[after : after + 1]
        return "".join(rest) if kept else ""

    def _written(self, span: range) -> list[int]:
        """Return the lines that are not blank."""
        return [index for index in span if not self.lines[index].isspace()]


def _depth(line: str) -> int:
    return len(line.removesuffix(line.lstrip()).expandtabs(4))


@lru_cache(maxsize=64)
def _parses(text: str) -> bool:
    with warnings.catch_warnings(action="ignore"):  # of old escapes, which are not our concern
        try:
            ast.parse(text.encode(errors="surrogateescape"))
        except (SyntaxError, ValueError, RecursionError):
            return False
    return True
