"""A row that holds what a detector said, in place of a verdict, or that names a scene in place of a cell."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from rategate.domain.adapters import Adapter
from rategate.domain.findings import Finding
from rategate.domain.lines import storable
from rategate.importers.rows import NO_VERDICT, Row
from rategate.measure.answers import prose
from rategate.measure.answers.cwe import in_text
from rategate.measure.answers.findings import cleaned, finding_of
from rategate.terms import SceneSide

SCENE_SIDES: dict[str, SceneSide] = {
    "": "head",
    "head": "head",
    "vuln": "head",
    "patched": "patched",
    "safe": "patched",
}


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
        return replace(row, answer=storable(prose.read(answer, Adapter())))
    except ValueError as error:
        return replace(row, error=str(error))


def _findings(items: list[Any]) -> Iterator[Finding]:
    """One sentence of several may well begin "Cannot read". Only alone may it be a refusal."""
    for item in items:
        if isinstance(item, str) and item.strip() and len(items) > 1:
            yield Finding(storable(item), cwe=tuple(sorted(in_text(item))))
        elif isinstance(item, str | dict):
            finding = cleaned(finding_of(item), storable)
            yield replace(finding, loose=finding.file is not None)
        else:
            raise ValueError("the answer holds a finding that is neither text nor an object")
