"""What must stand beside a rate."""

from collections.abc import Iterator
from typing import Literal

from rategate.gate.tally import Tally
from rategate.gate.verdicts import GateResult, Verdict
from rategate.terms import Pair, Status
from rategate.wording import plural

State = Literal["failed", "below floor", "pending", "measured"]


def states_of(result: GateResult) -> dict[Pair, State]:
    """Each routed pair under the gate's own lists, for a picture or a count."""
    states: dict[Pair, State] = dict.fromkeys(result.expected, "pending")
    states.update(dict.fromkeys(result.failed, "failed"))
    for pair in states.keys() & result.rates.keys():
        states[pair] = "measured" if result.rates[pair].verdict.status is Status.OK else "below floor"
    return states


def flags(verdict: Verdict) -> Iterator[str]:
    """What must stand beside a rate, wherever it is shown."""
    if verdict.pinned:
        yield "pinned"
    if verdict.waived:
        yield "waived"
    yield from doubts(verdict)


def doubts(count: Verdict | Tally) -> Iterator[str]:
    if count.errors:
        yield plural(count.errors, "error")
    if count.overruled:
        yield f"{count.overruled} overruled"
    if count.unmatched:
        yield f"{count.unmatched} unmatched"
