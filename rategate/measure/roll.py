"""`roll`: make the rolls that are missing, settle the pairs that look worse, and rebuild the records."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.diff.against_base import against_base
from rategate.diff.changes import Change, Diff
from rategate.domain.model import Domain
from rategate.domain.records import Record, load_rate_file
from rategate.errors import RategateError, UsageError
from rategate.gate.snapshot import judge_domain
from rategate.gate.tally import Counts
from rategate.gate.verdicts import Policy
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.calls import Effort
from rategate.measure.estimate import SETTLING_CALLS, Estimate, estimate
from rategate.measure.journal import try_writing
from rategate.measure.judge import with_backlog
from rategate.measure.judging.asking import judge_of
from rategate.measure.judging.backlog import Waiting, backlog, still_unjudged
from rategate.measure.plan import Job, Plan, Selection, lacking, plan
from rategate.measure.run import Run
from rategate.measure.settle import duels
from rategate.measure.spending import Spent
from rategate.measure.staging import Staging
from rategate.rebuild.records import Rebuilt, open_for_writing, sound_counts, write_records
from rategate.recount.bound import bound_tallies, of_records
from rategate.recount.tallies import Dated, more_unmatched
from rategate.repository import git, lock
from rategate.repository.scratch import scratch, sweep
from rategate.storage.tree import Tree
from rategate.terms import DEFAULT_ALPHA, MIN_K, Axis, Pair
from rategate.wording import some


class Against(Struct, frozen=True):
    """The base to settle against."""

    ref: str
    alpha: float = DEFAULT_ALPHA


class Settled(Struct, frozen=True):
    ref: str
    settles: bool  # whether any of the chosen detectors does
    changes: list[Change]  # the pairs that were open, as they stand now

    @property
    def still_open(self) -> list[Change]:
        return [change for change in self.changes if change.state == "open"]


class Rolled(Struct):
    plan: Plan
    spent: Spent
    tallies: dict[Pair, Dated]  # of every chosen pair
    more_unmatched: list[Pair]  # than the rolls of their last record had
    unjudged: dict[str, list[str]] = field(default_factory=dict)  # cells, by the reason
    rebuilt: Rebuilt | None = None  # a shard writes only evidence
    settled: Settled | None = None

    @property
    def failed(self) -> int:
        """How many pairs have too few usable rolls for a record."""
        return sum(not tally.is_enough for tally in self.tallies.values())

    @property
    def short(self) -> int:
        """How many have a record, but fewer rolls than were asked for."""
        return sum(MIN_K <= self.tallies[pair].k < job.k for pair, job in self.plan.pairs.items())

    @property
    def passed(self) -> bool:
        return not self.failed and not self.unjudged and not (self.settled and self.settled.still_open)


def foresee(todo: Plan, still_open: Sequence[Job]) -> Estimate:
    """What it would cost. A scene's diff is part of that, so a missing commit shows here too."""
    jobs = [job for job in todo.jobs if job.missing] + [replace(job, missing=SETTLING_CALLS) for job in still_open]
    with scratch() as folder:
        todo.warnings.extend(Staging(todo.domain.tree, folder).prepare(jobs))
        found = estimate(todo.domain, jobs)
    return with_backlog(found, todo.domain, _waiting(todo, sound_counts(todo.domain)))


def roll(
    tree: Tree, names: list[str], selection: Selection, effort: Effort, against: Against | None = None
) -> Iterator[Plan | Rolled]:
    """For each domain: its plan before the first call, and its result after the last."""
    sweep()
    with ExitStack() as held:
        for name in names:
            held.enter_context(lock.writer(tree.root / "domains" / name, effort.notify, selection.shard))
        found = plans(tree, names, selection, against)
        if effort.budget:
            refuse_unpriced(job.setup for todo in found for job in todo.jobs)
        staging = Staging(tree, held.enter_context(scratch()))
        for todo in found:
            todo.warnings.extend(staging.prepare(job for job in todo.jobs if job.missing))
        for todo in found:
            yield todo
            if todo.jobs:
                rolled = _carry_out(todo, Run(todo.domain, effort), staging, selection, against)
                yield rolled
                if rolled.spent.halt:
                    raise rolled.spent.halt


def _carry_out(todo: Plan, run: Run, staging: Staging, selection: Selection, against: Against | None) -> Rolled:
    domain = todo.domain
    if (todo.calls or against) and not selection.shard:
        try_writing(domain.tree, f"{domain.folder}/recall")
    if domain.judge:
        _catch_up(todo, run, staging)
    run.fill(todo.jobs, todo.unproven)
    counts = sound_counts(domain)
    tallies = _tallies(todo, counts)
    rolled = Rolled(todo, run.spent, tallies, _more_unmatched(domain, tallies) if run.spent.calls else [])
    if not selection.shard:
        rolled.rebuilt = write_records(domain, counts)
    if against and not run.spent.halt:
        counts = _settle(rolled, run, staging, counts, against)
    if domain.judge:
        rolled.unjudged = still_unjudged(_waiting(todo, counts), domain)
    return rolled


