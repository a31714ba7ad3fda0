"""Work out which rolls are missing under the current hashes, in every domain, before the first call is paid for.

The unit is a job: one detector on one artifact. `roll`, `recheck` and their dry runs all start from `planned`,
so a dry run cannot foresee other calls than the run then makes.
"""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.cell import ENOUGH, cell_state, next_sides
from rategate.compare.results import State, Table
from rategate.gate.errors import FileError, RategateError, UsageError
from rategate.gate.manifests import Codex, Command, Known, Program, Server
from rategate.gate.model import Artifact, Cell, Detector, Domain, Judge, Subject, subject_of
from rategate.gate.outcome import Outcome, sentence_of
from rategate.gate.parsing import digest, sha256
from rategate.gate.tally import Counts, Tally
from rategate.gate.terms import A_JUDGE, DEFAULT_ALPHA, Axis, Pair, plural, some
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.checkouts import Stage, stage_of
from rategate.history.locks import scratch, sweep
from rategate.history.session import Session, open_session
from rategate.measure.adapters.call import Request, Setup
from rategate.measure.adapters.seal import review_target
from rategate.measure.workflow import as_run

STARTS_AGENT = re.compile(
    r"((\S*/)?(env|npx|sh|bash) |-\S* |\w+=\S* |[A-Z_]+ )*"  # what may stand before the program
    r"(\S*/)?(?P<name>claude|codex)(-code)?(@\S+|\.exe|\.cmd)?( |$)"
)


class Selection(Struct, frozen=True):
    """What the user asked to have rolled."""

    k: int | None = None  # by default, each detector's own
    detector: str | None = None
    cells: list[str] | None = None  # or scenes
    shard: tuple[int, int] | None = None  # I of N, counted from 1
    base: str | None = None  # the ref to settle against
    alpha: float = DEFAULT_ALPHA
    as_recorded: bool = False  # a recheck tests the records, and so leaves a waiver of instruction files in force

    def takes(self, pair: Pair, cell: Cell) -> bool:
        named = not self.cells or cell.id in self.cells or (cell.scene is not None and cell.scene.id in self.cells)
        return named and self.detector in (None, pair.detector)

    def in_shard(self, call: Subject) -> bool:
        if self.shard is None:
            return True
        part, parts = self.shard
        return int(digest(call), 16) % parts == part - 1


class Job(Struct):
    """One detector on one artifact. On a scene, each of its rolls serves several pairs."""

    cells: dict[Pair, Cell]
    detector: Detector
    adapter: Known
    request: Request
    home: Path  # its `{detector_dir}`
    k: int
    tries_left: int
    missing: int = 0
    spare: Counter[Pair] = field(default_factory=Counter)  # how many of those rolls a pair can do without
    at_base: bool = False
    to_compare: bool = False  # an unusable answer then counts as a roll, and is not made up for

    @property
    def pair(self) -> Pair:
        return next(iter(self.cells))

    @property
    def cell(self) -> Cell:
        return self.cells[self.pair]

    @property
    def setup(self) -> Setup:
        detector = self.detector
        beside = [(detector.copy_names[name], data) for name, data in detector.binds.items()]
        prompt_name = PurePath(str(detector.prompt_path)).name
        return Setup(detector.id, self.adapter, self.home, prompt_name, beside, self.at_base)

    @property
    def questions(self) -> int:
        """How many questions the judge may get for one roll."""
        sentences = sum(sentence_of(cell.rule) is not None for cell in self.cells.values())
        return 0 if self.adapter.output == "verdict" else sentences + (self.adapter.output == "prose")

    def want(self, lacking: dict[Pair, int]) -> None:
        """Ask for as many rolls as the neediest pair lacks."""
        self.missing = max(0, *lacking.values())
        self.spare = Counter({pair: self.missing - number for pair, number in lacking.items()})

    def for_comparing(self, lacking: dict[Pair, int]) -> "Job":
        job = replace(self, to_compare=True)
        job.want({pair: lacking.get(pair, 0) for pair in self.cells})
        job.tries_left = 2 * job.missing
        return job

    def must_repeat(self, outcomes: dict[Pair, Outcome]) -> bool:
        """Count a roll, and say whether it must be made again because a pair that needs it cannot use it."""
        for pair, found in outcomes.items():
            self.spare[pair] -= found.kind == "error" and not (self.to_compare and is_answered(found))
        if min(self.spare.values(), default=0) >= 0:
            return False
        self.spare.update(list(self.cells))
        return True


