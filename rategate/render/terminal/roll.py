"""What `roll` says before its calls, and after them."""

import shlex
from collections.abc import Iterator

from rategate.check import Check
from rategate.diff.margin import margin_words
from rategate.domain.model import Domain
from rategate.measure.adapters.cost import money
from rategate.measure.against import Settled
from rategate.measure.dead_ends import DeadEnd
from rategate.measure.dry_run import Foreseen
from rategate.measure.estimate import SETTLING_CALLS
from rategate.measure.plan import Plan
from rategate.measure.roll import Rolled
from rategate.recount.models import stand_ins
from rategate.recount.noise import noise_by_detector
from rategate.render.escape import clip
from rategate.render.shared.diff import unmatched_warning
from rategate.render.terminal.check import verdict_line
from rategate.render.terminal.counts import error_lines, tally_lines
from rategate.render.terminal.layout import MOST, capped, failures
from rategate.render.terminal.rebuild import rebuilt_lines
from rategate.render.terminal.spending import estimate_lines, spent_line, unjudged_lines
from rategate.terms import MIN_K
from rategate.wording import plural, some


def plan_lines(plan: Plan, verb: str = "making", remark: str = "") -> Iterator[str]:
    yield f"== {plan.domain.name} =="
    yield from capped([f"warning: {warning}" for warning in plan.warnings])
    ks = ", ".join(map(str, sorted({job.k for job in plan.jobs}))) or MIN_K
    yield f"{verb} {plural(plan.calls, 'call')} for {plural(len(plan.pairs), 'pair')} at k={ks}{remark}"


def dry_run_lines(foreseen: Foreseen) -> Iterator[str]:
    plan, still_open, most = foreseen.plan, foreseen.still_open, foreseen.most
    yield from plan_lines(plan, "would make", f" (at most {plan.most_calls}, if some fail)")
    if still_open is not None:
        names = some([f"{pair.cell_id} ({pair.axis})" for pair in still_open]) or "none so far"
        yield f"would then settle each open pair, in about {SETTLING_CALLS} calls and at most 80: {names}"
    if foreseen.margin_calls and most:
        cost = f", at a cost of {money(foreseen.estimate.cost)} to {money(most.cost)}" if most.priced else ""
        yield "with the margin, at least {} and at most {} calls in all".format(*foreseen.margin_calls) + cost
    if foreseen.estimate.tokens_in:
        yield from estimate_lines(foreseen.estimate)


def rolled_lines(rolled: Rolled) -> Iterator[str]:
    spent = rolled.spent
    yield from tally_lines(rolled.tallies)
    with_findings = {pair: tally for pair, tally in rolled.tallies.items() if tally.has_findings or tally.has_prose}
    noise = noise_by_detector(rolled.plan.domain, with_findings)
    yield from capped(
        [f"noise of {name}: {mean:.2f} findings a roll that raise no cell" for name, mean in noise.items()]
    )
    yield spent_line(spent)
    yield from error_lines(spent.errors)
    for detector, end in spent.dead_ends.items():
        yield from _dead_end_lines(detector, end)
    for warning in stand_ins(rolled.plan.domain, rolled.tallies):
        yield f"warning: {warning}"
    if rolled.more_unmatched:
        yield unmatched_warning(
            rolled.more_unmatched, rolled.plan.domain.command("show", rolled.more_unmatched[0].cell_id)
        )
    if repeating := spent.repeating():
        why = "a cache, or sampling that is off, makes k rolls worth one"
        yield f"warning: every long answer of {some(repeating)} repeats exactly: {why}"
    if rolled.rebuilt:
        yield from rebuilt_lines(rolled.rebuilt)
    else:
        yield f"wrote evidence only; once every shard's is here, run {rolled.plan.domain.command('rebuild')}"
    if rolled.settled:
        yield from _settled_lines(rolled.settled, rolled.plan.domain)
    if spent.halt:
        return
    yield from unjudged_lines(spent, rolled.unjudged, rolled.plan.domain)
    if rolled.short:
        yield f"warning: {plural(rolled.short, 'pair')} ended below their k; roll again to top up"
    if rolled.failed:
        yield f"FAIL: {plural(rolled.failed, 'pair')} ended below {MIN_K} usable rolls. Fix: {_ways_out(rolled)}"


def _settled_lines(settled: Settled, domain: Domain) -> Iterator[str]:
    for one in settled.margins:
        if one.margin:
            yield f"on {one.axis}, {one.detector}: {margin_words(one.margin)}"
    if settled.open_margins:
        waive = domain.command("waive", "--detector", settled.open_margins[0].detector, "--margin", "--reason", "WHY")
        yield f"FAIL: a margin is still open. Fix: roll every cell again, or if a side cannot be rolled, {waive}"
    if not settled.settles:
        yield 'nothing to settle: no detector here has "settle": true in its detector.json'
    elif not settled.changes:
        yield f"nothing to settle: none of these pairs is open against {settled.ref}"
    lines = []
    for change in settled.changes:
        pair, counts = change.pair, change.told
        lines.append(f"{change.state}: {pair.cell_id} ({pair.detector}, {pair.axis}) {counts}, {change.evidence_text}")
    yield from capped(lines)
    if still_open := settled.still_open:
        waive = domain.waive_command([still_open[0].pair], "--regression")
        fix = f"roll again, or if a side cannot be rolled, {waive}"
        yield f"FAIL: {plural(len(still_open), 'pair')} still open. Fix: {fix}"


def _ways_out(rolled: Rolled) -> str:
    domain = rolled.plan.domain
    failed = [pair for pair, tally in rolled.tallies.items() if not tally.is_enough]
    detector = failed[0].detector
    cells = list(dict.fromkeys(pair.cell_id for pair in failed if pair.detector == detector))[:MOST]
    where = cells[0], "--detector", detector
    skip = domain.command("skip", *cells, "--detector", detector, "--reason", "WHY")
    return f"see the errors with {domain.command('show', *where)}; mend them and roll again, or {skip}"


def foreseen_lines(checks: list[Check], base: str) -> Iterator[str]:
    yield ""
    yield f"`{shlex.join(['rategate', 'check', '--base', base])}` will say:"
    for check in checks:
        if check.diff:
            yield f"diff {check.diff.title}: {check.diff.headline}"
        yield from failures(check.causes)
    yield verdict_line(checks)


def _dead_end_lines(detector: str, end: DeadEnd) -> Iterator[str]:
    yield f"stopped {detector}: its first answers were all unusable for one reason: {clip(end.why, 300)}"
    for line in clip(end.answer.strip(), 600).splitlines()[:10]:
        yield f"    | {line}"
    yield f"Fix: {end.fix}"
