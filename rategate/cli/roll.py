"""`rategate roll`: make the missing rolls, then rebuild.

Calls cost money and time, so it says how many it will make before the first. With a base, it ends with what
`check` will say, which spares a round through CI.
"""

import re
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator

from rategate.cli import console, options
from rategate.cli.check import verdict_line
from rategate.cli.rebuild import error_lines, rebuilt_lines, still_red_lines, tally_lines
from rategate.cli.spending import effort_of, estimate_lines, left_out, spent_line, unjudged_lines
from rategate.compare.broad import unmatched_warning
from rategate.compare.check import Check, run_gates
from rategate.compare.effort import money
from rategate.compare.worth import Artifacts, by_detector, mean_noise, weigh
from rategate.gate import limits
from rategate.gate.model import Domain
from rategate.gate.terms import MIN_K, plural, some
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy
from rategate.measure.against import Settled
from rategate.measure.calls import EarlyStop
from rategate.measure.estimate import SETTLING_CALLS
from rategate.measure.plan import Plan, Selection, planned
from rategate.measure.roll import Rolled, foresee, roll
from rategate.report.document import MOST, capped, clip, failures
from rategate.report.notes import stand_ins


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--detector", metavar="ID", help="roll this detector alone")
    add("--cell", dest="cells", metavar="ID", action="append", help="roll this cell or scene alone; may be repeated")
    add("--k", type=options.within(MIN_K, limits.K), help="usable rolls for each pair (default: the detector's, or 3)")
    add("--base", metavar="REF", help="then roll the pairs that look worse than at REF, on both prompts, until settled")
    options.alpha(parser)
    options.effort(parser)
    add("--shard", metavar="I/N", type=_shard, help="roll part I (from 1) of N; write evidence only")
    add("--dry-run", action="store_true", help="only say how many calls it would make, and roughly at what cost")


def run(tree: Tree, args: Namespace) -> int:
    names, base = tree.pick(args.domain), args.base
    selection = Selection(args.k, args.detector, args.cells, args.shard, base, args.alpha)
    if args.dry_run:
        with planned(tree, names, selection, dry_run=True) as plans:
            for plan in plans:
                console.say(dry_run_lines(plan))
        return 0
    passed = True
    for step in roll(tree, names, selection, effort_of(args)):
        if isinstance(step, Plan):
            console.say(plan_lines(step))
        else:
            console.say(rolled_lines(step))
            passed &= step.passed
    if base is not None:
        console.say(foreseen_lines([run_gates(tree, name, Policy(), base, args.alpha) for name in names], base))
    return int(not passed)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ArgumentTypeError("must be I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def plan_lines(plan: Plan, verb: str = "making", remark: str = "") -> Iterator[str]:
    yield f"== {plan.domain.name} =="
    yield from capped([f"warning: {warning}" for warning in plan.warnings])
    ks = ", ".join(map(str, sorted({job.k for job in plan.jobs}))) or MIN_K
    yield f"{verb} {plural(plan.calls, 'call')} for {plural(len(plan.pairs), 'pair')} at k={ks}{remark}"


def dry_run_lines(plan: Plan) -> Iterator[str]:
    foreseen = foresee(plan)
    still_open, most = foreseen.still_open, foreseen.most
    yield from plan_lines(plan, "would make", f" (at most {plan.most_calls}, if some fail)")
    if still_open is not None:
        names = some([f"{pair.cell_id} ({pair.axis})" for pair in still_open]) or "none so far"
        yield f"would then settle each open pair, in about {SETTLING_CALLS} calls and at most 80: {names}"
    if foreseen.margin_calls and most:
        line = "with the margin, at least {} and at most {} calls in all".format(*foreseen.margin_calls)
        if most.priced:
            line += f", at a cost of {money(foreseen.estimate.cost)} to {money(most.cost)}{left_out(most)}"
        yield line
    yield from estimate_lines(foreseen.estimate)


def rolled_lines(rolled: Rolled) -> Iterator[str]:
    spent, domain, tallies = rolled.spent, rolled.plan.domain, rolled.tallies
    selection = rolled.plan.selection
    yield from tally_lines(tallies)
    yield from capped([_noise_line(name, reviews, domain) for name, reviews in by_detector(domain, tallies).items()])
    yield spent_line(spent)
    yield from error_lines(spent.errors)
    for detector, end in spent.early_stops.items():
        yield from _early_stop_lines(detector, end)
    for warning in stand_ins(domain, tallies):
        yield f"warning: {warning}"
    if rolled.more_unmatched:
        yield unmatched_warning(rolled.more_unmatched, domain.command("show", rolled.more_unmatched[0].cell_id))
    if repeating := spent.repeating():
        why = "a cache, or sampling that is off, makes k rolls worth one"
        yield f"warning: every long answer of {some(repeating)} repeats exactly: {why}"
    if not selection.shard:
        yield from rebuilt_lines(rolled.plan.session)
    else:
        yield f"wrote evidence only; once every shard's is here, run {domain.command('rebuild')}"
    if rolled.settled:
        yield from _settled_lines(rolled.settled, domain)
    if spent.halt:
        return
    yield from unjudged_lines(spent, rolled.unjudged, domain)
    if rolled.short:
        yield f"warning: {plural(rolled.short, 'pair')} ended below their k; roll again to top up"
    if rolled.failed:
        yield f"FAIL: {plural(rolled.failed, 'pair')} ended below {MIN_K} usable rolls. Fix: {_ways_out(rolled)}"
    if rolled.passed and not selection.shard and selection.base is None:
        yield from still_red_lines(rolled.plan.session)


def _noise_line(detector: str, reviews: Artifacts, domain: Domain) -> str:
    weighed = weigh(reviews, domain)
    kind = f"that are minor or false, beside {weighed.real:.2f} real ones" if weighed else "that raise no cell"
    return f"noise of {detector}: {mean_noise(reviews, bool(weighed)):.2f} findings a roll {kind}"


def _settled_lines(settled: Settled, domain: Domain) -> Iterator[str]:
    yield from (result.text for result in settled.releases)
    yield from (one.line for one in settled.margins)
    if settled.is_red and settled.is_open:
        yield "stopped, as the change is red whatever more rolls show. Mend or waive that failure, and roll again"
        return
    if settled.open_margins:
        detector = settled.open_margins[0].pairs[0].detector
        waive = domain.command("waive", "--detector", detector, "--margin", "--reason", "WHY")
        yield f"FAIL: a margin is still open. Fix: roll every cell again, or if a side cannot be rolled, {waive}"
    if not settled.settles:
        yield 'nothing to settle: no detector here has "settle": true in its detector.json'
    elif not settled.changes:
        yield f"nothing to settle: none of these pairs is open against {domain.base}"
    lines = []
    for change in settled.changes:
        pair, counts = change.pair, change.in_words
        line = f"{pair.cell_id} ({pair.detector}, {pair.axis}) {counts}"
        if change.state == "clear":
            lines.append(f"{'fell, but too little to fail alone' if change.drop > 0 else 'did not fall'}: {line}")
        else:
            lines.append(f"{'regressed' if change.state == 'regressed' else 'undecided'}: {line}, {change.e_text}")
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


def _early_stop_lines(detector: str, end: EarlyStop) -> Iterator[str]:
    yield f"stopped {detector}: its first answers were all unusable for one reason: {clip(end.why, 300)}"
    for line in clip(end.answer.strip(), 600).splitlines()[:10]:
        yield f"    | {line}"
    yield f"Fix: {end.fix}"
