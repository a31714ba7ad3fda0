"""Find the answer in what a model wrote: after its reasoning, and among its prose.

Models wrap JSON in fences and sentences, quote the format back, and show sample data. To take the wrong piece, above
all an empty list, would turn a failed review into a clean one. So the text is read once from left to right, each JSON
value is either given as the answer or only quoted, and two that disagree are an error.

Reasoning is taken off only where it opens the answer. A review may well name a tag such as `</think>`, and to cut
there would lose the findings before it.
"""

import json
import re
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from rategate.gate.parsing import HOOKS, TooDeepError, check_nesting, diagnose
from rategate.measure.answers.unusable import MORE_TOKENS, Unusable

_TAGS = r"(?:\w+:)?(?:think|thinking|thought|reasoning|scratchpad)"
# The next thing that matters: the end or the start of reasoning, as each family of models marks it; a code fence; or a
# bracket that may open JSON, which the one in "[see below]" does not.
_TOKEN = re.compile(
    rf"(?P<close></{_TAGS}>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>)"
    rf"|(?P<open><{_TAGS}>|\[THINK\]|◁think▷|(?:<\|start\|>assistant)?<\|channel\|>analysis)"
    r"|(?P<fence>(?:^[ \t]*```|```(?=json\b))(?P<label>[\w+-]*)|```(?=[ \t\r]*$))"
    r"""|(?P<json>\[(?=\s*[\[\]{"])|\{(?=\s*["}]))""",
    re.IGNORECASE | re.MULTILINE,
)
# What may stand before and after JSON that has its line to itself: backticks, or a tag such as <answer>.
_WRAPPING = re.compile(r"`*|<\w+>")
_LINE_END = re.compile(r"(`*|</\w+>)[ \t\r]*(\n|$|<\|)")
# Words such as "Findings:", after which even an empty list is the answer.
_LABEL = re.compile(r"(?i)\b(findings|answer|output|json|review)\W*:$")
# The end of a sentence which says that the JSON after it is something else than the answer.
_SAMPLE = re.compile(
    r"(?i)(\b(this|following|its|an?) (request )?(body|payload|fixture|sample|example|input)|for example|\be\.g\."
    r"|looks? like( this)?|(format|schema) (is|would be)|(asked|told|supposed) to (answer|reply|return|say|output))"
    r"\b[^.\n]{0,40}:\s*(```\w*\s*)?$"
)
# A line of YAML, other than `findings: []`. An empty list in such a text may be the value of any key.
_YAML_KEY = re.compile(r"(?m)^[ \t]*(- )?(?!findings:[ \t]*(\[\]|$))[a-z][\w-]*:([ \t]|$)")
# A heading, a key or unfinished code. An empty list on the next line belongs to that.
_OPENS_A_VALUE = re.compile(r"(?i)(^\s*(#+ .*|\w+:)|[=,(\[{|>-])$")
# Unless that line announces the answer, or is a rule of dashes.
_NAMES_THE_ANSWER = re.compile(r"(?i)(findings|answer|output|json|review|result)\W*$|^-+$")
UNFINISHED = "the answer is unfinished: its reasoning never ends"
ASK_FOR_JSON = 'ask for JSON in the prompt, or set "output": "prose" (with a judge) or "verdict"'
JSON_LABELS = {"json", "jsonc", "json5", "sarif"}
# Each failed try may read the rest of the text, so their number is limited.
MOST_FAILED_TRIES = 1000


class Answer(Struct):
    """What follows the reasoning."""

    start: int = 0
    reasoning: bool = False  # the answer opens with reasoning, which is not yet closed
    aside: bool = False  # any block of reasoning is open, so JSON here is no answer
    tagged: bool = False  # a tag was seen, so a closing one no longer ends reasoning that had no opening one
    fence: str | None = None  # the label of the block that is open
    given: list[Any] = field(default_factory=list)  # JSON that stands by itself, or in a fenced block
    quoted: list[Any] = field(default_factory=list)  # JSON inside a sentence
    prose: list[str] = field(default_factory=list)
    broken: str | None = None  # what is wrong with a piece that was meant as JSON


def final_text(text: str) -> str:
    """Return all that follows the reasoning."""
    return text[_scan(text).start :].lstrip("\r\n")


def json_and_prose(text: str) -> tuple[Any, str]:
    """Return the one JSON value that is the answer, and the words around it. Raise ValueError if there is none."""
    answer = _scan(text)
    if answer.aside:
        raise Unusable(UNFINISHED, MORE_TOKENS)
    if answer.fence is not None:
        raise Unusable("the answer has a fenced block that is never closed", MORE_TOKENS)
    if answer.broken:
        raise Unusable(answer.broken, f"if it is cut off, {MORE_TOKENS}; else {ASK_FOR_JSON}")
    if not answer.given:
        raise Unusable("the answer holds no JSON that stands by itself", ASK_FOR_JSON)
    first = answer.given[0]
    if any(other != first for other in answer.given + answer.quoted):
        raise ValueError("the answer holds several different JSON blocks")
    return first, " ".join(answer.prose)


