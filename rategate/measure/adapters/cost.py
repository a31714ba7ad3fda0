"""What a call costs, and the budget that ends a run.

A cost comes from the tokens that a server counts and the manifest's `price`, or from the envelope that an agent
prints around its answer. A cost that is unknown is never taken for 0: under --budget it stops the run, with a message
that says how to make it known.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rategate.compare.effort import at_price, cost_of, is_free, money
from rategate.gate.errors import RategateError
from rategate.gate.manifests import Adapter, ClaudeCode, Command, Usage
from rategate.gate.terms import some
from rategate.measure.adapters.call import Reply, Setup
from rategate.measure.adapters.causes import cause_of
from rategate.measure.adapters.pace import Halt
from rategate.measure.answers.envelope import as_text, at_path
from rategate.measure.answers.extraction import json_and_prose

BYTES_A_TOKEN = 4
ADD_PRICE = 'add "price": {"input": N, "output": N} to its adapter, for a million tokens'
OR_FREE = 'if it is free, give it "price": {"input": 0, "output": 0}; or go without --budget'
ADD_ENVELOPE = f"have it print an envelope that states its cost, and set `output_path`; {OR_FREE}"


class Budget(Struct):
    """What a run may spend and has spent, over all of its domains."""

    limit: float
    spent: float = 0
    dearest: float = 0  # of one call
    blind: Halt | None = None  # why a call's cost is unknown

    def add(self, setup: Setup, reply: Reply, sent: int) -> None:
        """Count a call. If its reply was lost, count the cost of the dearest call, or of its `sent` bytes if more."""
        cost = cost_of(setup.adapter, reply)
        if reply.lost:
            cost = max(self.dearest, at_price(setup.adapter, sent // BYTES_A_TOKEN, 0))
        elif reply.answered and reply.cause == "answer" and reply.cost is None and not is_free(setup.adapter):
            self.blind = self.blind or _uncounted(setup, reply)
        self.spent += cost or 0
        self.dearest = max(self.dearest, cost or 0)

    def check(self) -> None:
        if self.blind:
            raise self.blind
        if self.spent >= self.limit:
            what = f"the budget of {money(self.limit)} is spent ({money(self.spent)})"
            raise Halt(what, "run the same command to go on; it resumes, with a new budget")


def refuse_unpriced(setups: Iterable[Setup]) -> None:
    """Refuse --budget for a detector whose cost cannot be known.

    Claude Code states its cost. A command's envelope may state one, which only its first call will show.
    """
    unpriced = [(setup.name, setup.adapter) for setup in setups if not setup.adapter.price]
    by_tokens = {name for name, adapter in unpriced if not isinstance(adapter, Command | ClaudeCode)}
    bare = {name for name, adapter in unpriced if isinstance(adapter, Command) and not adapter.output_path}
    if by_tokens or bare:
        what = f"--budget cannot count the calls of {some(sorted(by_tokens or bare))}, which has no `price`"
        raise RategateError(what, ADD_PRICE if by_tokens else ADD_ENVELOPE)


def _uncounted(setup: Setup, reply: Reply) -> Halt | None:
    """Say why an answer that states no cost cannot be priced. Return None if it can be."""
    adapter = setup.adapter
    if reply.tokens_in and reply.tokens_out is not None:
        what = f"{setup.name} reports tokens and has no `price`, so --budget cannot be kept"
        return None if adapter.price else Halt(what, ADD_PRICE)
    fix = f"have its server report usage; {OR_FREE}"
    if isinstance(adapter, Command):
        fix = f"say in `usage` where its envelope has them; {OR_FREE}" if adapter.output_path else ADD_ENVELOPE
    return Halt(f"{setup.name} reports no token usage or cost, so --budget cannot be kept", fix)


def with_envelope(reply: Reply, adapter: Adapter) -> Reply:
    """Add to a reply what its envelope states, even if the call failed. A server's own figures come first."""
    if not adapter.output_path:
        return reply
    try:
        document, _ = json_and_prose(reply.text.removeprefix("\ufeff"))
    except ValueError:
        return reply
    inner = at_path(document, adapter.output_path)
    reply = replace(
        reply, inner=None if inner is None else as_text(inner), cost=_amount(at_path(document, adapter.usage.cost))
    )
    if not reply.tokens_in:
        reply = _with_tokens(reply, document, adapter.usage)
    if status := _amount(at_path(document, "api_error_status")):
        error = f"the agent's server answered HTTP {status:.0f}: {reply.inner}"
        reply = replace(reply, error=error, cause=cause_of(int(status), error))
    elif reply.error and at_path(document, "is_error"):  # its own words say more than its exit code
        reply = replace(reply, error=f"the agent failed: {at_path(document, 'errors') or reply.inner or reply.error}")
    return replace(reply, model=reply.model or _model(at_path(document, adapter.usage.model)))


def _with_tokens(reply: Reply, document: Any, paths: Usage) -> Reply:
    """Add an envelope's tokens to a reply. Anthropic counts cached tokens apart from the input, OpenAI within it."""

    def tokens(path: str) -> int | None:
        amount = _amount(at_path(document, path))
        return None if amount is None else int(amount)

    beside = paths.input[: paths.input.rfind(".") + 1]
    tokens_in, read = tokens(paths.input), tokens(f"{beside}cache_read_input_tokens")
    written = tokens(f"{beside}cache_creation_input_tokens")
    if tokens_in is not None:
        tokens_in += (read or 0) + (written or 0)
    cached = read or tokens(f"{beside}cached_input_tokens")
    to_cache = written or tokens(f"{beside}cache_write_input_tokens") or None
    reply = replace(reply, tokens_cached=cached, tokens_to_cache=to_cache)
    return replace(reply, tokens_in=tokens_in, tokens_out=tokens(paths.output))


def _amount(value: Any) -> float | None:
    """Read a number of 0 or more. Anything else is unknown, and so never free."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 <= number < 2**53 else None


def _model(value: Any) -> str | None:
    """Return the names of an envelope's models, which may be one name, a list, or an object's keys."""
    if isinstance(value, dict | list):
        return ", ".join(sorted(map(str, value))) or None
    return value if isinstance(value, str) else None
