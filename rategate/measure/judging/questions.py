"""What a judge is sent, and which of its answers will do. Anything else is no judgement, never "no match"."""

import json
import re
from typing import Any

from msgspec import Struct

from rategate.domain.findings import Finding
from rategate.domain.judgements import CONTROLS
from rategate.domain.lines import storable
from rategate.domain.model import Artifact
from rategate.measure.adapters.request import Request
from rategate.measure.answers.cwe import in_text
from rategate.measure.answers.findings import cleaned
from rategate.measure.answers.places import place_of, scalars
from rategate.storage.parsing import convert, sha256

OFF_TOPIC = "The indentation of this file is inconsistent, and a variable could have a clearer name."
DENIAL = "I checked for the following, and it is not a problem in this code: "
FILE = "request.json"
LINE_BREAKS = {ord(sign): f"\\u{ord(sign):04x}" for sign in "\x85\u2028\u2029"}  # that JSON leaves as they are


class Question(Request, frozen=True):
    """Its last line is always its JSON, whatever marks the prompt has."""

    def messages(self) -> tuple[bytes | None, bytes]:
        return self.prompt, self.artifact.files[FILE]


class _Matching(Struct, frozen=True):
    matches: list[int]
    why: str | None = None


class _Splitting(Struct, frozen=True):
    finished: bool
    findings: list[dict[str, Any]] | None = None


def question(prompt: bytes, **data: str | list[str]) -> Question:
    line = storable(json.dumps(data, ensure_ascii=False)).translate(LINE_BREAKS).encode()
    return Question(prompt, FILE, Artifact({FILE: line}, False, sha256(prompt + line)))


def controls(sentence: str) -> dict[str, str]:
    """By name. The one that must match stands in the middle, where no habit of a judge finds it."""
    return dict(zip(CONTROLS, (OFF_TOPIC, sentence, DENIAL + sentence), strict=True))


def read_matches(document: Any, findings: int) -> tuple[tuple[int, ...], str]:
    answer = convert(document, _Matching)
    if strays := [position for position in answer.matches if not 0 <= position < findings]:
        raise ValueError(f"the position {strays[0]} is out of range")
    return tuple(sorted(set(answer.matches))), answer.why or ""


def read_split(document: Any, review: str) -> tuple[Finding, ...] | None:
    """The findings, and after them the words that none of them quotes. None if the review is not finished."""
    answer = convert(document, _Splitting)
    if not answer.finished:
        return None
    if answer.findings is None:
        raise ValueError("it has no `findings`")
    places = [index for index, sign in enumerate(review) if not sign.isspace()]
    squeezed, rest = "".join(review.split()), list(review)
    findings = []
    for item in answer.findings:
        quote = item.get("quote")
        wanted = "".join(quote.split()) if isinstance(quote, str) else ""
        start = squeezed.find(wanted)
        if not wanted or start < 0:
            raise ValueError("a quote is not in the review")
        first, last = places[start], places[start + len(wanted) - 1] + 1
        rest[first:last] = " " * (last - first)
        findings.append(_quoted(review[first:last], item))
    words = " ".join("".join(rest).split())
    if re.search(r"[^\W\d_]", words):
        findings.append(Finding(words, rest=True))
    return tuple(findings)


def _quoted(text: str, item: dict[str, Any]) -> Finding:
    """In the review's own spelling. A `file` such as "unknown" is no place."""
    file, line, end_line = place_of(item)
    file = file if file and re.search(r"[./]\w", file) and file.lower() != "n/a" else None
    fields = scalars({"severity": item.get("severity")})
    return cleaned(Finding(text, "", tuple(sorted(in_text(text))), file, line, end_line, fields, loose=True), storable)
