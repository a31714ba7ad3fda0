"""What every reader gives: rows, each one roll."""

from collections.abc import Mapping, Set
from typing import Any

from msgspec import Struct, field

from rategate.domain.findings import Finding
from rategate.terms import SceneSide, Side

NO_VERDICT = "the row has no verdict"
SIDES: dict[str, Side] = {"vuln": "vuln", "safe": "safe"}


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
