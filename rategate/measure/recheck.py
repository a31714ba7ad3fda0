"""`recheck`: does each detector still do what its records say? A provider may change a model under its name.

No hash shows such a change, so only fresh rolls can. They are stored apart, where no record counts them, with one
small file that tells the verification record what the recheck concluded.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rategate.compare.before import validated
from rategate.compare.broad import compare, regressions, suspects, unmatched, unseen
from rategate.compare.results import Change, Diff, Recheck, Result, hashes_of
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Roll
from rategate.gate.model import Domain
from rategate.gate.outcome import outcome_in
from rategate.gate.parsing import dump
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Counts, Tally
from rategate.gate.terms import Pair, plural, some
from rategate.history.writing import store_file
from rategate.measure.calls import Effort, Spent
from rategate.measure.journal import new_stem, now
from rategate.measure.plan import Plan
from rategate.measure.run import Run

RECHECK_ALPHA = 0.01


class Rechecked(Struct, frozen=True):
    head: Snapshot
    diff: Diff
    landed: dict[Pair, list[Roll]]  # the fresh rolls
    spent: Spent


def to_recheck(plans: list[Plan]) -> list[tuple[Plan, Snapshot]]:
    """For each domain that has a valid rolled record: a plan of k rolls for each artifact with one."""
    found = []
    for plan in plans:
        head = plan.session.snapshot()
        valid = {pair for pair, rate in head.rates().items() if rate.record.provenance == "rolled"}
        jobs = [job.for_comparing(dict.fromkeys(valid & job.cells.keys(), job.k)) for job in plan.jobs]
        if jobs := [job for job in jobs if job.missing]:
            plan.stage(jobs)
            found.append((replace(plan, jobs=jobs), head))
    if not found:
        raise RategateError("no pair has a valid rolled record to recheck", "run `rategate roll`")
    return found


def recheck(plan: Plan, head: Snapshot, effort: Effort, alpha: float = RECHECK_ALPHA) -> Rechecked:
    domain, run = plan.domain, Run(plan.session, effort, apart=True)
    run.fill(plan.jobs)
    recorded = validated(head)
    rolled = {pair for pair, tally in recorded.items() if tally.provenance == "rolled"}
    wanted = {pair: job.k for pair, job in plan.pairs.items() if pair in rolled}
    fresh = {pair: _tally(run.landed[pair], domain) for pair in wanted}
    diff = _compared(domain, recorded, fresh, wanted, alpha)
    if others := len({*head.recall.expected, *head.precision.expected} - wanted.keys()):
        diff.notes.append(f"not rechecked: {plural(others, 'pair')} of other detectors, or with no valid rolled record")
    short = [pair for pair, k in wanted.items() if fresh[pair].answered < k]
    diff.results = list(_results(diff, domain, _new_models(head.counts, fresh), short, run.spent))
    _store_summary(domain, diff, wanted)
    return Rechecked(head, diff, run.landed, run.spent)


def _tally(rolls: list[Roll], domain: Domain) -> Tally:
    tally = Tally("rolled")
    for roll in rolls:
        tally.add(roll, outcome_in(roll, domain))
    return tally


def _compared(
    domain: Domain, recorded: Mapping[Pair, Tally], fresh: dict[Pair, Tally], wanted: dict[Pair, int], alpha: float
) -> Diff:
    changes = []
    for pair, tally in fresh.items():
        if tally.answered:
            scene = domain.cells[pair.cell_id].scene
            before = recorded[pair].only_first(wanted[pair])
            changes.append(Change(pair, before, tally, scene=scene.id if scene else None))
    first_k = {pair.detector: k for pair, k in wanted.items()}
    comparisons = compare(changes, alpha, first_k, sharing=first_k, share=1)
    return Diff("of fresh rolls against the records", alpha, changes, comparisons)


def _new_models(counts: Counts, fresh: dict[Pair, Tally]) -> list[str]:
    """Where the current rolls name no model, nothing can be told. An agent may name several in one roll."""
    known: dict[str, set[str]] = defaultdict(set)
    served: dict[str, set[str]] = defaultdict(set)
    for names, tallies in ((known, counts.rolled), (served, fresh)):
        for pair, tally in tallies.items():
            names[pair.detector].update(name for models in tally.models for name in models.split(", "))
    return sorted({name for detector in served if known[detector] for name in served[detector] - known[detector]})


def _results(diff: Diff, domain: Domain, models: list[str], short: list[Pair], spent: Spent) -> Iterator[Result]:
    fix = f"if the model has changed, raise the adapter's `version` and run {domain.command('roll')}"
    for result in regressions(diff):
        yield replace(result, fix=fix)
    if models:
        text = f"the server names a model that no current roll had: {some(models)}"
        yield Result("model", "failed", (), text, fix, "another model answers", data={"new_models": models})
    if short:
        stop = spent.halt or spent.judge_failure
        why = stop.what if stop else next(iter(spent.errors or spent.judge_errors), "a roll is unjudged")
        text = f"{plural(len(short), 'pair')} got too few answers to be rechecked: {why}"
        fix = f"mend that, and run {domain.command('recheck')} again"
        yield Result("coverage", "failed", short, text, fix, "the comparison is incomplete")
    for one in diff.comparisons:
        yield from unseen(one)
    yield from suspects(diff)
    yield from unmatched(diff)


def _store_summary(domain: Domain, diff: Diff, pairs: Collection[Pair]) -> None:
    prompts = {name: hashes_of(domain.detectors[name]) for name in sorted({pair.detector for pair in pairs})}
    summary = Recheck(now(), diff.passed, diff.headline, len(pairs), prompts)
    store_file(domain.tree, f"{domain.folder}/rechecks/{new_stem()}.json", dump(msgspec.to_builtins(summary)))
