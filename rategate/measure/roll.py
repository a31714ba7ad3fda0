"""`roll`: make the rolls that are missing, settle the pairs that look worse, and rebuild the records.

Whatever can fail for free, in any domain, fails before the first call: a missing price, or a scene that cannot
be checked out. `foresee` is the dry run. It calls nothing, but reads each scene for the size of its diff.
"""

from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.margin import margins_in
from rategate.compare.results import Diff, more_unmatched
from rategate.gate.model import Domain
from rategate.gate.outcome import Doubt
from rategate.gate.records import Record, load_rate_file
from rategate.gate.tally import Tally, count, of_records
from rategate.gate.terms import MIN_K, Axis, Pair
from rategate.gate.tree import Tree
from rategate.measure.adapters.call import Setup
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.against import Settled, diff_now, is_red, last_looks, look_jobs, next_looks, roll_on
from rategate.measure.asking import Waiting, backlog, judge_setup, still_unjudged
from rategate.measure.calls import Effort, Spent
from rategate.measure.estimate import SETTLING_CALLS, Estimate, estimate
from rategate.measure.journal import try_writing
from rategate.measure.plan import Job, Plan, Selection, lacking, planned
from rategate.measure.run import Run
from rategate.measure.weighing import unweighed


class Rolled(Struct):
    plan: Plan
    spent: Spent
    more_unmatched: list[Pair] = field(default_factory=list)  # than the rolls of their last record had
    unjudged: dict[Doubt, list[str]] = field(default_factory=dict)  # cells, by the reason
    settled: Settled | None = None

    @property
    def tallies(self) -> dict[Pair, Tally]:
        return {pair: self.plan.tally(pair) for pair in self.plan.pairs}

    @property
    def failed(self) -> int:
        """How many pairs have too few usable rolls for a record."""
        return sum(not tally.is_enough for tally in self.tallies.values())

    @property
    def short(self) -> int:
        """How many pairs have a record, but fewer rolls than were asked for."""
        return sum(MIN_K <= self.plan.tally(pair).k < job.k for pair, job in self.plan.pairs.items())

    @property
    def passed(self) -> bool:
        is_open = self.settled is not None and self.settled.is_open and not self.settled.is_red
        return not self.failed and not self.unjudged and not is_open


class Foreseen(Struct, frozen=True):
    estimate: Estimate  # of the least that it would do
    still_open: list[Pair] | None = None  # with a base
    margin_calls: tuple[int, int] | None = None  # the least and the most, in all
    most: Estimate | None = None


def roll(tree: Tree, names: list[str], selection: Selection, effort: Effort) -> Iterator[Plan | Rolled]:
    """Roll each domain. Yield its plan before the first call, and its result after the last."""
    with planned(tree, names, selection) as plans:
        if effort.budget:
            refuse_unpriced(setup for plan in plans for setup in _called_in(plan))
        for plan in plans:
            plan.stage(job for job in plan.jobs if job.missing)
        for plan in plans:
            yield plan
            if plan.jobs:
                rolled = _carry_out(plan, Run(plan.session, effort))
                yield rolled
                if rolled.spent.halt:
                    raise rolled.spent.halt


def _called_in(plan: Plan) -> Iterator[Setup]:
    """Yield the setup of each detector and judge that the plan may call."""
    domain = plan.domain
    yield from (job.setup for job in plan.jobs)
    if domain.judge and any(job.questions and job.missing for job in plan.jobs):
        yield judge_setup(domain.judge, domain)


