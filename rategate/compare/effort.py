"""What a review costs: one call's price, and a changed detector's mean cost, tokens and time, before and after.

A prompt edit that triples the bill must be seen beside the rates. But whether it is worth it is for people to say, so
this never fails a diff. Both means are over the same cells, and a call that serves several counts once.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple, Protocol

from msgspec.structs import astuple

from rategate.compare.before import Before
from rategate.compare.results import Diff, Result
from rategate.gate.manifests import Adapter
from rategate.gate.tally import Tally

CACHE_WRITE = 1.25  # times the price of input, as Anthropic bills its default cache


class Call(Protocol):
    """A reply, or the roll that was made of it."""

    @property
    def cost(self) -> float | None: ...
    @property
    def tokens_in(self) -> int | None: ...
    @property
    def tokens_out(self) -> int | None: ...
    @property
    def tokens_cached(self) -> int | None: ...
    @property
    def tokens_to_cache(self) -> int | None: ...


class Means(NamedTuple):
    """The means over the calls that state each figure. A figure that no call states is None."""

    cost: float | None
    tokens: float | None
    seconds: float | None


def cost_of(adapter: Adapter | None, call: Call) -> float | None:
    """Return what a call cost: as it states, or else by the adapter's price. Return None if that is unknown."""
    if call.cost is None and adapter and adapter.price and (call.tokens_in or is_free(adapter)):
        tokens = call.tokens_in, call.tokens_out, call.tokens_cached, call.tokens_to_cache
        return at_price(adapter, *(count or 0 for count in tokens))
    return call.cost


def at_price(adapter: Adapter, tokens_in: int, tokens_out: int, cached: int = 0, to_cache: int = 0) -> float:
    """Price these tokens. Of `tokens_in`, `cached` were read from the cache and `to_cache` were written to it."""
    if (price := adapter.price) is None:
        return 0
    saved = 0 if price.cached is None else min(cached, tokens_in) * (price.input - price.cached)
    write_price = CACHE_WRITE * price.input if price.cache_write is None else price.cache_write
    extra = min(to_cache, tokens_in) * (write_price - price.input)
    return (tokens_in * price.input - saved + extra + tokens_out * price.output) / 10**6


def is_free(adapter: Adapter) -> bool:
    return adapter.price is not None and not any(astuple(adapter.price))


def money(amount: float) -> str:
    """Write an amount, in the currency of the manifest's `price`, with enough digits that it is never a false 0."""
    return f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.{2 - math.floor(math.log10(amount))}f}"


def effort_changes(diff: Diff, before: Before) -> Iterator[Result]:
    for name, (old, new) in before.versions.items():
        changes = [change for change in diff.cells if change.pair.detector == name]
        if not changes or (old.prompt_sha256, old.settings_sha256) == (new.prompt_sha256, new.settings_sha256):
            continue
        was = _means([change.before for change in changes], old.adapter)
        now = _means([change.after for change in changes], new.adapter)
        parts = [_in_words(*three) for three in zip(Means._fields, was, now, strict=True) if three[1:] != (None, None)]
        text = f"a roll of {name}, on average: {'; '.join(parts)}" if parts else ""
        row = {"detector": name, "before": was._asdict(), "after": now._asdict()}
        yield Result("effort", "noted", text=text, data={"effort": [row]})


def _means(tallies: list[Tally], adapter: Adapter | None) -> Means:
    """Average over the reviews. A time-out is one, and a call that never reached the model is not."""
    marks = [mark for tally in tallies for mark in tally.marks]
    shared = {mark.scan: mark for mark in marks if mark.scan}
    calls = [mark for mark in marks if not mark.scan] + list(shared.values())
    costs = [cost_of(adapter, call) for call in calls]
    tokens = [call.tokens_in + (call.tokens_out or 0) for call in calls if call.tokens_in]
    return Means(_mean(costs), _mean(tokens), _mean([call.seconds for call in calls]))


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 12) if known else None


def _in_words(what: str, was: float | None, now: float | None) -> str:
    form = {"cost": money, "tokens": "{:,.0f}".format, "seconds": "{:,.1f}".format}[what]
    old, new = ("unknown" if value is None else form(value) for value in (was, now))
    times = f" ({now / was:.1f} times)" if was and now and old != new and what == "cost" else ""
    return f"{what} {old} -> {new}{times}"
