"""The second half of `roll --base`: more rolls of both sides, until neither a margin nor a pair is open."""

from msgspec import Struct

from rategate.diff.against_base import against_base
from rategate.diff.changes import Change, Comparison, Diff
from rategate.domain.model import Domain
from rategate.gate.snapshot import judge_domain
from rategate.gate.tally import Counts
from rategate.gate.verdicts import Policy
from rategate.measure.base.looks import look_jobs, next_looks
from rategate.measure.base.settle import duels
from rategate.measure.plan import Plan
from rategate.measure.run import Run
from rategate.measure.staging import Staging
from rategate.rebuild.records import sound_counts, write_records
from rategate.recount.tallies import Dated
from rategate.repository.scratch import scratch
from rategate.terms import DEFAULT_ALPHA, Pair
from rategate.wording import plural, some


class Against(Struct, frozen=True):
    """The base to settle against."""

    ref: str
    alpha: float = DEFAULT_ALPHA


class Settled(Struct, frozen=True):
    ref: str
    settles: bool  # whether any of the chosen detectors does
    changes: list[Change]  # the pairs that were open, as they stand now
    margins: list[Comparison]  # those of the chosen detectors that have one

    @property
    def still_open(self) -> list[Change]:
        return [change for change in self.changes if change.state == "open"]

    @property
    def open_margins(self) -> list[Comparison]:
        return [one for one in self.margins if one.margin_open]


def roll_on(todo: Plan, run: Run, staging: Staging, counts: Counts[Dated], against: Against) -> Settled:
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
        if not run.spent.halt and (found := duels(diff, todo, folder)):
            run.calls.effort.notify(f"settling {some([f'{one.pair.cell_id} ({one.pair.axis})' for one in diff.open])}")
            staging.prepare(job for duel in found for job in duel.jobs)
            run.settle(found)
            diff = diff_now(domain, _recorded(domain), against)
    detectors = {pair.detector for pair in chosen}
    was_open &= chosen.keys()
    changes = [change for one in diff.comparisons for change in one.cells if change.pair in was_open]
    settles = any(domain.detectors[name].manifest.settle for name in detectors)
    settles |= diff.before is not None and not detectors.isdisjoint(diff.before.settling)
    margins = [one for one in diff.comparisons if one.margin and one.detector in detectors]
    return Settled(against.ref, settles, changes, margins)


def _recorded(domain: Domain) -> Counts[Dated]:
    """Count the evidence afresh, and write its records."""
    counts = sound_counts(domain)
    write_records(domain, counts)
    return counts


def diff_now(domain: Domain, counts: Counts[Dated], against: Against) -> Diff:
    diff = against_base(judge_domain(domain, counts, Policy()), against.ref, against.alpha)
    if diff.problems:
        raise diff.problems[0]
    return diff
