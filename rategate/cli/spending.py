"""Say what calls will cost or did cost, and what the judge left undone. Every command that calls a model uses this.

A figure that leaves something out says so.
"""

from argparse import Namespace
from collections.abc import Iterator

from rategate.compare.effort import money
from rategate.gate.model import Domain
from rategate.gate.outcome import Doubt
from rategate.gate.status import how_to_judge
from rategate.gate.terms import plural, some
from rategate.measure.adapters.cost import BYTES_A_TOKEN, Budget
from rategate.measure.calls import Effort, Spent
from rategate.measure.estimate import Estimate
from rategate.report.document import FEW, capped


def effort_of(args: Namespace) -> Effort:
    """Return the limits that --jobs and --budget set."""
    return Effort(args.jobs, Budget(args.budget) if args.budget else None)


def spent_line(spent: Spent) -> str:
    line = f"this run: {plural(spent.calls, 'call')}, {plural(spent.errors.total(), 'error')}"
    if spent.judge_calls:
        to_judge = f"{plural(spent.judge_calls, 'call')} to the judge"
        line = f"{line}, {to_judge}" if spent.calls else f"this run: {to_judge}"
    line += f", {spent.tokens_in} tokens in, {spent.tokens_out} out"
    if spent.cost is not None:
        line += f", at a cost of {money(spent.cost)}"
        if spent.uncosted:
            calls = plural(spent.uncosted.total(), "call")
            line += f", which leaves out {calls} of unknown cost ({some(sorted(spent.uncosted))})"
    if spent.lost:
        line += f"; {plural(spent.lost, 'call')} of unknown cost, as no reply came"
    if spent.denied:
        line += f"; {plural(spent.denied, 'tool call')} denied"
    return line


def fault_lines(spent: Spent) -> Iterator[str]:
    errors = spent.judge_errors.most_common()
    unusable = [f"the judge's answer was unusable, for {plural(n, 'question')}: {why}" for why, n in errors]
    yield from capped(unusable, FEW)
    if spent.judge_failure:
        yield f"the judge was asked no more: {spent.judge_failure}"
    yield from dict.fromkeys(spent.unweighed)


def unjudged_lines(spent: Spent, left: dict[Doubt, list[str]], domain: Domain) -> Iterator[str]:
    yield from fault_lines(spent)
    for doubt, cells in left.items():
        yield f"FAIL: no record for {some(cells)}: {doubt}. Fix: {how_to_judge(domain, doubt)}"


def left_out(estimate: Estimate) -> str:
    """Return the clause that names the detectors whose cost the estimate leaves out."""
    names = [*estimate.unknown, *estimate.unpriced]
    return f", which leaves out {some(names)}" if names else ""


def estimate_lines(estimate: Estimate) -> Iterator[str]:
    for name, command in estimate.unknown.items():
        yield f"the cost of {name} is unknown, as an agent reads what it likes; learn it from one cell with {command}"
    if not estimate.tokens_in:
        return
    if estimate.judge_calls:
        yield f"would make up to about {plural(estimate.judge_calls, 'call')} to the judge"
    total = f"about {estimate.tokens_in:,} tokens in and {estimate.tokens_out:,} out"
    if estimate.priced:
        total += f", at a cost of about {money(estimate.cost)}{left_out(estimate)}"
    elif estimate.unknown:
        total += f", which leaves out {some(list(estimate.unknown))}"
    yield total
    yield f"this is rough, and may be off by a factor of two: input is taken as {BYTES_A_TOKEN} bytes a token"
    if estimate.guessed:
        yield f"the answers of {some(estimate.guessed)} are a guess, as none is stored; reasoning costs far more"
    if estimate.unpriced:
        yield f"no cost for {some(estimate.unpriced)}: its adapter has no `price`, and no stored call states a cost"
