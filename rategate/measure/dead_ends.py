"""Stop a detector whose answers all fail in one way, and name the setting that would read them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from rategate.domain.lines import RollLine
from rategate.gate.outcome import Outcome
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.plan import Job
from rategate.recount.unusable import is_answered

ENOUGH = 8  # answers
SETTINGS = {  # by words of the error
    r"denied tools": 'allow the tools in `command`, or set "allow_denials": true',
    r"exit code": "mend `command`, or list that code in `ok_exit`",
    r"length|max_(output_)?tokens|cut off|never ends": "raise the limit of output tokens in `params`",
    r"lacks the file": 'ask for each finding\'s place in the prompt, and set "line_numbers": true',
    r"is a verdict": 'set "output": "findings" or "prose"',
    r"`raised`": "correct the patterns `raised` and `clear`",
    r"has no `": "correct `output_path`",
    r"not SARIF": "correct `output`, or have the command print SARIF",
    r"event log": "have `command` print its final answer alone, or as one JSON object with `output_path`",
    r"holds no JSON": 'ask for JSON in the prompt, or set "output": "prose" (with a judge) or "verdict"',
}


class DeadEnd(Struct, frozen=True):
    why: str
    answer: str
    fix: str


class Watch:
    """The first answers of each detector that has no usable roll under its hashes."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self.cells: dict[str, set[str]] = defaultdict(set)  # of each detector that is still watched
        self.answers: dict[str, list[tuple[str, str]]] = defaultdict(list)  # the reason and the cell of each
        for job in jobs:
            self.cells[job.detector.id].add(job.cell.id)

    def note(self, job: Job, line: RollLine, found: Outcome) -> DeadEnd | None:
        """One cell may be at fault by itself, so it takes two, where there are two."""
        name = job.detector.id
        no_answer = found.kind == "error" and (not is_answered(found) or found.why.startswith("HTTP"))
        if name not in self.cells or no_answer:
            return None
        self.answers[name].append((found.why.partition(":")[0], job.cell.id))
        reasons, cells = map(set, zip(*self.answers[name], strict=True))
        if found.kind != "error" or len(reasons) > 1:
            del self.cells[name]
        elif len(self.answers[name]) >= ENOUGH and len(cells) >= min(2, len(self.cells[name])):
            del self.cells[name]
            return DeadEnd(found.why, line.answer or "", f"in {job.detector.folder}, {_setting(found.why, line, job)}")
        return None


def _setting(why: str, line: RollLine, job: Job) -> str:
    document = None
    with suppress(ValueError):
        document, _ = json_and_prose(line.answer or "")
    if isinstance(document, dict) and re.search("neither a list|not SARIF", why):
        if "runs" in document:
            return 'set "output": "sarif"'
        if path := _likely_answer(document):
            return f'set "output_path": "{".".join(filter(None, [job.adapter.output_path, path]))}"'
    fallback = "mend the prompt, or set `output` and `output_path` to the form that it answers in"
    return next((fix for words, fix in SETTINGS.items() if re.search(words, why)), fallback)


def _likely_answer(document: dict[str, Any]) -> str | None:
    """The path of the first list, or of text that holds JSON; or else of the longest text."""
    for key, value in document.items():
        if key != "permission_denials" and (isinstance(value, list) or re.search(r"[\[{]", str(value)[:200])):
            inner = _likely_answer(value) if isinstance(value, dict) else ""
            if inner is not None:
                return f"{key}.{inner}" if inner else key
    texts = [key for key, value in document.items() if isinstance(value, str) and " " in value]
    return max(texts, key=lambda key: len(document[key]), default=None)
