"""What `roll` says before its calls, and after them."""

from collections.abc import Iterator

from rategate.measure.cost import BYTES_A_TOKEN, Estimate
from rategate.measure.plan import Plan
from rategate.measure.roll import Rolled
from rategate.render.summary import error_lines, rebuilt_lines, tally_lines
from rategate.render.tables import unmatched_warning
from rategate.terms import MIN_K
from rategate.wording import money, plural, some


def plan_lines(plan: Plan, estimate: Estimate | None = None) -> Iterator[str]:
    """With an estimate, it is a dry run."""
    yield f"== {plan.domain.name} =="
    for warning in plan.warnings:
        yield f"warning: {warning}"
    size = f"{plural(plan.calls, 'call')} for {plural(len(plan.jobs), 'pair')} at k={plan.k}"
    if estimate is None:
        yield f"making {size}"
        return
    yield f"would make {size} (at most {plan.most_calls}, if some fail)"
    if plan.calls:
        yield from _estimate_lines(estimate)


def _estimate_lines(estimate: Estimate) -> Iterator[str]:
    cost = f", at a cost of about {money(estimate.cost)}" if estimate.priced else ""
    yield f"about {estimate.tokens_in:,} tokens in and {estimate.tokens_out:,} out{cost}"
    yield f"this is rough, and may be off by a factor of two: input is taken as {BYTES_A_TOKEN} bytes a token"
    if estimate.guessed:
        yield f"the answers of {some(estimate.guessed)} are a guess, as none is stored; reasoning costs far more"
    if estimate.unpriced:
        yield f"no cost for {some(estimate.unpriced)}: its adapter has no `price`"


def rolled_lines(rolled: Rolled) -> Iterator[str]:
    spent = rolled.spent
    yield from tally_lines(rolled.tallies)
    tokens = f"{spent.tokens_in} tokens in, {spent.tokens_out} out"
    if spent.cost is not None:
        tokens += f", at a cost of {money(spent.cost)}"
    yield f"this run: {plural(spent.calls, 'call')}, {plural(spent.errors.total(), 'error')}, {tokens}"
    yield from error_lines(spent.errors)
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
    if spent.halt:
        return
    if rolled.short:
        yield f"warning: {plural(rolled.short, 'pair')} ended below k={rolled.plan.k}; roll again to top up"
    if rolled.failed:
        yield f"FAIL: {plural(rolled.failed, 'pair')} ended below {MIN_K} usable rolls. Fix: {_ways_out(rolled)}"


def _ways_out(rolled: Rolled) -> str:
    domain = rolled.plan.domain
    pair = next(pair for pair, tally in rolled.tallies.items() if not tally.makes_record)
    where = pair.cell_id, "--detector", pair.detector
    skip = domain.command("skip", *where, "--reason", "WHY")
    return f"see the errors with {domain.command('show', *where)}; mend them and roll again, or {skip}"
