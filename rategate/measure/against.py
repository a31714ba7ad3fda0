"""The second half of `roll --base`: more rolls of both sides, until neither a margin nor a pair is open.

A few rolls can make a pair look worse by chance. So the base's detector is brought back as it was, with its own
prompt and scripts, and is rolled beside today's. Its rolls are stored under today's names and the base's hashes.
Once the change is certain to be red, the rest is not paid for until someone mends or waives that failure.
"""

import logging
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rategate.compare.before import Before
from rategate.compare.cell import settled
from rategate.compare.diff import against_base
from rategate.compare.margin import LOOKS, MarginResult, look_unit, margins_in, reprompted
from rategate.compare.release import releases
from rategate.compare.results import Change, Diff, Result
from rategate.gate import limits
from rategate.gate.errors import RategateError
from rategate.gate.loading import expand
from rategate.gate.manifests import Command, Known, KnownAgent, Server
from rategate.gate.model import Detector, Domain, Scene
from rategate.gate.terms import MIN_K, Pair, plural, some
from rategate.history.locks import scratch
from rategate.history.writing import lay_out
from rategate.measure.plan import Job, OpenArtifact, Plan, job_for
from rategate.measure.run import Run

CONNECTION = ("base_url", "api_key_env", "headers", "query", "price", "timeout")
log = logging.getLogger("rategate")


class Settled(Struct, frozen=True):
    settles: bool  # whether any of the chosen detectors has `settle` on
    changes: list[Change]  # the pairs that were open, as they stand now
    margins: list[MarginResult]  # those of the chosen detectors that have one
    releases: list[Result]
    is_red: bool  # whatever more rolls might show

    @property
    def is_open(self) -> bool:
        return bool(self.still_open or self.open_margins)

    @property
    def still_open(self) -> list[Change]:
        return [change for change in self.changes if change.state == "open"]

    @property
    def open_margins(self) -> list[MarginResult]:
        return [one for one in self.margins if one.state == "open"]


def roll_on(plan: Plan, run: Run) -> Settled:
    """Roll both sides until nothing is open, or the change is red. The margin goes first: it settles most pairs."""
    diff = diff_now(plan)
    was_open = {change.pair for change in diff.open}

    def goes_on() -> bool:
        return not run.spent.halt and not is_red(diff, plan)

    with scratch() as folder:
        tried: list[dict[Pair, int]] = [{}]  # a look that brought no new answers is not asked for again
        while diff.before and (wanted := next_looks(diff)) not in tried and goes_on():
            tried.append(wanted)
            jobs = look_jobs(wanted, plan, diff.before, folder)
            log.info("the margin is open: making %s", plural(sum(job.missing for job in jobs), "more call"))
            plan.stage(jobs)
            run.fill(jobs)
            plan.session.rebuild()
            diff = diff_now(plan)
        was_open |= {change.pair for change in diff.open}
        if goes_on() and (found := open_artifacts(diff, plan, folder)):
            log.info("settling %s", some([f"{one.pair.cell_id} ({one.pair.axis})" for one in diff.open]))
            plan.stage(job for artifact in found for job in artifact.jobs)
            run.settle(found)
            plan.session.rebuild()
            diff = diff_now(plan)
        if not run.spent.halt and (jobs := control_jobs(diff, plan, folder)):
            log.info("rolling the base's prompt on the new release, to see which of the two caused a fall")
            plan.stage(jobs)
            run.fill(jobs)
            diff = diff_now(plan)
    detectors = {pair.detector for pair in plan.pairs}
    was_open &= plan.pairs.keys()
    changes = [change for one in diff.comparisons for change in one.cells if change.pair in was_open]
    settles = any(plan.domain.detectors[name].manifest.settle for name in detectors)
    settles |= diff.before is not None and not detectors.isdisjoint(diff.before.settling)
    margins = [one for one in margins_in(diff) if one.pairs[0].detector in detectors]
    return Settled(settles, changes, margins, list(releases(diff)), is_red(diff, plan))


def is_red(diff: Diff, plan: Plan) -> bool:
    """Say whether a chosen detector has regressed, missed its margin or got noisier. No further roll undoes that."""
    failed = [one for one in diff.results if one.state == "failed" and one.kind in ("broad", "margin", "noise")]
    return not {one.pairs[0].detector for one in failed}.isdisjoint(pair.detector for pair in plan.pairs)


def diff_now(plan: Plan) -> Diff:
    diff = against_base(plan.session.snapshot(), str(plan.selection.base), plan.selection.alpha)
    if diff.problems:
        raise diff.problems[0]
    return diff


def next_looks(diff: Diff) -> dict[Pair, int]:
    """Return how many answers each pair needs on each side, where its margin is open."""
    return {pair: one.margin.wanted for one in margins_in(diff) if one.state == "open" for pair in one.pairs}


