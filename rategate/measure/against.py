"""The second half of `roll --base`: more rolls of both sides, until neither a margin nor a pair is open.

`roll --base` with a margin: the jobs that bring both sides of each pair to a look.

`roll --base`: for each pair that looks worse, a job for the old prompt and one for the new.

A job that rolls a pair as the base had it.
"""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rategate.compare.before import Before
from rategate.compare.cell import settled
from rategate.compare.diff import against_base
from rategate.compare.margin import LOOKS, MarginResult, look_unit, margins_in, reprompted
from rategate.compare.results import Change, Diff
from rategate.gate import limits
from rategate.gate.errors import RategateError
from rategate.gate.loading import expand
from rategate.gate.manifests import Command, Known, Server
from rategate.gate.model import Detector, Domain, Scene
from rategate.gate.snapshot import validate
from rategate.gate.tally import Counts, Tally
from rategate.gate.terms import DEFAULT_ALPHA, Pair, plural, some
from rategate.gate.verdicts import Policy
from rategate.history.locks import scratch
from rategate.history.session import sound_counts, write_records
from rategate.history.writing import lay_out
from rategate.measure.plan import Job, OpenArtifact, Plan, Staging, job_for
from rategate.measure.run import Run

CONNECTION = ("base_url", "api_key_env", "headers", "query", "price", "timeout")


class Against(Struct, frozen=True):
    """The base to settle against."""

    ref: str
    alpha: float = DEFAULT_ALPHA


class Settled(Struct, frozen=True):
    ref: str
    settles: bool  # whether any of the chosen detectors does
    changes: list[Change]  # the pairs that were open, as they stand now
    margins: list[MarginResult]  # those of the chosen detectors that have one

    @property
    def still_open(self) -> list[Change]:
        return [change for change in self.changes if change.state == "open"]

    @property
    def open_margins(self) -> list[MarginResult]:
        return [one for one in self.margins if one.state == "open"]


def roll_on(todo: Plan, run: Run, staging: Staging, counts: Counts, against: Against) -> Settled:
    """The margin goes first, since its rolls settle most pairs on their way."""
    domain, chosen = todo.domain, todo.pairs
    diff = diff_now(domain, counts, against)
    was_open = {change.pair for change in diff.open}
    with scratch() as folder:
        tried: list[dict[Pair, int]] = [{}]
        while diff.before and (wanted := next_looks(diff)) not in tried and not run.spent.halt:
            tried.append(wanted)
            jobs = look_jobs(wanted, todo, counts, diff.before, folder)
            run.calls.effort.notify(
                f"the margin is open: making {plural(sum(job.missing for job in jobs), 'more call')}"
            )
            staging.prepare(jobs)
            run.fill(jobs)
            counts = _recorded(domain)
            diff = diff_now(domain, counts, against)
        was_open |= {change.pair for change in diff.open}
        if not run.spent.halt and (found := open_artifacts(diff, todo, folder)):
            run.calls.effort.notify(f"settling {some([f'{one.pair.cell_id} ({one.pair.axis})' for one in diff.open])}")
            staging.prepare(job for duel in found for job in duel.jobs)
            run.settle(found)
            diff = diff_now(domain, _recorded(domain), against)
    detectors = {pair.detector for pair in chosen}
    was_open &= chosen.keys()
    changes = [change for one in diff.comparisons for change in one.cells if change.pair in was_open]
    settles = any(domain.detectors[name].manifest.settle for name in detectors)
    settles |= diff.before is not None and not detectors.isdisjoint(diff.before.settling)
    margins = [one for one in margins_in(diff) if one.pairs[0].detector in detectors]
    return Settled(against.ref, settles, changes, margins)


def _recorded(domain: Domain) -> Counts:
    """Count the evidence afresh, and write its records."""
    counts = sound_counts(domain)
    write_records(domain, counts)
    return counts


def diff_now(domain: Domain, counts: Counts, against: Against) -> Diff:
    diff = against_base(validate(domain, counts, Policy()), against.ref, against.alpha)
    if diff.problems:
        raise diff.problems[0]
    return diff


def next_looks(diff: Diff) -> dict[Pair, int]:
    """How many answers each pair needs a side, where its margin is open."""
    return {pair: one.margin.wanted for one in margins_in(diff) if one.state == "open" for pair in one.pairs}


def last_looks(todo: Plan, before: Before) -> dict[Pair, int]:
    """The most that a margin could ask of each pair."""
    wanted = {}
    for pair in todo.pairs.keys() & before.pairs.keys():
        if pair.detector in before.versions and before.limit(pair.detector, "margin") and reprompted(pair, before):
            wanted[pair] = LOOKS[-1] * look_unit(pair.detector, before)
    return wanted


def look_jobs(wanted: dict[Pair, int], todo: Plan, counts: Counts, before: Before, scratch: Path) -> list[Job]:
    jobs = []
    for job in todo.jobs:
        pairs = [pair for pair in job.cells if pair in wanted]
        if not pairs:
            continue
        jobs.append(job.for_comparing({p: wanted[p] - counts.rolled.get(p, Tally("rolled")).answered for p in pairs}))
        if old := old_job(pairs, job, before, scratch):
            jobs.append(old.for_comparing({p: wanted[p] - before.pairs[p].tally.answered for p in old.cells}))
    return [job for job in jobs if job.missing]


def open_artifacts(diff: Diff, todo: Plan, scratch: Path) -> list[OpenArtifact]:
    """For the open pairs of this plan. The base's detectors are laid out in `scratch`."""
    still_open = {change.pair for change in diff.open}
    tested = {change.pair: change for one in diff.comparisons for change in one.cells if not change.left_out}
    found = []
    for job in todo.jobs:
        if diff.before and not still_open.isdisjoint(job.cells):
            pairs = sorted(job.cells.keys() & tested.keys(), key=lambda pair: pair not in still_open)
            old = old_job(pairs, job, diff.before, scratch)
            tables = {pair: tested[pair].table for pair in (old.cells if old else pairs)}
            found.append(
                OpenArtifact(
                    old, replace(job, tries_left=2 * job.k), tables, len(settled(diff.cells, diff.before)), diff.alpha
                )
            )
    return found


def old_job(pairs: list[Pair], new: Job, before: Before, scratch: Path) -> Job | None:
    """The base's prompt, `binds`, settings and artifact of the first pair, stored under today's names."""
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
    if old is None or new is None:
        return old
    return replace(old, id=new.id, manifest=replace(old.manifest, repo=new.manifest.repo))


def _connected(old: Known, new: Known) -> Known:
    """The same model has most likely only moved, or has a new key."""
    if isinstance(old, Server) and isinstance(new, Server) and type(old) is type(new) and old.model == new.model:
        return replace(old, **{key: getattr(new, key) for key in CONNECTION})
    return old


def _laid_out(past: Domain, detector: Detector, scratch: Path) -> Path:
    """`{detector_dir}` must hold the base's scripts, not today's."""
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
