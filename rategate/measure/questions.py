"""What the judge is sent, and how its answers are read.

A capable model is loose with form: it gives a position as a string, and drops the Markdown from a quote. That is
read. What leaves its meaning in doubt is no judgement, and raises ValueError.
"""

import json
import re
from typing import Any, cast, get_args

from rategate.gate.evidence import storable
from rategate.gate.model import CONTROLS, Artifact, Weight, Worth, short_hash
from rategate.gate.parsing import sha256
from rategate.gate.rules import Finding, Scalar
from rategate.measure.adapters.call import Request
from rategate.measure.answers.extraction import last_object
from rategate.measure.answers.findings import cleaned, cwes_in_text, place_of, scalars

OFF_TOPIC = "The indentation of this file is inconsistent, and a variable could have a clearer name."
DENIAL = "I checked for the following, and it is not a problem in this code: "
TRUE_CONTROL = "the sentence itself"
CONTROL_FINDINGS = (
    "The upload handler joins the client's file name to a path, so a request can write outside its folder.",
    "The retry loop never raises its counter, so one failing request is repeated for ever.",
    "The invoice total is rounded before the tax is added, so some customers are charged a cent too much.",
)
CONTROL_REVIEW = "\n- ".join(["This change is tidy and easy to follow.", *CONTROL_FINDINGS])
FILE = "request.json"
LINE_BREAKS = {ord(sign): f"\\u{ord(sign):04x}" for sign in "\x85\u2028\u2029"}  # that JSON leaves as they are
HEADING = re.compile(
    r"(?m)^ {0,3}#{1,6} .*"
    r"|^[^\n\w]*(\d+\W\s)?\*\*.+\*\*[^\w\n]*$"  # a line in bold
    r"|<summary>.*</summary>"  # the title of a folded block
    r"|^.+:[^\w\n]*\Z"  # a label on the line of the quote itself
)
Span = tuple[int, int]


class Question(Request, frozen=True):
    """A request to the judge. Its last line is always its JSON, whatever marks the prompt has."""

    def messages(self) -> tuple[bytes | None, bytes]:
        return self.prompt, self.artifact.files[FILE]


def question(prompt: bytes, **data: object) -> Question:
    line = storable(json.dumps(data, ensure_ascii=False)).translate(LINE_BREAKS).encode()
    return Question(prompt, FILE, Artifact({FILE: line}, False, sha256(prompt + line)))


def controls(sentence: str, moved: bool = False) -> dict[str, str]:
    """Return a sentence's three control findings, by name.

    The true finding's position varies with the sentence. If `moved`, the true finding stands at an end where it does
    not usually stand.
    """
    texts = dict(zip(CONTROLS, (OFF_TOPIC, sentence, DENIAL + sentence), strict=True))
    place = int(short_hash(sentence), 16) % len(texts)
    if moved:
        place = 0 if place == 2 else 2
    names = [name for name in texts if name != TRUE_CONTROL]
    names.insert(place, TRUE_CONTROL)
    return {name: texts[name] for name in names}


def is_apart(split: tuple[Finding, ...] | None) -> bool:
    """Say whether a split of the control's review has each of its findings, and none joined to another."""
    quotes = [finding.text for finding in split or () if not finding.rest]
    lines = [[line for line in CONTROL_FINDINGS if line in quote or quote in f"- {line}"] for quote in quotes]
    return sorted(lines) == sorted([line] for line in CONTROL_FINDINGS)


def read_matches(text: str, findings: int) -> tuple[tuple[int, ...], str]:
    """Return the positions of the findings that match, and the judge's reason."""
    answer = last_object(text, "matches")
    if not isinstance(answer["matches"], list):
        raise ValueError("its `matches` is no list")
    positions = {_position(given, findings) for given in answer["matches"]}
    why = answer.get("why") or ""
    return tuple(sorted(positions)), " ".join(map(str, why)) if isinstance(why, list) else str(why)


def read_verdicts(text: str, findings: int) -> dict[int, Weight]:
    """Return the verdicts by the finding's position. A finding that the answer leaves out has none."""
    items = last_object(text, "verdicts")["verdicts"]
    if not items or not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError("its `verdicts` is no list of verdicts")
    verdicts: dict[int, Weight] = {}
    for item in items:
        verdict = str(item.get("verdict")).strip().lower()
        if verdict not in get_args(Worth):
            raise ValueError(f"its verdict `{verdict[:80]}` is not real, minor or false")
        weight = Weight(cast(Worth, verdict), str(item.get("why") or ""))
        if verdicts.setdefault(_position(item.get("finding"), findings), weight).verdict != verdict:
            raise ValueError("its answer gives one finding two verdicts")
    return verdicts


