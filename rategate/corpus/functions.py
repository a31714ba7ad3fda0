"""Find the functions that a fix changes, and cut them out of their file without leaving a stump.

lizard says where functions, long strings and comments are, in some twenty languages. It does not know of decorators,
doc comments or other statements, so a file is divided by its indentation, which formatted code has in every language.
In C, C++ and C#, whose directives and namespaces are seldom indented, the token before a line has a say too.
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
from rategate.corpus.lexing import LINE_END, lexed, lines_in_strings

FIND_FUNCTIONS = lizard.FileAnalyzer([lizard.preprocessing, lizard.comment_counter, lizard.line_counter])
LONGEST = 300  # lines; a longer function with others inside, such as a module's wrapper, is taken for a class
LONGEST_CONDITIONAL = 50  # lines; a longer `#if`, such as a header's guard, is taken to hold whole statements
NEIGHBOURS = 3  # lines on each side of a change, where the language is unknown
CLOSERS = ";", "{", "}"  # a new statement may begin after these
GOES_ON = re.compile(
    r"\s*([)\]}{>.,?:|&]|;\s*$|=[> ]|</|(else|elif|elsif|except|catch|rescue|when)\b(?!<)"
    r"|(ensure|finally|where|end|throws|extends|implements)\b(?![(<]))"
)
IS_A_FUNCTION = re.compile(  # the outermost lines of one that lizard missed or took apart, or of a Swift property
    r"(?ms)(?!.*\b(class|struct|record|object|interface|enum|if|for|while|switch|catch)\s)"
    r".*(=>\s*[({]*|^\s*\):|(\)|\): [^\n]*|\bvar \w+: [^=\n]*)\s*\{)\s*$"
)
C_SHARP_TYPE = re.compile(r"\s*(\w+ )*((class|struct|record|interface|namespace) \w|extension[(<])")
DEFINITION = re.compile(r"\s*((\w+ )*(def|function\*?) \w|[\w$]+: (async )?([\w$]+|\([^()]*\)) =>)")
APOSTROPHE = re.compile(r"\b'\b")  # in the text of JSX, where lizard takes it to open a string
SIGNATURE = re.compile(  # of a TypeScript overload, which ends in its type or its parameters
    r"(?s)(?!.*\} //)\s*((?!abstract|declare|type)\w+ )*([\w$]+[<(].*[\w>\]']|(function |constructor\().*\));?"
)
RUBY_PART = re.compile(r"(?!\s*#).*,\s*\n.|.*\n<<")  # two lines, of which the second may have any indentation
DECORATOR = re.compile(r"\s*(@|#\[|\[\w.*\]\s*$|template\s*<)")
OVERLOAD = re.compile(r"\s*@(\w+\.)?overload\s*$")
OUTDENTED = re.compile(r"#|\s*(public|protected|private)[\w ]*:\s*(//|$)")  # a directive, or a label in a C++ class
IMPORT = re.compile(r"\s*(import\b|from \S+ import\b|(pub )?use |using |#\s*include|(var|let|const) .*= require\()")


class Hunk(NamedTuple):
    removed: range  # indexes of the old lines; if empty, where the new ones go
    added: list[str]


class Source:
    """One version of a file."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text, self.lines = name, text, split(text)
        self.reader = lizard.get_reader_for(name)
        self._is_c = self.reader is not None and "c" in self.reader.ext
        self._statements, self._outermost = cache(self._divided), cache(self._at_margin)

    @cached_property
    def _tokens(self) -> list[str]:
        text = APOSTROPHE.sub(" ", self.text) if self.name.endswith((".jsx", ".tsx")) else self.text
        return list(self.reader.generate_tokens(text.removeprefix("\ufeff")))

    @cached_property
    def _follows(self) -> list[str]:
        """The last token of code before each line. It is empty for a line amid a long string or comment."""
        follows, last = [";"], ";"
        for token in self._tokens:
            last = token if token.strip() and not token.startswith(("#", "//", "/*")) else last
            amid = token.rstrip().count("\n")
            follows += [""] * amid + [last] * (token.count("\n") - amid)
        return follows + [last] * (len(self.lines) - len(follows))

    @cached_property
    def _inside(self) -> set[int]:
        """The lines whose indentation says nothing: amid a long string or comment, an `#if`, or a C# statement."""
        if self.name.endswith(".rb"):  # lizard misreads Ruby's here-documents and patterns
            parts = {index for index, pair in enumerate(pairwise(["", *self.lines])) if RUBY_PART.match("".join(pair))}
            return parts | lines_in_strings(self.name, self.text)
        parts = set(self._in_conditionals())
        if self.name.endswith(".cs"):
            parts.update(index for index, last in enumerate(self._follows) if last not in CLOSERS)
            parts -= {index for index, line in enumerate(self.lines) if line.lstrip().startswith(CLOSERS)}
        return parts.union(index for index, last in enumerate(self._follows) if not last)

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
        opened: list[int] = []
        for index, line in enumerate(self.lines):
            if line.lstrip().startswith("#if"):
                opened.append(index)
            elif line.lstrip().startswith("#endif") and opened:
                first = opened.pop()
                begins_it, is_closed = self._follows[first] in CLOSERS, self._follows[index] in CLOSERS
                if not (begins_it and is_closed) and index - first < LONGEST_CONDITIONAL:
                    yield from range(first + 1 if begins_it else first, index + 1 if is_closed else index + 2)

    @cached_property
    def _functions(self) -> set[int]:
        """The lines on which a function begins."""
        found = FIND_FUNCTIONS.analyze_source_code(self.name, self.text).function_list
        plain = {index for index, line in enumerate(self.lines) if DEFINITION.match(line)} - self._inside
        return plain if self.name.endswith(".rb") else plain.union(function.start_line - 1 for function in found)

    @cached_property
    def _commented(self) -> set[int]:
        """The lines that begin with a comment that no code follows."""
        comments = [one for one in lexed(self.name, self.text).comments if not one.is_docstring]
        last = (one for one in comments if LINE_END.match(self.text, one.end))
        return {one.line for one in last if self.lines[one.line].lstrip().startswith(one.words.split()[0])}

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
                bodies = self._bodies(statement)
                body = next((one for one in bodies if before in one or after in one), range(0))
                if not bodies or (before == after and not body):
                    is_import = any(IMPORT.match(self.lines[index]) for index in self._outermost(statement))
                    return statement, not is_import
                inner, is_changed = self._holding(body, before, after, depth)
                return inner or statement, is_changed or (before == after and not inner)
        return range(0), False

    def _bodies(self, statement: range) -> list[range]:
        """Return the lines inside a class or a like block, or inside each of its branches that holds a function.

        What cannot be divided has none: a function, or a block whose branches may not be left empty.
        """
        outermost = [index for index in self._outermost(statement) if index not in self._commented]
        gaps = [range(above + 1, below) for above, below in pairwise([*outermost, statement.stop])]
        gaps = [gap for gap in gaps if self._outermost(gap)]
        if gaps and self.name.endswith(".cs"):  # lizard sees no property, and nothing in an `extension`
            braces = (index for index in statement[:-1] if "{" in self.lines[index] and index not in self._commented)
            start = next((index + 1 for index in braces if self._follows[index + 1] == "{"), statement.start)
            is_type = any(map(C_SHARP_TYPE.match, self.lines[statement.start : start]))
            return [range(start, gaps[-1].stop)] if is_type else []
        frame = "".join(self.lines[index] for index in outermost)
        is_function = not self._functions.isdisjoint(outermost) or IS_A_FUNCTION.match(frame)
        if is_function and len(statement) <= LONGEST:
            return []
        bodies = [gap for gap in gaps if not self._functions.isdisjoint(gap)]
        is_bracketed = all(self.lines[body.start - 1].rstrip().endswith(("{", "[", "(")) for body in bodies)
        return bodies if bodies == gaps[-1:] or is_bracketed or self.name.endswith(".rb") else []

    def _divided(self, span: range) -> list[range]:
        """Divide lines into statements. Each takes the decorators and comment above it, and no blank line after."""
        starts, goes_on, outermost = list[int](), False, self._outermost(span)
        for index in reversed(outermost):
            if index not in self._commented:  # a comment above `else` goes on, as `else` does
                line, last = self.lines[index].lstrip(), self._follows[index]
                is_item = last == "," and line.startswith("{") and not self.name.endswith(".rs")  # not after `where`
                goes_on = last in ("=", "=>") or (bool(GOES_ON.match(line)) and not is_item)
            if not goes_on or index == outermost[0]:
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
        """Whether a statement belongs to the next one, as a comment, decorator, overload or return type does."""
        text, is_adjacent = "".join(self.lines[index] for index in statement).rstrip(), statement.stop == following
        if statement.start in self._commented:
            is_doc = text.lstrip().startswith("/**") and statement.start > 0  # the first of a file is its licence
            return (is_adjacent or is_doc) and not IMPORT.match(self.lines[following])
        if statement.start and OVERLOAD.match(self.lines[statement.start - 1]):
            return True
        if self.name.endswith((".ts", ".tsx")) and SIGNATURE.fullmatch(text):
            return True
        if DECORATOR.match(self.lines[statement[-1]] if text.startswith("#if") else self.lines[statement.start]):
            return self._functions.isdisjoint(self._outermost(statement)) and not text.endswith((";", "}", "#endif"))
        is_return_type = self._follows[following] not in (*CLOSERS, ")", ":") and not text.startswith("#")
        return self._is_c and is_adjacent and is_return_type

    def _at_margin(self, span: range) -> list[int]:
        """Return the lines that are no deeper than the first, both by brackets and by indentation."""
        written = [index for index in self._written(span) if index not in self._inside]
        margin = next((_depth(self.lines[index]) for index in written if not OUTDENTED.match(self.lines[index])), 0)
        written = [index for index in written if index not in self._commented or _depth(self.lines[index]) >= margin]
        outer = [index for index in written if self._levels[index] <= self._levels[written[0]]]
        closers = CLOSERS if self._is_c and any(self._levels) else ()
        return [index for index in outer if _depth(self.lines[index]) <= margin or self._follows[index] in closers]

    def _emptied(self, span: range, cut: set[int]) -> Iterator[range]:
        """Yield the classes and like blocks that a cut would leave empty."""
        for statement in self._statements(span):
            if not cut.isdisjoint(statement) and (bodies := self._bodies(statement)):
                inner = [one for body in bodies for one in self._emptied(body, cut)]
                is_empty = all(cut.union(*inner).issuperset(self._written(body)) for body in bodies)
                yield from [statement] if is_empty else inner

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
