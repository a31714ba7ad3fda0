"""Have the judge weigh findings against the diff: is each real, minor or false?

No rate rests on a verdict. So weighing comes after the rolls, and a judge that cannot weigh fails no command: its
findings then all count as noise. A request names no side, cell or detector, and holds its findings in no telling order.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from importlib.resources import files

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.before import before_at
from rategate.compare.worth import others_of
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Evidence, Roll
from rategate.gate.model import WEIGH_CONTROL, Cell, Detector, Domain, Judgement, short_hash
from rategate.gate.outcome import artifact_of, findings_of, outcome_in
from rategate.gate.tally import of_tallies
from rategate.gate.terms import Axis, Pair
from rategate.gate.tree import Tree
from rategate.history.checkouts import Stage, stage_of
from rategate.history.locks import scratch
from rategate.history.session import Session
from rategate.history.text import diff_text, text_of
from rategate.measure.asking import Asker
from rategate.measure.questions import question, read_verdicts

MOST_FINDINGS = 40  # in one call
LONGEST_DIFF = 200_000  # characters
CONTROL = json.loads(files(__package__).joinpath("weigh.control.json").read_bytes())
CONTROL_VERDICTS = {0: "false", 1: "real"}
CANNOT_WEIGH = (
    "the judge fails the control for weighing, so every other finding counts as noise. "
    "Fix: put a stronger model in judge.json; teach a `command` this task, and raise its `version`"
)


class Unweighed(Struct, frozen=True):
    """The findings on one artifact that have no verdict, with a cell and a detector by which to find its diff."""

    sha256: str
    cell: Cell
    axis: Axis
    detector: Detector
    texts: set[str] = field(default_factory=set)


class Weigher(Asker):
    async def passes_control(self) -> bool:
        """Say whether the judge tells a false finding from a real one. It fails if it does not know the task."""

        def passes(text: str) -> bool:
            return {number: one.verdict for number, one in read_verdicts(text, 2).items()} == CONTROL_VERDICTS

        asked = question(self.judge.prompts["weigh"], **CONTROL)
        passed = await self._once(WEIGH_CONTROL, "weigh", asked, passes)
        if self.given_up.get(asked.artifact.sha256) == "answer" and self.judgements.passed(WEIGH_CONTROL) is None:
            self._keep(Judgement(self.judge.hashes["weigh"], findings=(WEIGH_CONTROL,)))
        return passed

    async def weigh(self, artifact: str, diff: str, texts: Collection[str]) -> None:
        """Ask for a verdict on each finding that has none."""
        new = sorted({text for text in texts if not self.judgements.weight(artifact, text)}, key=short_hash)
        for start in range(0, len(new), MOST_FINDINGS):
            await self._weigh(artifact, diff, new[start : start + MOST_FINDINGS])

    async def _weigh(self, artifact: str, diff: str, texts: list[str]) -> None:
        def read(text: str) -> Judgement:
            verdicts = read_verdicts(text, len(texts))
            findings = tuple(short_hash(texts[number]) for number in verdicts)
            return Judgement(
                self.judge.hashes["weigh"], artifact=artifact, findings=findings, verdicts=tuple(verdicts.values())
            )

        await self._ask(question(self.judge.prompts["weigh"], diff=diff, findings=dict(enumerate(texts))), read)


def unweighed(session: Session, chosen: Collection[Pair] | None = None) -> list[Unweighed]:
    """Return what awaits a verdict, for the detectors that have a `noise` limit today or at the base."""
    if session.domain.judge is None:
        return []
    found: dict[str, Unweighed] = {}
    for domain, pair, texts in _findings(session, chosen):
        cell, detector = domain.cells[pair.cell_id], domain.detectors[pair.detector]
        artifact = cell.artifacts[pair.axis].sha256
        if new := {text for text in texts if not domain.judgements.weight(artifact, text)}:
            found.setdefault(artifact, Unweighed(artifact, cell, pair.axis, detector)).texts.update(new)
    return list(found.values())


def _findings(session: Session, chosen: Collection[Pair] | None) -> Iterator[tuple[Domain, Pair, list[str]]]:
    today = session.domain
    limited = {name for name, detector in today.detectors.items() if detector.manifest.noise is not None}
    tallies = {pair: tally for pair, tally in session.counts.speaking().items() if chosen is None or pair in chosen}
    if before := before_at(session.snapshot(), today.base):
        limited |= {name for name, versions in before.versions.items() if versions.limit("noise") is not None}
        old = before.rolls([pair for pair in tallies if pair.detector in limited and pair in before.pairs])
        yield from _to_weigh(before.yardstick, {before.pairs[pair].pair: rolls for pair, rolls in old.items()})
    bound = of_tallies(today, {pair: tally for pair, tally in tallies.items() if pair.detector in limited})
    yield from _to_weigh(today, Evidence(today).behind(bound))


def _to_weigh(domain: Domain, by_pair: dict[Pair, list[Roll]]) -> Iterator[tuple[Domain, Pair, list[str]]]:
    """Yield each review's findings that raise no cell, or that raise a cell on its safe side."""
    # A review of a scene is a roll of each of its cells.
    reviews: dict[tuple[str, str, str | None], dict[Pair, Roll]] = defaultdict(dict)
    for pair, rolls in by_pair.items():
        cell = domain.cells.get(pair.cell_id)
        if cell is None or pair.detector not in domain.detectors or (cell.scene and cell.scene.is_scan):
            continue
        for roll in (replace(one, cell_id=cell.id) for one in rolls):
            if pair.axis in cell.artifacts and artifact_of(roll, domain) == cell.artifact_sha256(pair.axis):
                reviews[pair.detector, roll.id, roll.source][pair] = roll
    for review in reviews.values():
        outcomes = {pair: outcome_in(roll, domain) for pair, roll in review.items()}
        positions = others_of(outcomes.values()) or set()
        for pair, found in outcomes.items():
            if pair.axis is Axis.PRECISION:
                positions.update(found.matched)
        pair, roll = review.popitem()
        findings = findings_of(roll, domain.judgements)
        yield domain, pair, [findings[position].text for position in positions if not findings[position].rest]


def diff_of(cell: Cell, axis: Axis, detector: Detector, tree: Tree, staged: Stage | None = None) -> str:
    """Return one side's change with 20 lines of context. For a cell of files, return a diff that adds them."""
    if staged:
        diff = _wide_diff(staged)
    elif cell.scene:
        with scratch() as folder:
            diff = _wide_diff(stage_of(cell.scene, cell.scene_side(axis), detector, tree, folder / "stage", ()))
    else:
        diff = "".join(_added(name, text_of(data)) for name, data in cell.artifacts[axis].files.items())
    if len(diff) > LONGEST_DIFF:
        raise RategateError(f"its diff is longer than {LONGEST_DIFF:,} characters")
    return diff


def _wide_diff(stage: Stage) -> str:
    return diff_text(stage.scratch.readable_diff(stage.main, stage.tip, "--unified=20"))


def _added(name: str, text: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    header = f"diff --git a/{name} b/{name}\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{len(lines)} @@\n"
    return header + "".join(f"+{line}\n" for line in lines)
