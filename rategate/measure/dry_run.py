"""`roll --dry-run`: what a run would do and cost. Calls nothing, but reads each scene for the size of its diff."""

from msgspec import Struct
from msgspec.structs import replace

from rategate.diff.changes import Diff
from rategate.measure.against import Against, diff_now
from rategate.measure.base.looks import last_looks, look_jobs, next_looks
from rategate.measure.estimate import SETTLING_CALLS, Estimate, estimate
from rategate.measure.judge import with_backlog
from rategate.measure.plan import Job, Plan
from rategate.measure.roll import waiting_in
from rategate.measure.staging import Staging
from rategate.rebuild.records import sound_counts
from rategate.repository.scratch import scratch
from rategate.terms import Axis, Pair


class Foreseen(Struct, frozen=True):
    plan: Plan
    estimate: Estimate  # of the least that it would do
    still_open: list[Pair] | None = None  # with a base
    margin_calls: tuple[int, int] | None = None  # the least and the most, in all
    most: Estimate | None = None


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
    waiting = {(entry.pair.detector, entry.pair.axis) for entry in diff.lost}
    closed = {(one.detector, one.axis) for one in diff.comparisons if one.margin and one.margin.state != "open"}
    return closed - waiting