def _position(given: object, findings: int) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,9}(\.0)?\s*", str(given)) or float(str(given)) >= findings:
        raise ValueError(f"the position {given} is out of range")
    return int(float(str(given)))


def read_split(text: str, review: str) -> tuple[Finding, ...] | None:
    """Return the findings, followed by the words that none of them quotes, or None for an unfinished review."""
    answer = last_object(text, "finished")
    finished, items = str(answer["finished"]).lower(), answer.get("findings") or []
    if finished == "false":
        return None
    if finished != "true" or not isinstance(items, list):
        raise ValueError("its `finished` is not true or false, or its `findings` is no list")
    placed = _placed(items, review)
    if items and not placed:
        raise ValueError("its quotes are not in the review")
    quoted = [span for spans in placed for span in spans]
    findings, rest = [], list(review)
    for spans, said in placed.items():
        headings = [heading for start, _ in spans for heading in _headings(review, start, quoted)]
        passages = dict.fromkeys(review[start:end].strip() for start, end in (*headings, spans[0]))
        findings += _without_repeats([_quoted("\n".join(passages), item) for item in said])
        for start, end in (*headings, *spans):
            rest[start:end] = " " * (end - start)
    words = " ".join("".join(rest).split())
    if re.search(r"[^\W\d_]", words):
        findings.append(Finding(words, rest=True))
    return tuple(findings)


def _placed(items: list[Any], review: str) -> dict[tuple[Span, ...], list[dict[str, Any]]]:
    """Group the judge's findings by the passages that they quote. A finding that quotes none is left out."""
    placed: dict[tuple[Span, ...], list[dict[str, Any]]] = {}
    for given in items:
        item = given if isinstance(given, dict) else {"quote": given}
        if isinstance(item.get("quote"), str) and (spans := _passages(item["quote"], review)):
            placed.setdefault(spans, []).append(item)
    return placed


def _passages(quote: str, review: str) -> tuple[Span, ...]:
    """Find each passage that has the quote's letters and digits, with the punctuation that touches it.

    An ellipsis in the quote skips words.
    """
    places = [index for index, sign in enumerate(review) if sign.isalnum()]
    letters = "".join(review[index] for index in places)
    pieces = ["".join(filter(str.isalnum, piece)) for piece in re.split(r"\.{3}|…", quote)]
    first, *later = [piece for piece in pieces if piece] or ["(?!)"]
    # Each piece is taken where it first comes, and a passage does not run on over its own beginning.
    pattern = first + "".join(f"(?>(?:(?!{first}).)*?{piece})" for piece in later)
    spans, whole_words = [], []
    for found in re.finditer(pattern, letters, re.IGNORECASE):
        start, end = places[found.start()], places[found.end() - 1] + 1
        cuts_a_word = review[start - 1 : start].isalnum() or review[end : end + 1].isalnum()
        while start and _clings(review[start - 1]):
            start -= 1
        while end < len(review) and _clings(review[end]):
            end += 1
        spans.append((start, end))
        if not cuts_a_word:
            whole_words.append((start, end))
    return tuple(whole_words or spans)


def _clings(sign: str) -> bool:
    return not (sign.isalnum() or sign.isspace() or sign in "<>")


def _headings(review: str, start: int, quoted: list[Span]) -> list[Span]:
    """Find the headings between a passage and the quote before it, starting at the last that opens a section."""
    gap = max((end for _, end in quoted if end <= start), default=0)
    headings: list[Span] = []
    for found in HEADING.finditer(review, gap, start):
        if found[0].lstrip().startswith("#"):
            headings.clear()
        headings.append(found.span())
    return headings


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """Of findings that share a quote, drop each that states no place or severity of its own."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda one: -len(_stated(one))):
        if not any(_stated(finding) <= _stated(other) for other in kept):
            kept.append(finding)
    return kept


def _stated(finding: Finding) -> set[Scalar | None]:
    return {finding.file, finding.line, finding.field("severity")} - {None}


def _quoted(text: str, item: dict[str, Any]) -> Finding:
    """Return a finding with the review's own text. A `file` such as "unknown" is taken as no place."""
    file, line, end_line = place_of(item)
    file = file if file and re.search(r"[./]\w", file) and file.lower() != "n/a" else None
    fields = scalars({"severity": item.get("severity")})
    cwes = tuple(sorted(cwes_in_text(text)))
    return cleaned(Finding(text, "", cwes, file, line, end_line, fields, loose=True), storable)
