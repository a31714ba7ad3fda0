"""`recheck`: does each detector still do what its records say? A provider may change a model under its name.

No hash shows such a change, so only fresh rolls can. They are stored apart, where no record counts them, with one
small file for each detector that tells the verification record what the recheck concluded. After a recheck that was
interrupted or got too few answers, the next one takes up its rolls, while they are still fresh.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rategate.compare.before import validated
from rategate.compare.broad import compare, regressions, suspects, unmatched, unseen
from rategate.compare.rechecks import NEW_MODEL, Recheck, hash_of, is_since, stored_rechecks
from rategate.compare.release import releases
from rategate.compare.results import Change, Diff, Result
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Evidence, Roll
from rategate.gate.model import Detector, Domain
from rategate.gate.outcome import outcome_in
from rategate.gate.parsing import dump
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Counts, Tally, current_for
from rategate.gate.terms import Pair, plural, some
from rategate.history.writing import delete, store_file
from rategate.measure.asking import Waiting
from rategate.measure.calls import Effort, Spent
from rategate.measure.journal import new_stem, now
from rategate.measure.plan import Plan
from rategate.measure.run import Run

RECHECK_ALPHA = 0.01
FRESH_FOR = 24 * 3600  # seconds


class Rechecked(Struct, frozen=True):
    head: Snapshot
    diff: Diff
    landed: dict[Pair, list[Roll]]  # the fresh rolls
    spent: Spent
    by_detector: dict[str, Recheck]
    finished: bool  # whether every pair got its answers


class Due(Struct, frozen=True):
    plan: Plan  # of the rolls that are still missing
    head: Snapshot
    begun: dict[Pair, list[Roll]]  # each pair to recheck, with the rolls that an interrupted recheck left


def to_recheck(plans: list[Plan]) -> list[Due]:
    """Plan k fresh rolls for each artifact that has a valid rolled record, in each domain."""
    found = []
    for plan in plans:
        head = plan.session.snapshot()
        valid = {pair for pair, rate in head.rates().items() if rate.record.provenance == "rolled"}
        wanted = {pair: job.k for pair, job in plan.pairs.items() if pair in valid}
        begun = _begun(plan.domain, wanted)
        tallies = {pair: _tally(rolls, plan.domain) for pair, rolls in begun.items()}
        lacking = {pair: wanted[pair] - tally.answered - tally.unjudged for pair, tally in tallies.items()}
        if jobs := [job.for_comparing(lacking) for job in plan.jobs if not valid.isdisjoint(job.cells)]:
            plan.stage(jobs)
            found.append(Due(replace(plan, jobs=jobs), head, begun))
    if not found:
        raise RategateError("no pair has a valid rolled record to recheck", "run `rategate roll`")
    return found


def _begun(domain: Domain, pairs: Collection[Pair]) -> dict[Pair, list[Roll]]:
    """Return the fresh rolls that an unfinished recheck left for each pair."""
    begun: dict[Pair, list[Roll]] = {pair: [] for pair in pairs}
    evidence, oldest = Evidence(domain), (time.time() - FRESH_FOR) * 10**6
    stored = stored_rechecks(domain).by_file
    for name in {pair.detector for pair in pairs}:
        finished = [file for file, summary in stored.items() if summary.finished and name in summary.prompts]
        files = [file for file in evidence.below(f"{domain.folder}/rechecks/{name}") if is_since(file, finished)]
        for roll in evidence.rolls(name, current_for(domain, name), files):
            if roll.pair(name) in begun and (roll.started or 0) > oldest:
                begun[roll.pair(name)].append(roll)
    return begun


def recheck(chosen: list[Due], effort: Effort, alpha: float = RECHECK_ALPHA) -> dict[str, Rechecked]:
    """Recheck each domain, and store what was concluded.

    Nothing is finished until all is. Otherwise the next run would spend its budget on the first detectors again.
    """
    done: dict[str, Rechecked] = {}
    try:
        for due in chosen:
            done[due.plan.domain.name] = _rechecked(due, effort, alpha)
    finally:
        finished = sum(one.finished for one in done.values()) == len(chosen)
        for one in done.values():
            _store_summaries(one.head.domain, one.by_detector, finished)
    return done


def _rechecked(due: Due, effort: Effort, alpha: float) -> Rechecked:
    plan, head, domain, jobs = due.plan, due.head, due.plan.domain, due.plan.pairs
    run, waiting = Run(plan.session, effort, apart=True), []
    for pair, rolls in due.begun.items():
        run.landed[pair] += rolls
        unjudged = [roll for roll in rolls if outcome_in(roll, domain).kind == "unjudged"]
        waiting += [Waiting(pair, roll, domain.cells[pair.cell_id].rule, jobs[pair].adapter) for roll in unjudged]
    run.judge(waiting)
    run.fill(plan.jobs)
    wanted = {pair: jobs[pair].k for pair in due.begun}
    fresh = {pair: _tally(run.landed[pair], domain) for pair in wanted}
    diff = _compared(domain, validated(head), fresh, wanted, alpha)
    if others := len({*head.recall.expected, *head.precision.expected} - wanted.keys()):
        diff.notes.append(f"not rechecked: {plural(others, 'pair')} of other detectors, or with no valid rolled record")
    diff.results = list(_results(diff, head, fresh, wanted, run.spent))
    by_detector = {}
    for name in sorted({pair.detector for pair in wanted}):
        own = Diff(diff.title, alpha, comparisons=[one for one in diff.comparisons if one.detector == name])
        tallies = {pair: tally for pair, tally in fresh.items() if pair.detector == name}
        own.results = list(_results(own, head, tallies, wanted, run.spent))
        by_detector[name] = _summary(domain.detectors[name], own, len(tallies))
    finished = all(tally.answered >= wanted[pair] for pair, tally in fresh.items())
    return Rechecked(head, diff, run.landed, run.spent, by_detector, finished)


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
    """Return the models that answered now, and that no current roll names.

    A detector whose rolls name no model is passed over. An agent may name several models in one roll.
    """
    known: dict[str, set[str]] = defaultdict(set)
    served: dict[str, set[str]] = defaultdict(set)
    for names, tallies in ((known, counts.rolled), (served, fresh)):
        for pair, tally in tallies.items():
            names[pair.detector].update(name for models in tally.models for name in models.split(", "))
    return sorted({name for detector in served if known[detector] for name in served[detector] - known[detector]})


def _results(
    diff: Diff, head: Snapshot, fresh: dict[Pair, Tally], wanted: dict[Pair, int], spent: Spent
) -> Iterator[Result]:
    domain = head.domain
    fix = f"{NEW_MODEL} {domain.command('roll')}"
    for result in regressions(diff):
        yield replace(result, fix=fix)
    if models := _new_models(head.counts, fresh):
        text = f"the server names a model that no current roll had: {some(models)}"
        yield Result("model", "failed", (), text, fix, "another model answers", data={"new_models": models})
    if short := [pair for pair, tally in fresh.items() if tally.answered < wanted[pair]]:
        stop = spent.halt or spent.judge_failure
        why = stop.what if stop else next(iter(spent.errors or spent.judge_errors), "a roll is unjudged")
        text = f"{plural(len(short), 'pair')} got too few answers to be rechecked: {why}"
        fix = f"mend that, and run {domain.command('recheck')} again, which makes the rest"
        yield Result("coverage", "failed", short, text, fix, "the comparison is incomplete")
    for one in diff.comparisons:
        yield from unseen(one)
    yield from suspects(diff)
    yield from unmatched(diff, domain)
    yield from releases(diff)


def _summary(detector: Detector, diff: Diff, pairs: int) -> Recheck:
    prompts = {detector.id: hash_of(detector.prompt_sha256, detector.settings_sha256)}
    blamed = [pair for result in diff.results if result.fails for pair in result.pairs]
    fell = [change.pair for change in diff.changes if change.drop > 0]
    cells = dict.fromkeys(pair.cell_id for pair in blamed or fell)
    return Recheck(now(), diff.passed, diff.headline, pairs, prompts, list(cells))


def _store_summaries(domain: Domain, by_detector: dict[str, Recheck], finished: bool) -> None:
    """Store a file for each detector, in place of the file of an unfinished recheck."""
    earlier = stored_rechecks(domain).by_file
    for summary in by_detector.values():
        data = dump(msgspec.to_builtins(replace(summary, finished=finished)))
        store_file(domain.tree, f"{domain.folder}/rechecks/{new_stem()}.json", data)
    for file, summary in earlier.items():
        if not summary.finished and summary.prompts.keys() <= by_detector.keys():
            delete(domain.tree, file)
