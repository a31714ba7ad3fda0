"""Where each routed pair stands, by the gate's own lists."""

from typing import Literal

from rategate.gate.verdicts import GateResult
from rategate.terms import Pair, Status

State = Literal["failed", "below floor", "pending", "measured"]


def states_of(result: GateResult) -> dict[Pair, State]:
    """Each routed pair under the gate's own lists, for a picture or a count."""
    states: dict[Pair, State] = dict.fromkeys(result.expected, "pending")
    states.update(dict.fromkeys(result.failed, "failed"))
    for pair in states.keys() & result.rates.keys():
        states[pair] = "measured" if result.rates[pair].verdict.status is Status.OK else "below floor"
    return states
