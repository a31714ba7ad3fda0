"""`roll`: make the rolls that are missing, settle the pairs that look worse, and rebuild the records."""

from collections.abc import Iterator
from contextlib import ExitStack

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.domain.model import Domain
from rategate.domain.records import Record, load_rate_file
from rategate.errors import RategateError, UsageError
from rategate.gate.tally import Counts
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.against import Against, Settled, roll_on
from rategate.measure.calls import Effort
from rategate.measure.journal import try_writing
from rategate.measure.judging.asking import judge_of
from rategate.measure.judging.backlog import Waiting, backlog, still_unjudged
from rategate.measure.plan import Plan, Selection, lacking, plan
from rategate.measure.run import Run
from rategate.measure.spending import Spent
from rategate.measure.staging import Staging
from rategate.rebuild.records import Rebuilt, open_for_writing, sound_counts, write_records
from rategate.recount.bound import bound_tallies, of_records
from rategate.recount.tallies import Dated, more_unmatched
from rategate.repository import git, lock
from rategate.repository.scratch import scratch, sweep
from rategate.storage.tree import Tree
from rategate.terms import MIN_K, Axis, Pair
from rategate.wording import some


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
        is_open = self.settled is not None and bool(self.settled.still_open or self.settled.open_margins)
        return not self.failed and not self.unjudged and not is_open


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


def _catch_up(todo: Plan, run: Run, staging: Staging) -> None:
    """Judge what is stored first. Prose that turns out to be no review must be rolled again."""
    if waiting := waiting_in(todo, sound_counts(todo.domain)):
        run.judge(waiting)
        counts = sound_counts(todo.domain)
        for job in todo.jobs:
            job.want(lacking(job, counts))
        staging.prepare(job for job in todo.jobs if job.missing)


def waiting_in(todo: Plan, counts: Counts[Dated]) -> list[Waiting]:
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
