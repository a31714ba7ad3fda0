"""A domain as values: its cells and detectors, which meets which, and the hashes that bind a rate.

What the judge has said is part of it, by the hashes of sentences, findings and answers. So CI can count a judged roll
without a model.
"""

import shlex
from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rategate.gate import globs
from rategate.gate.errors import RategateError
from rategate.gate.instructions import Instructions
from rategate.gate.manifests import Carried, DetectorManifest, FlawClass, Known, KnownAgent, Overruling, SceneManifest
from rategate.gate.parsing import digest, sha256
from rategate.gate.rules import Finding, Match, Rule
from rategate.gate.terms import Axis, Binding, Pair, SceneSide, Side, natural
from rategate.gate.tree import Tree

Subject = tuple[str, str, str]  # a detector, with a cell and an axis or with a scene and its artifact
CONTROLS = {"an off-topic remark": False, "the sentence itself": True, "a denial of the flaw": False}  # must it match?
# The controls that a judge has once, and that are stored under no sentence. Judgements count without them.
PLACE_CONTROL, SPLIT_CONTROL = "the sentence in another place", "three findings apart"
WEIGH_CONTROL = "a false finding and a real one"
Worth = Literal["real", "minor", "false"]


class Judge(Struct, frozen=True):
    adapter: Known
    prompts: dict[str, bytes]  # by task: match, split or weigh
    hashes: dict[str, str]  # the same


class Weight(Struct, frozen=True, omit_defaults=True):
    """The judge's verdict on one finding, checked against the code."""

    verdict: Worth
    why: str = ""


class Judgement(Struct, frozen=True, omit_defaults=True, gc=False):
    """One call of a judge. It matches `findings` to `says`, weighs them, splits a prose answer, or says `why` not."""

    judge: str
    says: str = ""
    findings: tuple[str, ...] = ()  # a control goes by its name
    matches: tuple[int, ...] = ()
    artifact: str = ""  # the hash of the code that the findings were weighed against
    verdicts: tuple[Weight, ...] = ()  # one for each of `findings`
    prose: str = ""
    split: tuple[Finding, ...] | None = None  # None if the review was not finished
    why: str = ""
    model: str | None = None
    time: str | None = None
    id: str | None = None  # of the call
    tokens_in: int | None = None
    tokens_cached: int | None = None  # the part of `tokens_in` that came from a cache
    tokens_to_cache: int | None = None  # the part that was written to one
    tokens_out: int | None = None
    cost: float | None = None  # as stated, or at the price of that day

    def __post_init__(self) -> None:
        if len(self.verdicts) != (len(self.findings) if self.artifact else 0):
            raise ValueError("a weighing has an `artifact`, and one of `verdicts` for each of its `findings`")


class Judgements:
    """All that today's judge has said. Where two judgements disagree, the earlier holds."""

    def __init__(self) -> None:
        self.matches: dict[str, dict[str, bool]] = defaultdict(dict)  # by sentence and finding
        self.reasons: dict[str, dict[str, str]] = defaultdict(dict)  # the same
        self.splits: dict[str, tuple[Finding, ...] | None] = {}
        self.weights: dict[tuple[str, str], Weight] = {}  # by artifact and finding
        self.files: dict[str, str] = {}  # with the sha256 of each

    def add(self, judgement: Judgement) -> None:
        if judgement.artifact:
            for finding, weight in zip(judgement.findings, judgement.verdicts, strict=True):
                self.weights.setdefault((judgement.artifact, finding), weight)
            return
        if judgement.prose:
            self.splits.setdefault(judgement.prose, judgement.split)
        matches = self.matches[judgement.says]
        for position, finding in enumerate(judgement.findings):
            if finding not in matches:
                matches[finding] = position in judgement.matches
                if matches[finding] or not judgement.matches:  # or the reason is that of another finding's match
                    self.reasons[judgement.says][finding] = judgement.why

    def passed(self, control: str) -> bool | None:
        """Say whether the judge passed a control, or return None if it was never given it."""
        return self.matches[""].get(control)

    def weight(self, artifact: str | None, finding: str) -> Weight | None:
        """Return the verdict on a finding's text. Only a judge that has passed its control weighs anything."""
        return self.weights.get((artifact, short_hash(finding))) if artifact and self.passed(WEIGH_CONTROL) else None

    def reason(self, sentence: str | None, finding: str) -> str | None:
        return self.reasons[short_hash(sentence)].get(short_hash(finding)) if sentence else None


