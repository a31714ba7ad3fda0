"""What every reader of an imported file gives: a log of rows, each of them one roll.

A reader knows only its file. So a row's roll is a draft: it has no id yet, its names are spelled as the file spells
them, and its prompt's hash is empty unless the file states one. `Batch` settles those against the domain.
"""

from collections.abc import Iterator, Mapping, Set
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.gate.evidence import Roll, storable
from rategate.gate.outcome import cause_by_words
from rategate.gate.rules import Finding
from rategate.gate.terms import SceneSide, Side
from rategate.measure.answers.findings import cleaned, finding_of, sentence_finding
from rategate.measure.answers.reading import prose_hash, read_prose

NO_ANSWER = "the row has no verdict"
SIDES: dict[str, Side] = {"vuln": "vuln", "safe": "safe"}
HEAD = ("", "head", "vuln")  # the spellings of a scene's two sides
PATCHED = ("patched", "safe")


class Row(Struct, frozen=True):
    place: str  # such as "line 7"
    number: str  # which tells it from the other rolls of its artifact in its run
    roll: Roll
    detector: str = ""
    class_id: str = ""


class Log(Struct, frozen=True):
    """One file's rows, and what it says of the run that made them."""

    rows: list[Row]
    own_id: str = ""
    model: str = ""
    time: str = ""
    templates: list[str] = field(default_factory=list)  # the prompt texts that it shows
    hides_template: bool = False  # it names a prompt by its path alone
    replays: int = 0
    additions: Set[str] = frozenset()  # text that the tool sent beside its templates


def draft(outcome: bool | str, prompt_sha256: str = "", **fields: Any) -> Roll:
    """Return a roll that has no id yet. `outcome` is whether the flaw was raised, or the text of an error."""
    fields |= _failure(outcome) if isinstance(outcome, str) else {"raised": outcome}
    return Roll(id="", provenance="imported", prompt_sha256=prompt_sha256, **fields)


def _failure(error: str) -> dict[str, Any]:
    error = storable(error[:500])
    return {"error": error, "cause": cause_by_words(error, "imported")}


def side(value: str) -> Side:
    if (found := SIDES.get(value.lower())) is None:
        raise ValueError(f"`artifact` is `{value[:80]}`, not vuln or safe")
    return found


def scene_side(value: str) -> SceneSide:
    if value.lower() not in HEAD + PATCHED:
        raise ValueError(f"`artifact` is `{value[:80]}`, not head or patched")
    return "head" if value.lower() in HEAD else "patched"


def labelled_row(place: str, labels: Mapping[str, Any], number: str, outcome: bool | str) -> Row:
    """Return the row for an eval tool's test. `outcome` is whether the test passed, or the text of its error."""
    cell_id, artifact, class_id = (str(labels.get(key) or "").strip() for key in ("cell_id", "artifact", "class"))
    if not cell_id or not artifact:
        raise ValueError(f"{place}: needs `cell_id` and `artifact` in its vars or metadata")
    try:
        known = side(artifact)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    if isinstance(outcome, bool) and known == "safe":
        outcome = not outcome  # there, a test passes when nothing is raised
    return Row(place, number, draft(outcome, cell_id=cell_id, artifact=known), class_id=class_id)


def choose(choices: list[str], pick: int | None, what: str) -> int:
    """Return the index of the only choice, or of the choice that --pick names."""
    if pick is None and len(choices) == 1:
        return 0
    if pick is not None and pick <= len(choices):
        return pick - 1
    listed = "; ".join(f"{number} = {choice[:120]}" for number, choice in enumerate(choices, 1))
    raise ValueError(f"has {len(choices)} {what}; choose one with --pick N: {listed}")


def is_review(item: dict[str, Any]) -> bool:
    """Say whether a row holds what a detector said, or names a scene. A cell with `raised` is a plain row."""
    said = ("findings" in item and item.get("raised") is None) or ("answer" in item and "raised" not in item)
    return said or ("scene" in item and not item.get("cell_id"))


def said_in(item: dict[str, Any], roll: Roll) -> Roll:
    """Return the roll with the row's findings or prose. An answer that is no review makes an error roll."""
    findings, answer = item.get("findings"), item.get("answer")
    if roll.error != NO_ANSWER or (findings is None and answer is None):
        return roll
    if not isinstance(findings, list | None):
        raise ValueError("`findings` is not a list")
    if findings is None and not isinstance(answer, str):
        raise ValueError("`answer` is not text")
    try:
        if findings is not None:
            return replace(roll, error=None, cause=None, findings=tuple(_findings(findings)))
        text = storable(read_prose(str(answer)))
        return replace(roll, error=None, cause=None, answer=text, prose=prose_hash(text, None))
    except ValueError as error:
        return replace(roll, **_failure(str(error)))


def _findings(items: list[Any]) -> Iterator[Finding]:
    """Read a row's findings. A lone sentence may be a refusal, but among several, "Cannot read" begins a finding."""
    for item in items:
        if isinstance(item, str) and item.strip() and len(items) > 1:
            yield cleaned(sentence_finding(item), storable)
        elif isinstance(item, str | dict):
            finding = cleaned(finding_of(item), storable)
            yield replace(finding, loose=finding.file is not None)
        else:
            raise ValueError("the answer holds a finding that is neither text nor an object")