def _catch_up(todo: Plan, run: Run, staging: Staging) -> None:
    """Judge what is stored first. Prose that turns out to be no review must be rolled again."""
    if waiting := _waiting(todo, sound_counts(todo.domain)):
        run.judge(waiting)
        counts = sound_counts(todo.domain)
        for job in todo.jobs:
            job.want(lacking(job, counts))
        staging.prepare(job for job in todo.jobs if job.missing)


def _waiting(todo: Plan, counts: Counts[Dated]) -> list[Waiting]:
    chosen = todo.pairs
    return [one for one in backlog(todo.domain, counts, todo.domain.base) if one.pair in chosen]


def _settle(rolled: Rolled, run: Run, staging: Staging, counts: Counts[Dated], against: Against) -> Counts[Dated]:
    domain, jobs = rolled.plan.domain, rolled.plan.jobs
    diff = _diff(domain, counts, against)
    was_open = {change.pair for change in diff.open} & rolled.plan.pairs.keys()
    with scratch() as folder:
        found = duels(diff, rolled.plan, folder)
        if run.calls.effort.budget:
            refuse_unpriced(duel.old.setup for duel in found if duel.old)
        if found:
            run.calls.effort.notify(f"settling {some([f'{pair.cell_id} ({pair.axis})' for pair in sorted(was_open)])}")
        staging.prepare(job for duel in found for job in (duel.old, duel.new) if job)
        run.settle(found)
    if found and rolled.rebuilt:
        counts = sound_counts(domain)
        rolled.tallies = _tallies(rolled.plan, counts)
        written = write_records(domain, counts).written
        rolled.rebuilt.written.extend(sorted(set(written) - set(rolled.rebuilt.written)))
        diff = _diff(domain, counts, against)
    changes = [change for one in diff.comparisons for change in one.cells if change.pair in was_open]
    at_the_base = diff.before.settling_k if diff.before else {}
    settles = any(job.detector.manifest.settle or job.detector.id in at_the_base for job in jobs)
    rolled.settled = Settled(against.ref, settles, changes)
    return counts


def plans(tree: Tree, names: list[str], selection: Selection, against: Against | None = None) -> list[Plan]:
    """What `roll` would do first in each domain. Calls nothing."""
    if against and selection.shard:
        raise UsageError("--base needs every pair's count, so give it after the shards, without --shard")
    if against:
        git.merge_base(tree.root, against.ref)  # a wrong ref must not cost a call
    found = []
    for name in names:
        domain, counts = open_for_writing(tree, name)
        found.append(plan(replace(domain, base=against.ref if against else None), counts, selection))
        if any(job.questions for job in found[-1].jobs):
            judge_of(domain)
    _refuse_empty(found, selection)
    return found


def open_jobs(todo: Plan, against: Against) -> list[Job]:
    """The chosen pairs that are open as things stand. Calls nothing."""
    pairs = {change.pair for change in _diff(todo.domain, sound_counts(todo.domain), against).open}
    return [job for job in todo.jobs if not pairs.isdisjoint(job.cells)]


def _diff(domain: Domain, counts: Counts[Dated], against: Against) -> Diff:
    diff = against_base(judge_domain(domain, counts, Policy()), against.ref, against.alpha)
    if diff.problems:
        raise diff.problems[0]
    return diff


def _tallies(todo: Plan, counts: Counts[Dated]) -> dict[Pair, Dated]:
    return {pair: counts.rolled.get(pair, Dated("rolled")) for pair in todo.pairs}


def _more_unmatched(domain: Domain, tallies: dict[Pair, Dated]) -> list[Pair]:
    suspects = {pair: tally for pair, tally in tallies.items() if tally.unmatched}
    if not suspects:
        return []
    records = {}
    for record in load_rate_file(domain.rate_file(Axis.PRECISION), domain.tree.read).entries:
        pair = Pair(record.detector, record.cell_id, Axis.PRECISION)
        if isinstance(record, Record) and pair in suspects:
            records[pair] = record
    before = bound_tallies(domain, of_records(records))
    return [pair for pair, tally in suspects.items() if pair in before and more_unmatched(tally, before[pair])]


def _refuse_empty(found: list[Plan], selection: Selection) -> None:
    detectors, cells, warnings = set[str](), set[str](), []
    for todo in found:
        detectors.update(todo.domain.detectors)
        cells.update(todo.domain.cells, todo.domain.scenes)
        warnings += todo.warnings
    if selection.detector and selection.detector not in detectors:
        raise UsageError(f"no detector is named {selection.detector}")
    if unknown := [cell for cell in selection.cells or () if cell not in cells]:
        raise UsageError(f"no cell is named {some(unknown)}")
    if not any(todo.rollable for todo in found):
        why = "; ".join(warnings) or "no detector with a prompt is routed there"
        raise RategateError(f"nothing can be rolled: {why}")