class Plan(Struct, frozen=True):
    session: Session
    selection: Selection
    staging: "Staging"
    jobs: list[Job]  # every chosen pair, also those that miss nothing
    rollable: bool  # in this shard or another
    warnings: list[str]
    unproven: set[str]  # the detectors with no usable roll under their hashes

    @property
    def domain(self) -> Domain:
        return self.session.domain

    @property
    def pairs(self) -> dict[Pair, Job]:
        return {pair: job for job in self.jobs for pair in job.cells}

    @property
    def calls(self) -> int:
        return sum(job.missing for job in self.jobs)

    @property
    def most_calls(self) -> int:
        return sum(job.tries_left for job in self.jobs if job.missing)

    def tally(self, pair: Pair) -> Tally:
        return self.session.counts.rolled.get(pair, Tally("rolled"))

    def stage(self, jobs: Iterable[Job]) -> None:
        self.warnings.extend(self.staging.prepare(jobs))


@contextmanager
def planned(tree: Tree, names: list[str], selection: Selection, dry_run: bool = False) -> Iterator[list[Plan]]:
    """Give a plan for each domain, with its session open. No model is called."""
    if selection.base is not None:
        if selection.shard:
            raise UsageError("--base needs every pair's count, so give it after the shards, without --shard")
        git.merge_base(tree.root, selection.base)  # a wrong ref must not cost a call
    if not dry_run:
        sweep()
    with ExitStack() as held:
        staging = Staging(tree, held.enter_context(scratch()))
        plans = []
        for name in names:
            opening = open_session(tree, name, base=selection.base, shard=selection.shard, dry_run=dry_run)
            plans.append(_plan(held.enter_context(opening), selection, staging))
        _refuse_empty(plans, selection)
        yield plans


def _refuse_empty(plans: list[Plan], selection: Selection) -> None:
    domains = [plan.domain for plan in plans]
    if selection.detector and not any(selection.detector in domain.detectors for domain in domains):
        raise UsageError(f"no detector is named {selection.detector}")
    known = {name for domain in domains for name in (*domain.cells, *domain.scenes)}
    if unknown := [cell for cell in selection.cells or () if cell not in known]:
        raise UsageError(f"no cell is named {some(unknown)}")
    if not any(plan.rollable for plan in plans):
        why = "; ".join(warning for plan in plans for warning in plan.warnings)
        raise RategateError(f"nothing can be rolled: {why or 'no detector with a prompt is routed there'}")


def _plan(session: Session, selection: Selection, staging: "Staging") -> Plan:
    for name in list(session.domain.carried):
        if selection.detector in (None, name) and not selection.as_recorded:
            session.set_aside_waiver(name)
    domain, counts = session.domain, session.counts
    jobs = []
    skipped = defaultdict(set)
    rollable = False
    for call, cells in _calls(domain).items():
        if not any(selection.takes(pair, cell) for pair, cell in cells.items()):
            continue
        pair, cell = next(iter(cells.items()))
        detector = domain.detectors[pair.detector]
        if detector.adapter is None:
            skipped["no adapter (add one, or use `rategate import`)"].add(detector.id)
        elif detector.prompt is None:
            skipped["pinned (put its prompt file in place)"].add(detector.id)
        elif pair.axis not in cell.artifacts:
            skipped["no artifact here"].add((cell.scene or cell).id)
        elif cell.scene and cell.scene.is_scan and isinstance(detector.adapter, Server):
            skipped["a scene with no `base` has no diff to send to a server (use `rategate skip`)"].add(cell.scene.id)
        elif detector.has_workflow and not cell.scene:
            skipped["a workflow reviews pull requests, so it needs a scene (use `rategate skip`)"].add(cell.id)
        else:
            rollable = True
            job = job_for(cells, detector, domain.tree.root / detector.folder, selection.k or detector.manifest.k)
            job.want(lacking(job, counts))
            if selection.in_shard(call):
                jobs.append(job)
    if any(job.questions for job in jobs):
        judge_of(domain)
    warnings = [f"not rolled, {why}: {some(sorted(names))}" for why, names in skipped.items()]
    warnings += domain.warnings + _unversioned(jobs) + _unsealed(jobs) + _unprompted(jobs)
    proven = {pair.detector for pair, tally in counts.rolled.items() if tally.k}
    return Plan(session, selection, staging, jobs, rollable, warnings, domain.detectors.keys() - proven)


