"""`roll --base` with a margin: the jobs that bring both sides of each pair to a look."""

from pathlib import Path

from rategate.diff.changes import Diff
from rategate.diff.margin import allowed_for, look_unit, reprompted, under_margin
from rategate.diff.sides import Before
from rategate.gate.tally import Counts
from rategate.measure.base.old_side import old_job
from rategate.measure.plan import Job, Plan
from rategate.recount.tallies import Dated
from rategate.stats.margin import LOOKS
from rategate.terms import Pair


def next_looks(diff: Diff) -> dict[Pair, int]:
    """How many answers each pair needs a side, where its margin is open."""
    wanted: dict[Pair, int] = {}
    for one in diff.comparisons:
        if diff.before and one.margin and one.margin_open:
            wanted |= {change.pair: one.margin.wanted for change in under_margin(one, diff.before)}
    return wanted


def last_looks(todo: Plan, before: Before) -> dict[Pair, int]:
    """The most that a margin could ask of each pair."""
    wanted = {}
    for pair in todo.pairs.keys() & before.pairs.keys():
        if pair.detector in before.versions and allowed_for(pair.detector, before) and reprompted(pair, before):
            wanted[pair] = LOOKS[-1] * look_unit(pair.detector, before)
    return wanted


def look_jobs(wanted: dict[Pair, int], todo: Plan, counts: Counts[Dated], before: Before, scratch: Path) -> list[Job]:
    jobs = []
    for job in todo.jobs:
        pairs = [pair for pair in job.cells if pair in wanted]
        if not pairs:
            continue
        jobs.append(job.for_comparing({p: wanted[p] - counts.rolled.get(p, Dated("rolled")).answered for p in pairs}))
        if old := old_job(pairs, job, before, scratch):
            jobs.append(old.for_comparing({p: wanted[p] - before.pairs[p].tally.answered for p in old.cells}))
    return [job for job in jobs if job.missing]