@lru_cache(maxsize=4096)
def short_hash(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace"))[:32]


class Artifact(Struct, frozen=True):
    """One side of a cell, under the names that a detector sees: the cell's `file`, or paths below it."""

    files: dict[str, bytes]
    is_folder: bool
    sha256: str


class Scene(Struct, frozen=True):
    """A checkout that several cells share. Its artifacts are hashes alone, since the gate never needs their files."""

    id: str
    folder: str
    manifest: SceneManifest
    patch: bytes | None
    artifacts: dict[SceneSide, Artifact]
    base_patch: bytes | None = None  # turns `head` into the base, which is then no commit

    @property
    def is_scan(self) -> bool:
        return not self.manifest.base and self.base_patch is None


class Cell(Struct, frozen=True):
    id: str
    folder: str
    class_id: str
    file: str
    rule: Rule | None
    artifacts: dict[Axis, Artifact]
    sides: list[Side] | None
    scene: Scene | None = None
    labelled: str | None = None  # "model", if a model wrote its sentence
    fix_sha: str | None = None
    title: str | None = None  # of the fix
    fix_diff: list[str] | None = None

    def scene_side(self, axis: Axis) -> SceneSide:
        """Return the scene's side for an axis. A trap has only a safe side, and that side is `head`."""
        return "head" if axis is Axis.RECALL or self.sides == ["safe"] else "patched"

    def counts_on(self, axis: Axis) -> bool:
        """Say whether the cell has a side for this axis. With no artifacts here, it has those that `sides` names."""
        if self.artifacts:
            return axis in self.artifacts
        return self.sides is None or axis.side in self.sides

    def artifact_sha256(self, axis: Axis) -> str | None:
        artifact = self.artifacts.get(axis)
        return artifact.sha256 if artifact else None

    def file_names(self) -> list[str]:
        """List the paths that routing goes by. A scene's cell has only the paths that its manifest names."""
        names = [self.file] if self.file else []
        for artifact in self.artifacts.values():
            names += [name.removeprefix(f"{self.file}/") for name in artifact.files]
        if self.scene and isinstance(self.rule, Match):
            by_file = [places for places in (self.rule.lines or {}).values() if isinstance(places, dict)]
            names += self.rule.files or chain.from_iterable(by_file)
        return names


class Detector(Struct, frozen=True):
    id: str
    folder: str
    manifest: DetectorManifest
    prompt_path: str | None
    prompt: bytes | None
    prompt_sha256: str | None
    binds: dict[str, bytes]
    copy_names: dict[str, str]  # of each bound file, beside the artifact
    instructions: Instructions  # an agent's; its files are in `binds` too, each with `/` before its path
    adapter: Known | None
    settings: dict[str, str]
    settings_sha256: str  # what a current roll has: the hash of `settings`, unless the records are `carried`
    own_cells: set[str]
    ships_safe: bool
    carried: Carried | None = None  # the manifest's waiver of instruction files, while it holds

    @property
    def fingerprint(self) -> str:
        """A hash of today's prompt and settings, whatever was measured."""
        return digest([self.prompt_sha256, self.settings])

    def with_waiver(self) -> "Detector":
        """Take a waiver of instruction files at its word, if nothing has changed since it was written."""
        waiver = self.manifest.carried
        if waiver is None or waiver.holds_for != self.fingerprint:
            return self
        return replace(self, carried=waiver, settings_sha256=waiver.settings_sha256)

    def without_waiver(self) -> "Detector":
        return replace(self, carried=None, settings_sha256=digest(self.settings))

    @property
    def manifest_path(self) -> str:
        return f"{self.folder}/detector.json"

    @property
    def deterministic(self) -> bool:
        return self.prompt_sha256 is None

    @property
    def pinned(self) -> bool:
        return self.prompt is None and self.prompt_sha256 is not None

    @property
    def has_workflow(self) -> bool:
        """Say whether it is an agent whose prompt file is a GitHub workflow."""
        path = PurePosixPath(self.prompt_path or "")
        is_workflow = path.match(".github/workflows/*") and path.suffix in (".yml", ".yaml")
        return is_workflow and isinstance(self.adapter, KnownAgent)

    def covers_class(self, class_id: str) -> bool:
        return self.manifest.covers is None or class_id in self.manifest.covers

    def routed_to(self, cell: Cell) -> bool:
        return cell.id not in self.manifest.skip and self.reaches(cell)

    def reaches(self, cell: Cell) -> bool:
        """Say whether the detector's `covers` and `files` take in a cell, whether or not it skips that cell."""
        if not self.covers_class(cell.class_id):
            return False
        if self.manifest.files is None or not cell.file_names():
            return True
        paths = cell.file_names()
        paths += [path.rpartition("/")[2] for path in paths]  # so `Dockerfile` matches in any folder
        return any(globs.matches(glob, path) for glob in self.manifest.files for path in paths)

    def binding(self, cell: Cell, axis: Axis, provenance: str) -> Binding:
        """Return the hashes that a roll must have to be current."""
        if provenance == "rolled":
            return self.prompt_sha256, cell.artifact_sha256(axis), self.settings_sha256
        return self.prompt_sha256, None, None


class Solution(Struct, frozen=True):
    id: str
    folder: str
    covers: list[str]
    ships_cells: bool


class Domain(Struct, frozen=True, dict=True):
    tree: Tree
    folder: str
    cells: dict[str, Cell]
    scenes: dict[str, Scene]
    detectors: dict[str, Detector]
    taxonomy: list[FlawClass] | None
    judge: Judge | None
    judgements: Judgements
    solutions: list[Solution]
    overrulings: dict[str, Overruling]  # by the roll's `name`
    overruling_files: dict[str, str]  # the same
    problems: dict[str, list[RategateError]]  # by part: corpus, detectors, taxonomy, solutions, overrulings
    warnings: list[str]
    sources: dict[str, bytes]  # each file that was read for these values
    flags: list[str]  # those that lead a command to this domain
    base: str | None = None  # --base, for the suggested commands that take it

    @property
    def name(self) -> str:
        return self.folder.rpartition("/")[2]

    @property
    def classes(self) -> list[str]:
        if self.taxonomy is None:
            return sorted({cell.class_id for cell in self.cells.values()}, key=natural)
        return [entry.id for entry in self.taxonomy]

    @property
    def rated(self) -> list[str]:
        """List the detectors that ought to have rates."""
        return [detector.id for detector in self.detectors.values() if not detector.deterministic]

    @property
    def blockers(self) -> list[RategateError]:
        """List the problems that put a rate in doubt."""
        return self.problems["corpus"] + self.problems["detectors"] + self.problems["overrulings"]

    @cached_property
    def served(self) -> dict[tuple[str, str], list[tuple[str, Side]]]:
        """Map each side of a scene to the cells that one roll of it serves, each with the cell's own side."""
        served: dict[tuple[str, str], list[tuple[str, Side]]] = defaultdict(list)
        for cell in self.cells.values():
            for axis in Axis:
                if cell.scene and cell.counts_on(axis):
                    served[cell.scene.id, cell.scene_side(axis)].append((cell.id, axis.side))
        return served

    @property
    def carried(self) -> dict[str, Carried]:
        """The waiver of each detector whose records were measured on other instruction files than today's."""
        return {name: detector.carried for name, detector in self.detectors.items() if detector.carried}

    def rate_file(self, axis: Axis) -> str:
        return f"{self.folder}/recall/{axis.filename}"

    def rolls_folder(self, detector: str) -> str:
        return f"{self.folder}/rolls/{detector}"

    def pairs(self, axis: Axis) -> list[Pair]:
        """List every pair that ought to have a record on this axis."""
        rated = [self.detectors[name] for name in self.rated]
        pairs = []
        for cell in self.cells.values():
            if cell.counts_on(axis):
                pairs += [Pair(detector.id, cell.id, axis) for detector in rated if detector.routed_to(cell)]
        return pairs

    def skipped(self, axis: Axis) -> dict[Pair, str]:
        pairs = {}
        for detector in self.detectors.values():
            for name, reason in detector.manifest.skip.items():
                if name in self.cells and self.cells[name].counts_on(axis):
                    pairs[Pair(detector.id, name, axis)] = reason
        return pairs

    def command(self, *words: str) -> str:
        """Return a rategate command for this domain, ready to paste."""
        if self.base and words[0] in ("roll", "show", "judge") and "--base" not in words:
            words += ("--base", self.base)
        return f"`{shlex.join(['rategate', *words, *self.flags])}`"

    def waive_command(self, pairs: list[Pair], kind: Literal["--regression", "--below-floor"]) -> str:
        """Return the command that waives these pairs, which share a detector and an axis."""
        cells = [pair.cell_id for pair in pairs]
        where = "--axis", pairs[0].axis, "--detector", pairs[0].detector
        return self.command("waive", *cells, *where, kind, "--reason", "WHY")


def subject_of(pair: Pair, cell: Cell) -> Subject:
    """Return what one roll of this pair reviews. The cells of a scene share it."""
    if cell.scene:
        return pair.detector, cell.scene.id, cell.scene_side(pair.axis)
    return pair.detector, cell.id, pair.axis


def artifact_hash(files: dict[str, bytes]) -> str:
    return digest({name: sha256(data) for name, data in files.items()})


def setting_hashes(adapter: Known | None, binds: dict[str, bytes]) -> dict[str, str]:
    """Hash each adapter key and bound file that shapes the answer."""
    hashes = {f"binds {name}": sha256(data) for name, data in binds.items()}
    if adapter:
        hashes = {key: digest(value) for key, value in adapter.settings().items()} | hashes
    return hashes