def judge_of(domain: Domain) -> Judge:
    if domain.judge is None:
        raise FileError(f"{domain.folder}/judge.json", "is missing, and `says` and prose need a judge", A_JUDGE)
    _refuse_utf16(f"the prompt of {domain.folder}/judge.json", domain.judge.prompts["match"])
    return domain.judge


def lacking(job: Job, counts: Counts) -> dict[Pair, int]:
    """Return how many rolls each pair of the job lacks. A roll that waits for the judge is not made again."""
    tallies = {pair: counts.rolled.get(pair, Tally("rolled")) for pair in job.cells}
    return {pair: job.k - tally.k - tally.unjudged for pair, tally in tallies.items()}


def _calls(domain: Domain) -> dict[Subject, dict[Pair, Cell]]:
    calls: dict[Subject, dict[Pair, Cell]] = defaultdict(dict)
    for pair in sorted(domain.pairs(Axis.RECALL) + domain.pairs(Axis.PRECISION)):
        cell = domain.cells[pair.cell_id]
        calls[subject_of(pair, cell)][pair] = cell
    return calls


def job_for(cells: dict[Pair, Cell], detector: Detector, home: Path, k: int) -> Job:
    adapter = detector.adapter
    if adapter is None or detector.prompt is None:
        raise FileError(detector.folder, "has no adapter or no prompt file, so it cannot be rolled")
    for pair, cell in cells.items():
        _refuse_unfit(cell, cell.artifacts[pair.axis], adapter)
    _refuse_utf16(str(detector.prompt_path), detector.prompt)
    if isinstance(adapter, Server):
        _refuse_non_utf8(str(detector.prompt_path), detector.prompt)
    prompt, adapter = as_run(detector, adapter)
    request = Request(prompt, cell.file, cell.artifacts[pair.axis], adapter.line_numbers)
    if cell.scene:
        request = replace(request, file=".", has_checkout=isinstance(adapter, Program))
    return Job(cells, detector, adapter, request, home, k, tries_left=2 * k)


def _refuse_unfit(cell: Cell, artifact: Artifact, adapter: Known) -> None:
    if cell.rule is None and adapter.output != "verdict":
        what = "has no `canonical_symbol` or `match`, so no finding could ever raise it"
        raise FileError(f"{cell.folder}/canonical.json", what, "add one")
    if not cell.scene and not any(artifact.files.values()):
        raise FileError(cell.folder, "has an empty artifact, which no detector could flag", "fill it")


def _refuse_utf16(name: str, prompt: bytes) -> None:
    """Refuse a UTF-16 prompt, whose marks would go unfilled and whose artifact would be misread."""
    if b"\0" in prompt or prompt.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise FileError(name, "is not UTF-8, but UTF-16 or UTF-32", "save it as UTF-8")


def _refuse_non_utf8(name: str, prompt: bytes) -> None:
    try:
        prompt.decode()
    except UnicodeDecodeError:
        raise FileError(name, "is not UTF-8, which a chat server needs", "save it as UTF-8") from None


def _unversioned(jobs: list[Job]) -> list[str]:
    names = {job.detector.id for job in jobs if isinstance(job.adapter, Command) and not job.adapter.version}
    if not names:
        return []
    return [f"{plural(len(names), 'command')} with no `version` ({some(sorted(names))}): an upgrade will go unseen"]


