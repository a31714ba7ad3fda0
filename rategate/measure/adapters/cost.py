"""What a call costs, and the budget that ends a run."""

import math
from collections.abc import Iterable

from msgspec import Struct

from rategate.domain.adapters import Adapter, Command
from rategate.domain.lines import RollLine
from rategate.errors import RategateError
from rategate.measure.adapters.caller import Setup
from rategate.measure.adapters.pace import Halt
from rategate.measure.adapters.reply import Reply
from rategate.wording import some

BYTES_A_TOKEN = 4


class Budget(Struct):
    """One for all the domains of a run."""

    limit: float
    spent: float = 0
    dearest: float = 0  # of one call
    blind: str | None = None  # a detector that gave no usage

    def add(self, setup: Setup, reply: Reply, sent: int) -> None:
        """A call whose reply was lost is taken to cost as much as the dearest, and at least its `sent` bytes."""
        cost = cost_of(setup.adapter, reply)
        if reply.lost:
            cost = max(self.dearest, at_price(setup.adapter, sent // BYTES_A_TOKEN, 0))
        elif reply.answered and reply.cost is None and (cost is None or reply.tokens_out is None):
            self.blind = setup.name
        self.spent += cost or 0
        self.dearest = max(self.dearest, cost or 0)

    def check(self) -> None:
        if self.blind:
            what = f"{self.blind} reports no token usage or cost, so --budget cannot be kept"
            raise Halt(what, "say in `usage` where its envelope has them, give it a `price`, or roll without --budget")
        if self.spent >= self.limit:
            what = f"the budget of {money(self.limit)} is spent ({money(self.spent)})"
            raise Halt(what, "run the same command to go on; it resumes, with a new budget")


def refuse_unpriced(setups: Iterable[Setup]) -> None:
    """An agent's envelope may state its cost, which only its first call will show."""
    unpriced = set()
    for setup in setups:
        if not setup.adapter.price and not (isinstance(setup.adapter, Command) and setup.adapter.output_path):
            unpriced.add(setup.name)
    if unpriced:
        what = f"--budget cannot count the calls of {some(sorted(unpriced))}, which has no `price`"
        raise RategateError(what, 'add "price": {"input": N, "output": N} to its adapter, for a million tokens')


def cost_of(adapter: Adapter | None, call: Reply | RollLine) -> float | None:
    """A stated cost outranks the price. None if it is unknown."""
    if call.cost is None and adapter and adapter.price and call.tokens_in:
        return at_price(adapter, call.tokens_in, call.tokens_out or 0)
    return call.cost


def at_price(adapter: Adapter, tokens_in: int, tokens_out: int) -> float:
    price = adapter.price
    return (tokens_in * price.input + tokens_out * price.output) / 10**6 if price else 0


def money(amount: float) -> str:
    """In the currency of the manifest's `price`, and never a false 0."""
    return f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.{2 - math.floor(math.log10(amount))}f}"
