"""`recheck`: does each detector still do what its records say? A provider may change a model under its name."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rategate.diff.changes import Change, Diff
from rategate.diff.compare import compare, describe, moved
from rategate.diff.sides import validated
from rategate.domain.lines import RollLine
from rategate.domain.model import Domain
from rategate.errors import RategateError
from rategate.explain.account import Account, account, told
from rategate.gate.snapshot import Snapshot, judge_domain
from rategate.gate.tally import Counts
from rategate.gate.verdicts import Policy
from rategate.measure.calls import Effort
from rategate.measure.estimate import Estimate, estimate
from rategate.measure.journal import new_stem, now
from rategate.measure.plan import Job, Selection
from rategate.measure.roll import plans
from rategate.measure.run import Run
from rategate.measure.spending import Spent
from rategate.measure.staging import Staging
from rategate.rebuild.records import sound_counts
from rategate.recount.bound import judge_roll
from rategate.recount.reasons import Reasons
from rategate.recount.rechecks import Recheck, hashes_of
from rategate.recount.tallies import Dated, Marked, counted_as
from rategate.repository import lock
from rategate.repository.scratch import scratch, sweep
from rategate.storage.parsing import dump
from rategate.storage.tree import Tree
from rategate.terms import Pair
from rategate.wording import plural, some
from rategate.writing import store_file

RECHECK_ALPHA = 0.01
EXPLAINED = 5  # cells


class Rechecked(Struct, frozen=True):
    domain: Domain
    diff: Diff
    account: Account  # of the cells that fell most
    spent: Spent


def recheck_plans(tree: Tree, names: list[str], detector: str | None) -> list[tuple[Snapshot, list[Job]]]:
    """For each domain that has a valid rolled record: a job of k rolls for each artifact with one."""
    found = []
    for todo in plans(tree, names, Selection(detector=detector)):
        head = judge_domain(todo.domain, sound_counts(todo.domain), Policy())
        valid = {pair for pair, rate in head.rates().items() if rate.record.provenance == "rolled"}
        jobs = [job.for_comparing(dict.fromkeys(valid & job.cells.keys(), job.k)) for job in todo.jobs]
        if jobs := [job for job in jobs if job.missing]:
            found.append((head, jobs))
    if not found:
        raise RategateError("no pair has a valid rolled record to recheck", "run `rategate roll`")
    return found


def foresee_recheck(head: Snapshot, jobs: list[Job]) -> Estimate:
    with scratch() as folder:
        Staging(head.domain.tree, folder).prepare(jobs)
        return estimate(head.domain, jobs)


def recheck(head: Snapshot, jobs: list[Job], effort: Effort, alpha: float = RECHECK_ALPHA) -> Rechecked:
    domain, run = head.domain, Run(head.domain, effort, apart=True)
    sweep()
    with lock.writer(domain.tree.root / domain.folder, effort.notify), scratch() as folder:
        Staging(domain.tree, folder).prepare(jobs)
        run.fill(jobs)
    recorded = validated(head)
    rolled = {pair for pair, tally in recorded.items() if tally.provenance == "rolled"}
    wanted = {pair: job.k for job in jobs for pair in job.cells if pair in rolled}
    fresh = {pair: _tally(run.landed[pair], domain) for pair in wanted}
    diff = _compared(domain, recorded, fresh, wanted, alpha)
    if others := len({*head.recall.expected, *head.precision.expected} - wanted.keys()):
        diff.notes.append(f"not rechecked: {plural(others, 'pair')} of other detectors, or with no valid rolled record")
    diff.new_models = _new_models(counted_as(Dated, head), fresh)
    short = [pair for pair, k in wanted.items() if fresh[pair].answered < k]
    diff.causes = list(_causes(diff, domain, short, run.spent))
    _keep_verdict(domain, diff, wanted)
    return Rechecked(domain, diff, _answers(head, diff, run.landed), run.spent)


def _tally(rolls: list[RollLine], domain: Domain) -> Dated:
    tally = Dated("rolled")
    for roll in rolls:
        tally.add(roll, judge_roll(roll, domain))
    return tally


def _compared(
    domain: Domain, recorded: Mapping[Pair, Marked], fresh: dict[Pair, Dated], wanted: dict[Pair, int], alpha: float
) -> Diff:
    changes = []
    for pair, tally in fresh.items():
        if tally.answered:
            scene = domain.cells[pair.cell_id].scene
            changes.append(
                Change(pair, recorded[pair].only_first(wanted[pair]), tally, scene=scene.id if scene else None)
            )
    first_k = {pair.detector: k for pair, k in wanted.items()}
    comparisons = compare(changes, alpha, first_k, sharing=first_k, share=1)
    return Diff("of fresh rolls against the records", alpha, comparisons, moved(comparisons))


def _new_models(counts: Counts[Dated], fresh: dict[Pair, Dated]) -> list[str]:
    """Where the current rolls name no model, nothing can be told. An agent may name several in one roll."""
    known: dict[str, set[str]] = defaultdict(set)
    served: dict[str, set[str]] = defaultdict(set)
    for names, tallies in ((known, counts.rolled), (served, fresh)):
        for pair, tally in tallies.items():
            names[pair.detector].update(name for models in tally.models for name in models.split(", "))
    return sorted({name for detector in served if known[detector] for name in served[detector] - known[detector]})


def _causes(diff: Diff, domain: Domain, short: list[Pair], spent: Spent) -> Iterator[RategateError]:
    fix = f"if the model has changed, raise the adapter's `version` and run {domain.command('roll')}"
    for comparison in diff.comparisons:
        if comparison.regressed:
            yield RategateError(describe(comparison), fix)
    if diff.new_models:
        yield RategateError(f"the server names a model that no current roll had: {some(diff.new_models)}", fix)
    if short:
        stop = spent.halt or spent.judge_failure
        why = stop.what if stop else next(iter(spent.errors or spent.judge_errors), "a roll is unjudged")
        what = f"{plural(len(short), 'pair')} got too few answers to be rechecked: {why}"
        diff.problems.append(RategateError(what, f"mend that, and run {domain.command('recheck')} again"))
        yield diff.problems[-1]


def _keep_verdict(domain: Domain, diff: Diff, pairs: Collection[Pair]) -> None:
    prompts = {name: hashes_of(domain.detectors[name]) for name in sorted({pair.detector for pair in pairs})}
    summary = Recheck(now(), diff.passed, diff.headline, len(pairs), prompts)
    store_file(domain.tree, f"{domain.folder}/rechecks/{new_stem()}.json", dump(msgspec.to_builtins(summary)))


def _answers(head: Snapshot, diff: Diff, landed: dict[Pair, list[RollLine]]) -> Account:
    fell = {change.pair: change for change in diff.changes if change.drop > 0}
    stories, reasons = [], Reasons(head.domain)
    for story in account(head, None, list(fell)[:EXPLAINED]).stories:
        fresh = told(landed[story.pair], head.domain, story.pair, reasons, current=True)
        stories.append(replace(story, rolls=fresh, was=fell[story.pair].before, before=story.rolls))
    return Account(stories)