def _unsealed(jobs: list[Job]) -> list[str]:
    commands = {job.detector.id: job.adapter.command for job in jobs if isinstance(job.adapter, Command)}
    warnings = []
    for name, words in commands.items():
        if found := STARTS_AGENT.match(" ".join([PurePath(words[0]).name, *words[1:]])):
            built_in = "codex" if found["name"] == "codex" else "claude-code"
            why = "so your own settings and instructions reach it unhashed"
            warnings.append(f'{name} starts {found["name"]} as a `command`, {why}; "type": "{built_in}" seals it')
    return warnings


def _unprompted(jobs: list[Job]) -> list[str]:
    names = {job.detector.id for job in jobs if isinstance(job.adapter, Codex) and review_target(job.adapter.args)}
    why = "Codex takes none with `review --base` or `--commit`"
    return [f"the prompt of {name} is not sent: {why}" for name in sorted(names)]


class Staging:
    """Prepares each scene's commits for its checkouts. Detectors that bind the same files share a stage."""

    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree, self.folder = tree, folder
        self._stages: dict[str, Stage] = {}

    def prepare(self, jobs: Iterable[Job]) -> list[str]:
        """Give each job on a scene its stage, and return the warnings about the stages that are new."""
        warnings = []
        for job in jobs:
            scene, detector = job.cell.scene, job.detector
            if scene is None:
                continue
            binds = {detector.copy_names[name]: sha256(data) for name, data in detector.binds.items()}
            key = digest(
                [
                    job.request.artifact.sha256,
                    binds,
                    detector.manifest.binds,
                    detector.instructions.named,
                    sorted(detector.instructions.imported),
                    detector.settings.get("type"),
                    [cell.id for cell in job.cells.values()],
                ]
            )
            if key not in self._stages:
                side = job.cell.scene_side(job.pair.axis)
                self._stages[key] = stage_of(scene, side, detector, self.tree, self.folder / key, job.cells.values())
                warnings += self._stages[key].warnings
            job.request = replace(job.request, stage=self._stages[key])
        return list(dict.fromkeys(warnings))


class OpenArtifact(Struct):
    """One artifact with an open pair. The counts of all its pairs grow as its rolls land."""

    old: Job | None  # None if the base's side cannot be rolled
    new: Job
    tables: dict[Pair, Table]
    compared: int
    alpha: float

    @property
    def jobs(self) -> list[Job]:
        return [self.old, self.new] if self.old else [self.new]

    def pairs_that_are(self, state: State) -> list[Table]:
        return [table for table in self.tables.values() if cell_state(table, self.compared, self.alpha) == state]

    def next_jobs(self) -> list[Job]:
        """Return the jobs to roll next: none once all is settled, or a side that is needed has used up its tries."""
        open_ = self.pairs_that_are("open")
        if not open_:
            return []
        if self.old is None:
            jobs = [self.new] if any(table[3] < ENOUGH for table in open_) else []
        else:
            sides = zip((self.old, self.new), next_sides(open_[0]), strict=True)
            jobs = [job for job, due in sides if due]
        return jobs if all(job.tries_left > 0 for job in jobs) else []

    def count(self, job: Job, outcomes: dict[Pair, Outcome]) -> None:
        """Add a roll to the tables. Only a roll with no answer uses up a try, as the test says when to stop."""
        answered = [pair for pair in self.tables if is_answered(outcomes[pair])]
        job.tries_left += len(answered) == len(self.tables)
        for pair in answered:
            good, (good_before, n, good_after, m) = outcomes[pair].kind == "good", self.tables[pair]
            if job is self.old:
                self.tables[pair] = good_before + good, n + 1, good_after, m
            else:
                self.tables[pair] = good_before, n, good_after + good, m + 1


def is_answered(found: Outcome) -> bool:
    """Say whether a comparison counts the roll."""
    return found.kind in ("good", "bad") or found.cause == "answer"
