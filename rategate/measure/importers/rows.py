"""What every reader gives: rows, each one roll.

A row that holds what a detector said, in place of a verdict, or that names a scene in place of a cell.
"""

from collections.abc import Iterator, Mapping, Set
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.gate.evidence import storable
from rategate.gate.manifests import Adapter
from rategate.gate.rules import Finding
from rategate.gate.terms import SceneSide, Side
from rategate.measure.answers.findings import cleaned, cwes_in_text, finding_of
from rategate.measure.answers.reading import read_prose

NO_VERDICT = "the row has no verdict"
SIDES: dict[str, Side] = {"vuln": "vuln", "safe": "safe"}
SCENE_SIDES: dict[str, SceneSide] = {
    "": "head",
    "head": "head",
    "vuln": "head",
    "patched": "patched",
    "safe": "patched",
}


class Row(Struct, frozen=True, gc=False):
    place: str  # such as "line 7"
    cell_id: str
    artifact: Side | SceneSide
    number: str
    raised: bool | None  # None is an error roll
    error: str = NO_VERDICT
    detector: str = ""
    class_id: str = ""
    run: str = ""
    prompt_sha256: str = ""
    scan: str = ""
    scene: str = ""  # in place of `cell_id`
    findings: tuple[Finding, ...] | None = None  # in place of `raised`
    answer: str | None = None  # prose, in place of both
    prose: str | None = None  # its hash


class Log(Struct, frozen=True):
    rows: list[Row]
    own_id: str = ""
    model: str = ""
    time: str = ""
    templates: list[str] = field(default_factory=list)  # the prompt texts that it shows
    hides_template: bool = False  # it names a prompt by its path alone
    replays: int = 0
    additions: Set[str] = frozenset()  # text that the tool sent beside its templates


def side(value: str) -> Side:
    if (found := SIDES.get(value.lower())) is None:
        raise ValueError(f"`artifact` is `{value[:80]}`, not vuln or safe")
    return found


def labelled_row(place: str, labels: Mapping[str, Any], number: str, outcome: bool | str) -> Row:
    """A row from an eval tool's test. `outcome` is whether it passed, or the text of its error."""
    cell_id, artifact, class_id = (str(labels.get(key) or "").strip() for key in ("cell_id", "artifact", "class"))
    if not cell_id or not artifact:
        raise ValueError(f"{place}: needs `cell_id` and `artifact` in its vars or metadata")
    try:
        known = side(artifact)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    if isinstance(outcome, str):
        return Row(place, cell_id, known, number, None, outcome, class_id=class_id)
    return Row(place, cell_id, known, number, outcome == (known == "vuln"), class_id=class_id)


def choose(choices: list[str], pick: int | None, what: str) -> int:
    """The index of the only choice, or of the one picked."""
    if pick is None and len(choices) == 1:
        return 0
    if pick is not None and pick <= len(choices):
        return pick - 1
    listed = "; ".join(f"{number} = {choice[:120]}" for number, choice in enumerate(choices, 1))
    raise ValueError(f"has {len(choices)} {what}; choose one with --pick N: {listed}")


def is_review(item: dict[str, Any]) -> bool:
    """A row with a cell and a verdict is read as ever, whatever else it holds."""
    said = ("findings" in item and item.get("raised") is None) or ("answer" in item and "raised" not in item)
    return said or ("scene" in item and not item.get("cell_id"))


def said_in(item: dict[str, Any], row: Row) -> Row:
    """The row, with its findings or its prose. What is no list of findings makes an error roll, as it would here."""
    if row.error != NO_VERDICT or row.raised is not None:
        return row
    if item.get("findings") is None:
        return _prose(item.get("answer"), row)
    if not isinstance(item["findings"], list):
        raise ValueError("`findings` is not a list")
    try:
        return replace(row, findings=tuple(_findings(item["findings"])))
    except ValueError as error:
        return replace(row, error=str(error))


def scene_side(value: str) -> SceneSide:
    if value.lower() not in SCENE_SIDES:
        raise ValueError(f"`artifact` is `{value[:80]}`, not head or patched")
    return SCENE_SIDES[value.lower()]


def _prose(answer: Any, row: Row) -> Row:
    if answer is None:
        return row
    if not isinstance(answer, str):
        raise ValueError("`answer` is not text")
    try:
        return replace(row, answer=storable(read_prose(answer, Adapter())))
    except ValueError as error:
        return replace(row, error=str(error))


def _findings(items: list[Any]) -> Iterator[Finding]:
    """One sentence of several may well begin "Cannot read". Only alone may it be a refusal."""
    for item in items:
        if isinstance(item, str) and item.strip() and len(items) > 1:
            yield Finding(storable(item), cwe=tuple(sorted(cwes_in_text(item))))
        elif isinstance(item, str | dict):
            finding = cleaned(finding_of(item), storable)
            yield replace(finding, loose=finding.file is not None)
        else:
            raise ValueError("the answer holds a finding that is neither text nor an object")
