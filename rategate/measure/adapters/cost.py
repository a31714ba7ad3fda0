"""What a call costs, and the budget that ends a run."""

from collections.abc import Iterable

from msgspec import Struct

from rategate.domain.adapters import Adapter
from rategate.errors import RategateError
from rategate.measure.adapters.caller import Setup
from rategate.measure.adapters.pace import Halt
from rategate.measure.adapters.reply import Reply
from rategate.wording import money, some


class Budget(Struct):
    """One for all the domains of a run."""

    limit: float
    spent: float = 0
    blind: str | None = None  # a detector whose server gave no usage

    def add(self, setup: Setup, reply: Reply) -> None:
        self.spent += cost_of(setup.adapter, reply.tokens_in, reply.tokens_out) or 0
        if reply.answered and (not reply.tokens_in or reply.tokens_out is None):
            self.blind = setup.name

    def check(self) -> None:
        if self.blind:
            raise Halt(f"{self.blind} reports no token usage, so --budget cannot be kept", "roll without --budget")
        if self.spent >= self.limit:
            what = f"the budget of {money(self.limit)} is spent ({money(self.spent)})"
            raise Halt(what, "run the same command to go on; it resumes, with a new budget")


def refuse_unpriced(setups: Iterable[Setup]) -> None:
    if unpriced := sorted({setup.name for setup in setups if not setup.adapter.price}):
        what = f"--budget cannot count the calls of {some(unpriced)}, which has no `price`"
        raise RategateError(what, 'add "price": {"input": N, "output": N} to its adapter, for a million tokens')


def cost_of(adapter: Adapter, tokens_in: int | None, tokens_out: int | None) -> float | None:
    if adapter.price is None or not tokens_in:
        return None
    return (tokens_in * adapter.price.input + (tokens_out or 0) * adapter.price.output) / 10**6
