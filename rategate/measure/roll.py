"""`roll`: make the rolls that are missing, settle the pairs that look worse, and rebuild the records.

`roll --dry-run`: what a run would do and cost. Calls nothing, but reads each scene for the size of its diff.

Did the model that was asked for answer? A gateway may fall back to another, and say so only in its reply.
"""

from collections.abc import Iterator
from contextlib import ExitStack

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.margin import margins_in
from rategate.compare.results import Diff
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.model import Domain
from rategate.gate.records import Record, load_rate_file
from rategate.gate.tally import Counts, Tally, count, more_unmatched, of_records
from rategate.gate.terms import MIN_K, Axis, Pair, some
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.locks import scratch, sweep, writer_lock
from rategate.history.session import Rebuilt, open_for_writing, sound_counts, write_records
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.against import Against, Settled, diff_now, last_looks, look_jobs, next_looks, roll_on
from rategate.measure.asking import Waiting, backlog, judge_of, still_unjudged
from rategate.measure.calls import Effort, Spent
from rategate.measure.estimate import SETTLING_CALLS, Estimate, estimate, with_backlog
from rategate.measure.journal import try_writing
from rategate.measure.plan import Job, Plan, Selection, Staging, lacking, plan
from rategate.measure.run import Run


class Rolled(Struct):
    plan: Plan
    spent: Spent
    tallies: dict[Pair, Tally]  # of every chosen pair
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
        is_open = self.settled is not None and bool(self.settled.still_open or self.settled.open_margins)
        return not self.failed and not self.unjudged and not is_open


class Foreseen(Struct, frozen=True):
    plan: Plan
    estimate: Estimate  # of the least that it would do
    still_open: list[Pair] | None = None  # with a base
    margin_calls: tuple[int, int] | None = None  # the least and the most, in all
    most: Estimate | None = None


def roll(
    tree: Tree, names: list[str], selection: Selection, effort: Effort, against: Against | None = None
) -> Iterator[Plan | Rolled]:
    """For each domain: its plan before the first call, and its result after the last."""
    sweep()
    with ExitStack() as held:
        for name in names:
            held.enter_context(writer_lock(tree.root / "domains" / name, effort.notify, selection.shard))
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


def _catch_up(todo: Plan, run: Run, staging: Staging) -> None:
    """Judge what is stored first. Prose that turns out to be no review must be rolled again."""
    if waiting := waiting_in(todo, sound_counts(todo.domain)):
        run.judge(waiting)
        counts = sound_counts(todo.domain)
        for job in todo.jobs:
            job.want(lacking(job, counts))
        staging.prepare(job for job in todo.jobs if job.missing)


def waiting_in(todo: Plan, counts: Counts) -> list[Waiting]:
    chosen = todo.pairs
    return [one for one in backlog(todo.domain, counts, todo.domain.base) if one.pair in chosen]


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
    if against and rolled.rebuilt and not run.spent.halt:
        rolled.settled = roll_on(todo, run, staging, counts, against)
        counts = sound_counts(domain)
        rolled.tallies = _tallies(todo, counts)
        grown = {pair.axis for pair, tally in rolled.tallies.items() if tally != tallies[pair]}
        rolled.rebuilt.written.extend(sorted(set(map(domain.rate_file, grown)) - set(rolled.rebuilt.written)))
    if domain.judge:
        rolled.unjudged = still_unjudged(waiting_in(todo, counts), domain)
    return rolled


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


def _tallies(todo: Plan, counts: Counts) -> dict[Pair, Tally]:
    return {pair: counts.rolled.get(pair, Tally("rolled")) for pair in todo.pairs}


def _more_unmatched(domain: Domain, tallies: dict[Pair, Tally]) -> list[Pair]:
    suspects = {pair: tally for pair, tally in tallies.items() if tally.unmatched}
    if not suspects:
        return []
    records = {}
    for record in load_rate_file(domain.rate_file(Axis.PRECISION), domain.tree.read).entries:
        pair = Pair(record.detector, record.cell_id, Axis.PRECISION)
        if isinstance(record, Record) and pair in suspects:
            records[pair] = record
    before = count(domain, of_records(records)).speaking()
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


def foresee(todo: Plan, against: Against | None = None) -> Foreseen:
    domain, counts = todo.domain, sound_counts(todo.domain)
    jobs = [job for job in todo.jobs if job.missing]
    with scratch() as folder:

        def priced(chosen: list[Job]) -> Estimate:
            todo.warnings.extend(staging.prepare(chosen))
            return with_backlog(estimate(domain, chosen), domain, waiting)

        staging, waiting = Staging(domain.tree, folder / "stages"), waiting_in(todo, counts)
        if against is None:
            return Foreseen(todo, priced(jobs))
        diff = diff_now(domain, counts, against)
        still_open = sorted({change.pair for change in diff.open} & todo.pairs.keys())
        settling = [replace(job, missing=SETTLING_CALLS) for job in todo.jobs if job.cells.keys() & still_open]
        last = last_looks(todo, diff.before) if diff.before else {}
        if not last or not diff.before:
            return Foreseen(todo, priced(jobs + settling), still_open)
        decided = _decided(diff)
        last = {pair: n for pair, n in last.items() if (pair.detector, pair.axis) not in decided}
        least = jobs + look_jobs(next_looks(diff), todo, counts, diff.before, folder)
        most = [job for job in jobs if job.cells.keys().isdisjoint(last)]
        most += look_jobs(last, todo, counts, diff.before, folder)
        calls = sum(job.missing for job in least), sum(job.missing for job in most)
        return Foreseen(todo, priced(least + settling), still_open, calls, priced(most + settling))


def _decided(diff: Diff) -> set[tuple[str, Axis]]:
    """Where no pair waits for its first rolls, and the margin is no longer open."""
    waiting = {(pair.detector, pair.axis) for one in diff.results if "lost" in one.data for pair in one.pairs}
    closed = {(one.pairs[0].detector, one.pairs[0].axis) for one in margins_in(diff) if one.margin.state != "open"}
    return closed - waiting