def last_looks(plan: Plan, before: Before) -> dict[Pair, int]:
    """Return the most answers that a margin could ask of each pair."""
    wanted = {}
    for pair in plan.pairs.keys() & before.pairs.keys():
        versions = before.versions.get(pair.detector)
        if versions and versions.limit("margin") and reprompted(pair, before):
            wanted[pair] = LOOKS[-1] * look_unit(pair.detector, before)
    return wanted


def look_jobs(wanted: dict[Pair, int], plan: Plan, before: Before, scratch: Path) -> list[Job]:
    """Return the jobs that bring both sides of each pair to the wanted number of answers."""
    jobs = []
    for job in plan.jobs:
        pairs = [pair for pair in job.cells if pair in wanted]
        if not pairs:
            continue
        jobs.append(job.for_comparing({p: wanted[p] - plan.tally(p).answered for p in pairs}))
        if old := old_job(pairs, job, before, scratch):
            jobs.append(old.for_comparing({p: wanted[p] - before.pairs[p].tally.answered for p in old.cells}))
    return [job for job in jobs if job.missing]


def control_jobs(diff: Diff, plan: Plan, scratch: Path) -> list[Job]:
    """Return the jobs that roll the base's prompt where a pair is blamed on a new release, and has no control yet."""
    wanted = {}
    for comparison in diff.comparisons:
        for change in comparison.blamed:
            if change.state and change.new_release and change.rehashed and not change.control:
                wanted[change.pair] = change.before.answered + MIN_K
    jobs = look_jobs(wanted, plan, diff.before, scratch) if diff.before else []
    return [job for job in jobs if job.at_base]


def open_artifacts(diff: Diff, plan: Plan, scratch: Path) -> list[OpenArtifact]:
    """Return this plan's artifacts that have an open pair. The base's detectors are laid out in `scratch`."""
    still_open = {change.pair for change in diff.open}
    tested = {change.pair: change for one in diff.comparisons for change in one.cells if not change.left_out}
    found = []
    for job in plan.jobs:
        if diff.before and not still_open.isdisjoint(job.cells):
            pairs = sorted(job.cells.keys() & tested.keys(), key=lambda pair: pair not in still_open)
            old = old_job(pairs, job, diff.before, scratch)
            tables = {pair: tested[pair].by_prompt for pair in (old.cells if old else pairs)}
            compared = len(settled(diff.cells, diff.before))
            found.append(OpenArtifact(old, replace(job, tries_left=2 * job.k), tables, compared, diff.alpha))
    return found


def old_job(pairs: list[Pair], new: Job, before: Before, scratch: Path) -> Job | None:
    """Return a job with the base's prompt, `binds`, settings and artifact, or None if the base cannot be rolled.

    Its rolls are stored under today's names.
    """
    first, past = before.pairs[pairs[0]], before.yardstick
    detector = past.detectors[first.pair.detector]
    cells = {}
    for pair in pairs:
        was = before.pairs[pair]
        cell = past.cells.get(was.pair.cell_id)
        if cell and before.can_roll(pair) and was.binding == first.binding and pair.axis in cell.artifacts:
            cells[pair] = replace(cell, id=pair.cell_id, scene=_found_today(cell.scene, new.cell.scene))
    if pairs[0] not in cells or detector.adapter is None:
        return None
    detector = replace(detector, id=new.detector.id, adapter=_connected(detector.adapter, new.adapter))
    return replace(job_for(cells, detector, _laid_out(past, detector, scratch), new.k), at_base=True)


def _found_today(old: Scene | None, new: Scene | None) -> Scene | None:
    """Return the base's scene with today's id and today's address of its repository."""
    if old is None or new is None:
        return old
    return replace(old, id=new.id, manifest=replace(old.manifest, repo=new.manifest.repo))


def _connected(old: Known, new: Known) -> Known:
    """Return the base's adapter with today's address and key, since the same model has most likely only moved."""
    if isinstance(old, Server) and isinstance(new, Server) and type(old) is type(new) and old.model == new.model:
        return replace(old, **{key: getattr(new, key) for key in CONNECTION})
    if isinstance(old, KnownAgent) and type(old) is type(new):
        return replace(old, **{key: getattr(new, key) for key in old.UNHASHED})
    return old


def _laid_out(past: Domain, detector: Detector, scratch: Path) -> Path:
    """Write the base's scripts into `scratch`, and return the folder that stands for `{detector_dir}`."""
    tree = past.tree
    root = scratch / tree.root.relative_to(tree.top)
    home = root / detector.folder
    if not isinstance(detector.adapter, Command) or home.exists():
        return home
    names = [*tree.walk(detector.folder), *detector.binds]
    for entry in detector.adapter.own_files():
        try:
            names += expand(tree, detector.folder, entry)
        except RategateError:  # outside the repository, so the base has no copy
            continue
    paths = [tree.name(f"{detector.folder}/{name}") for name in names]
    files = {
        path: tree.read(path, limits.LOG_BYTES) for path in paths if tree.exists(path) and not tree.is_folder(path)
    }
    lay_out(root, files)
    for path in files:
        (root / path).chmod(0o755)
    return home