def _carry_out(plan: Plan, run: Run) -> Rolled:
    """Make one domain's rolls. A shard writes only evidence, since the rate files need the rolls of every shard."""
    domain, rolled = plan.domain, Rolled(plan, run.spent)
    has_base, is_shard = plan.selection.base is not None, plan.selection.shard is not None
    if (plan.calls or has_base) and not is_shard:
        try_writing(domain.tree, f"{domain.folder}/recall")
    if domain.judge and (waiting := _waiting_in(plan)):
        run.judge(waiting)  # first, since prose that turns out to be no review must be rolled again
        for job in plan.jobs:
            job.want(lacking(job, plan.session.counts))
        plan.stage(job for job in plan.jobs if job.missing)
    run.fill(plan.jobs, plan.unproven)
    if run.spent.calls:
        rolled.more_unmatched = _more_unmatched(domain, rolled.tallies)
    if not is_shard:
        plan.session.rebuild()
    if not run.spent.halt:
        run.weigh(unweighed(plan.session, plan.pairs))  # before settling, which stops if the noise has risen
    calls = run.spent.calls
    if has_base and not run.spent.halt:
        written, earlier = plan.session.written, len(plan.session.written)
        rolled.settled = roll_on(plan, run)
        written[earlier:] = sorted(written[earlier:])  # the order must not depend on which pair was open first
    if run.spent.calls > calls and not run.spent.halt:
        run.weigh(unweighed(plan.session, plan.pairs))
    if domain.judge:
        rolled.unjudged = still_unjudged(_waiting_in(plan), domain)
    return rolled


def _waiting_in(plan: Plan) -> list[Waiting]:
    chosen = plan.pairs
    return [one for one in backlog(plan.session) if one.pair in chosen]


def _more_unmatched(domain: Domain, tallies: dict[Pair, Tally]) -> list[Pair]:
    """Return the pairs whose safe twin draws more unmatched findings than before, where no judge matches them."""
    suspects = {pair: tally for pair, tally in tallies.items() if tally.unmatched and not tally.judged}
    if not suspects:
        return []
    records = {}
    for record in load_rate_file(domain.rate_file(Axis.PRECISION), domain.tree.read).entries:
        pair = Pair(record.detector, record.cell_id, Axis.PRECISION)
        if isinstance(record, Record) and pair in suspects:
            records[pair] = record
    before = count(domain, of_records(records)).speaking()
    return [pair for pair, tally in suspects.items() if pair in before and more_unmatched(tally, before[pair])]


def foresee(plan: Plan) -> Foreseen:
    """Return what `roll` would do and cost, and call nothing."""
    jobs, waiting = [job for job in plan.jobs if job.missing], _waiting_in(plan)
    to_weigh = unweighed(plan.session, plan.pairs)

    def priced(chosen: list[Job]) -> Estimate:
        plan.stage(chosen)
        return estimate(plan.domain, chosen, waiting, to_weigh)

    if plan.selection.base is None:
        return Foreseen(priced(jobs))
    diff = diff_now(plan)
    if is_red(diff, plan):
        return Foreseen(priced(jobs), [])
    still_open = sorted({change.pair for change in diff.open} & plan.pairs.keys())
    settling = [replace(job, missing=SETTLING_CALLS) for job in plan.jobs if job.cells.keys() & still_open]
    if not diff.before or not (last := last_looks(plan, diff.before)):
        return Foreseen(priced(jobs + settling), still_open)
    decided = _decided(diff)
    last = {pair: n for pair, n in last.items() if (pair.detector, pair.axis) not in decided}
    folder = plan.staging.folder / "base"
    least = jobs + look_jobs(next_looks(diff), plan, diff.before, folder)
    most = [job for job in jobs if job.cells.keys().isdisjoint(last)]
    most += look_jobs(last, plan, diff.before, folder)
    calls = sum(job.missing for job in least), sum(job.missing for job in most)
    return Foreseen(priced(least + settling), still_open, calls, priced(most + settling))


def _decided(diff: Diff) -> set[tuple[str, Axis]]:
    """Return each detector and axis whose margin is decided, and where no pair waits for its first rolls."""
    waiting = {(pair.detector, pair.axis) for one in diff.results if "lost" in one.data for pair in one.pairs}
    closed = {(one.pairs[0].detector, one.pairs[0].axis) for one in margins_in(diff) if one.margin.state != "open"}
    return closed - waiting