def last_object(text: str, key: str) -> dict[str, Any]:
    """Return the last JSON object with this key. If that one is broken, an earlier one is not taken for it."""
    # A backslash that begins no escape, as in a quoted pattern, stands for itself.
    text = re.sub(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\', lambda found: found[1] or "\\\\", final_text(text))
    last, end = None, 0
    for brace in re.finditer(r'\{\s*"', text):
        if brace.start() >= end:
            with suppress(ValueError):
                value, after = _parse_at(text, brace.start())
                if key in value:
                    last, end = value, after
    if last is None or re.search(rf'"{key}"\s*:', text[end:]):
        raise ValueError(f"the answer holds no JSON object with `{key}` that can be read")
    return dict(last)


def _scan(text: str) -> Answer:
    """Read the text from left to right, so that a tag or a fence inside a JSON string is just text."""
    answer = Answer()
    position = failed = 0
    while token := _TOKEN.search(text, position):
        answer.prose.append(text[position : token.start()])
        position = token.end()
        if token["close"] and _ends_reasoning(answer, text, token):
            answer = Answer(start=position, tagged=True)
        elif token["close"] or token["open"]:
            _note_tag(answer, text, token)
        elif token["fence"]:
            answer.fence = (token["label"] or "").lower() if answer.fence is None else None
        else:
            try:
                value, position = _parse_at(text, token.start())
            except ValueError as error:
                failed += 1
                _note_broken(answer, text, token.start(), error, failed)
            else:
                if not answer.aside:
                    _note_value(answer, value, text, token.start(), position)
    answer.prose.append(text[position:])
    if answer.reasoning:
        raise Unusable(UNFINISHED, MORE_TOKENS)
    return answer


def _ends_reasoning(answer: Answer, text: str, tag: re.Match[str]) -> bool:
    """Say whether a closing tag ends the reasoning. Some servers leave the opening tag out.

    Without an opening tag, the closing one counts only where it is not part of a sentence.
    """
    before, after = _line_before(text, tag.start(), answer.start), text[tag.end() : tag.end() + 200]
    rest_of_line = after.partition("\n")[0]
    if before.replace("```", "").count("`") % 2 and "`" in rest_of_line:  # a code span
        return False
    if answer.reasoning:
        return True
    if answer.tagged or answer.fence is not None:
        return False
    sign = text[max(0, tag.start() - 1) : tag.start()]
    has_own_line = sign in "\n" and not rest_of_line.strip()
    ends_first_paragraph = sign not in " \t\"'`\u201c\u2018(*" and not re.search(r"\S\s*\n\s*\n", text[: tag.start()])
    leads_to_json = re.match(r'\s*(```json|\[\s*[]{"]|\{\s*")', after) is not None and not answer.given
    return has_own_line or ends_first_paragraph or leads_to_json


def _note_tag(answer: Answer, text: str, tag: re.Match[str]) -> None:
    answer.tagged = True
    if tag["close"]:
        answer.aside = False
    elif answer.fence is None and not _line_before(text, tag.start(), answer.start):
        answer.aside = True
        answer.reasoning |= not text[answer.start : tag.start()].strip()


def _parse_at(text: str, start: int) -> tuple[Any, int]:
    """Return the JSON value that begins at `start`, and where it ends. Its strings may hold raw line breaks."""
    try:
        value, end = json.JSONDecoder(strict=False, **HOOKS).raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        raise diagnose(error) from None
    check_nesting(value)
    return value, end


def _note_value(answer: Answer, value: Any, text: str, start: int, end: int) -> None:
    """File a JSON value as given or as quoted, by where it stands. A sample is neither."""
    before = _line_before(text, start, answer.start)
    ends_line = _LINE_END.match(text, end) is not None
    is_review = _has_findings(value) or (isinstance(value, dict) and "findings" in value)
    if answer.fence in JSON_LABELS:
        given = True
    elif answer.fence:  # a sample of code
        given = False
    elif _WRAPPING.fullmatch(before):
        given = ends_line or is_review
    else:  # a bare [] in a sentence is too easily something else
        given = ends_line and before.endswith(":") and (bool(value) or _LABEL.search(before) is not None)
    if given and not _is_part_of_something(answer, value, text, start):
        answer.given.append(value)
    elif _has_findings(value) and not (answer.fence and before):
        answer.quoted.append(value)


def _is_part_of_something(answer: Answer, value: Any, text: str, start: int) -> bool:
    """Say whether JSON is sample data, the format quoted back, or an empty value in YAML, code or a section."""
    above = text[max(answer.start, start - 300) : start]
    if _SAMPLE.search(above):
        return True
    if value or answer.fence in JSON_LABELS:
        return False
    last_line = above.rstrip().rpartition("\n")[2]
    if _OPENS_A_VALUE.search(last_line) and not _NAMES_THE_ANSWER.search(last_line):
        return True
    return _YAML_KEY.search(text, answer.start) is not None


def _note_broken(answer: Answer, text: str, start: int, error: ValueError, failed: int) -> None:
    """Broken JSON is an error where an answer would stand. Inside a sentence it is just words."""
    if isinstance(error, TooDeepError) or failed > MOST_FAILED_TRIES:
        raise ValueError(f"the answer {error}")
    before = _line_before(text, start, answer.start)
    meant = answer.fence in JSON_LABELS or (not answer.fence and (not before or before.endswith(":")))
    if meant and not answer.broken and not answer.aside:
        answer.broken = f"the answer holds no JSON that can be read: it {error}"


def _line_before(text: str, position: int, start: int) -> str:
    return text[max(start, position - 200) : position].rpartition("\n")[2].strip()


def _has_findings(value: Any) -> bool:
    items = value.get("findings") if isinstance(value, dict) else value
    return isinstance(items, list) and any(isinstance(item, dict) for item in items)
