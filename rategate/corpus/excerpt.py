"""Cut both sides of a fix down to the places where they differ, and keep the result blind.

A small cell is cheap to roll, but it must not tell a detector which side it is reading. A comment that only one side
has, such as "escape this to prevent injection", does just that. So such comments are found with a lexer, and are
dropped. If the user keeps them, a warning names them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from os.path import commonprefix

from msgspec import Struct, field

from rategate.corpus.fixes import Files
from rategate.corpus.lexing import Comment, lexed, lexer_for
from rategate.gate.terms import Side
from rategate.history.text import editable, saved_like

GAP = "..."  # stands for the lines between two regions
Lines = list[tuple[int, int]]  # ranges: the first and the last line, counted from 1
SIDES: tuple[Side, Side] = "vuln", "safe"
DOCUMENTATION = "///", "//!", "/**", '"""', "'''"  # a compiler may refuse it where it has nothing to describe
MARK = "\ud800"  # no decoded file has it


class ExcerptOptions(Struct, frozen=True):
    context: int | None = None  # None keeps whole files
    as_diff: bool = False
    strip_comments: bool = True


class Excerpts(Struct):
    """Both sides' files as the cell will hold them, and what the user should know of them."""

    sides: dict[Side, Files] = field(default_factory=lambda: {side: {} for side in SIDES})
    changed: dict[Side, dict[str, Lines]] = field(default_factory=lambda: {side: {} for side in SIDES})
    unchanged: list[str] = field(default_factory=list)  # files that differ only in comments or line ends
    stripped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def excerpts_of(sides: dict[Side, Files], how: ExcerptOptions) -> Excerpts:
    excerpts = Excerpts()
    for name in sorted(sides["vuln"].keys() | sides["safe"].keys()):
        originals = [sides[side].get(name, b"") for side in SIDES]
        texts = list(map(editable, originals))
        if lexer_for(name, texts[0] or texts[1]) is None:
            unknown = f"the language of {name} is unknown, so read it for comments that give the fix away"
            excerpts.warnings.append(unknown)
        telling = one_sided_comments(name, *texts)
        if how.strip_comments:
            texts = list(map(without_comments, texts, telling))
            excerpts.stripped += [comment.words for comments in telling for comment in comments]
        else:
            for side, comments in zip(SIDES, telling, strict=True):
                excerpts.warnings += [f"only {side} has a comment in {name}: {one.words[:200]}" for one in comments]
        _add_file(excerpts, name, texts, originals[0] or originals[1], how)
    return excerpts


def _add_file(excerpts: Excerpts, name: str, texts: list[str], original: bytes, how: ExcerptOptions) -> None:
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
        excerpts.sides[side][name] = saved_like(original, "".join(lines))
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
    hunks = [hunk for hunk in aligned(old, new) if hunk[0] != "equal"]
    return [range(*hunk[1:3]) for hunk in hunks], [range(*hunk[3:5]) for hunk in hunks]


def aligned(old: list[str], new: list[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """Yield difflib's opcodes. It is slow on a long file, so it gets only what lies between the equal ends."""
    head = len(commonprefix([old, new]))  # noqa: RUF071 (these are lists of lines)
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    old_end, new_end = len(old) - tail, len(new) - tail
    yield "equal", 0, head, 0, head
    middle = SequenceMatcher(None, old[head:old_end], new[head:new_end], autojunk=False)
    for kind, start, stop, first, last in middle.get_opcodes():
        yield kind, head + start, head + stop, head + first, head + last
    yield "equal", old_end, len(old), new_end, len(new)


def split(text: str) -> list[str]:
    """Split text into lines, keeping their ends. Only a line feed ends a line, as for git and for scanners."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def one_sided_comments(name: str, vuln: str, safe: str) -> tuple[list[Comment], list[Comment]]:
    """Return the comments that only `vuln` has, and those that only `safe` has."""
    in_vuln, in_safe = lexed(name, vuln).comments, lexed(name, safe).comments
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


def without_comments(text: str, unwanted: list[Comment]) -> str:
    """Remove these comments. A line that held nothing else goes too, as an empty line would be a trace."""
    for comment in reversed(unwanted):
        start = text.rfind("\n", 0, comment.start) + 1
        end = text.find("\n", comment.end) + 1 or len(text)
        before, after = text[start : comment.start], text[comment.end : end]
        if comment.opens_a_block and _is_whole_body(before, text[end:]):
            line = f"{before}pass{after}"
        elif not before.strip():
            line = before + after.lstrip(" \t") if after.strip() else ""
        elif after.strip():
            line = f"{before.rstrip()} {after.lstrip()}"  # the space keeps two words apart
        else:
            line = before.rstrip() + after.lstrip(" \t")
        text = text[:start] + line + text[end:]
    return text


def with_old_comments(name: str, old: str, new: str) -> str:
    """Return the code of `new` with the comments of `old`, for when only one side can be edited.

    A reworded comment gets its old words back, an added comment goes, and a removed one stays. Only the documentation
    of code that the fix removes goes with it.
    """
    dropped, added = one_sided_comments(name, old, new)
    if not dropped and not added:
        return new
    (old_lines, old_code), (new_lines, new_code) = _marked(name, old, dropped), _marked(name, new, added)
    old_marked, new_marked = list(zip(old_lines, old_code, strict=True)), list(zip(new_lines, new_code, strict=True))
    lines = []
    for _, start, stop, first, last in aligned(old_code, new_code):
        if _code(old_code[start:stop]) == _code(new_code[first:last]):
            lines += old_lines[start:stop]
        else:
            lines += _among_old_comments(old_marked[start:stop], new_marked[first:last])
    text = "".join(lines).replace(MARK, "\n")
    restored, bare = without_comments(text, one_sided_comments(name, old, text)[1]), without_comments(new, added)
    if restored == bare or lexed(name, restored).code == lexed(name, new).code:
        return restored
    return bare  # an old comment fell into a string


def _among_old_comments(old: list[tuple[str, str]], new: list[tuple[str, str]]) -> list[str]:
    """Return the new lines of a change, with each of its old comments as far into the change as it was.

    Each line is given twice, as by `_marked`.
    """
    lines = []
    for line, code in old:
        comment = line.removeprefix(code.partition(MARK)[0].rstrip()) if code.rstrip().endswith(MARK) else ""
        if new and code.strip() != MARK:
            new_line, new_code = new.pop(0)
            lines.append(new_code.replace(MARK, "").rstrip() + comment if comment else new_line)
        elif comment and (new or not comment.lstrip().startswith(DOCUMENTATION)):
            lines.append(line.removesuffix(line.lstrip()) + comment.lstrip())  # at the margin that its line had
    return lines + [line for line, _ in new]


def _marked(name: str, text: str, comments: list[Comment]) -> tuple[list[str], list[str]]:
    """Return the lines twice, with each of these comments on one line: first in full, then as a single mark."""
    code = text
    empty = [one for one in lexed(name, text).comments if not one.words.strip("/#!")]  # between two paragraphs
    for start, end, *_ in sorted({*comments, *empty}, reverse=True):
        text = text[:start] + text[start:end].replace("\n", MARK) + text[end:]
        code = code[:start] + MARK + code[end:]
    return split(text), split(code)


def _code(marked: list[str]) -> list[str]:
    return [code for line in marked if (code := line.replace(MARK, "").rstrip()) or MARK not in line]


def _is_whole_body(before: str, rest: str) -> bool:
    """Whether the next code is indented less, so that the block would be empty without its docstring."""
    following = re.search(r"(?m)^([ \t]*)[^\s#]", rest)
    return len(following[1] if following else "") < len(before)
