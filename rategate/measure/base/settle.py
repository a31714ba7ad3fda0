"""`roll --base`: for each pair that looks worse, a job for the old prompt and one for the new."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rategate.diff.changes import Diff
from rategate.gate.outcome import Outcome
from rategate.measure.base.old_side import old_job
from rategate.measure.plan import Job, Plan
from rategate.recount.unusable import is_answered
from rategate.stats import settling
from rategate.stats.regression import Table
from rategate.terms import Pair


class Duel(Struct):
    """One artifact with an open pair. The counts of all its pairs grow as its rolls land."""

    old: Job | None  # None if the base's side cannot be rolled
    new: Job
    tables: dict[Pair, Table]
    compared: int
    alpha: float

    @property
    def jobs(self) -> list[Job]:
        return [self.old, self.new] if self.old else [self.new]

    def next_jobs(self) -> list[Job]:
        """None once it is settled, or a side that it needs has used up its tries."""
        open_ = [table for table in self.tables.values() if settling.state(table, self.compared, self.alpha) == "open"]
        if not open_:
            return []
        if self.old is None:
            jobs = [self.new] if any(table[3] < settling.ENOUGH for table in open_) else []
        else:
            sides = zip((self.old, self.new), settling.next_sides(open_[0]), strict=True)
            jobs = [job for job, due in sides if due]
        return jobs if all(job.tries_left > 0 for job in jobs) else []

    def count(self, job: Job, outcomes: dict[Pair, Outcome]) -> None:
        """Only errors on the way use up tries here: the test itself says when there are answers enough."""
        answered = [pair for pair in self.tables if is_answered(outcomes[pair])]
        job.tries_left += len(answered) == len(self.tables)
        for pair in answered:
            good, (good_before, n, good_after, m) = outcomes[pair].kind == "good", self.tables[pair]
            if job is self.old:
                self.tables[pair] = good_before + good, n + 1, good_after, m
            else:
                self.tables[pair] = good_before, n, good_after + good, m + 1


def duels(diff: Diff, todo: Plan, scratch: Path) -> list[Duel]:
    """For the open pairs of this plan. The base's detectors are laid out in `scratch`."""
    still_open = {change.pair for change in diff.open}
    tested = {change.pair: change for one in diff.comparisons for change in one.cells if not change.left_out}
    found = []
    for job in todo.jobs:
        if diff.before and not still_open.isdisjoint(job.cells):
            pairs = sorted(job.cells.keys() & tested.keys(), key=lambda pair: pair not in still_open)
            old = old_job(pairs, job, diff.before, scratch)
            tables = {pair: tested[pair].table for pair in (old.cells if old else pairs)}
            found.append(Duel(old, replace(job, tries_left=2 * job.k), tables, diff.compared, diff.alpha))
    return found
