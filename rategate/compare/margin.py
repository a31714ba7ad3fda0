"""The margin: pass only once it is shown that the mean rate fell by less than so much.

The other tests pass when they find nothing, and this one only when the rolls show it. It is looked at up to four
times, each on twice the rolls of the last, and Z pays for those looks.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from rategate.compare import advice
from rategate.compare.before import Before
from rategate.compare.broad import blocks_of, net_on_these, unseen, unseen_words
from rategate.compare.results import Change, Comparison, Diff, Result, Table
from rategate.gate.status import how_to_measure
from rategate.gate.terms import Pair, plural

LOOKS = 1, 2, 4, 8  # times k
Z = 2.4
FEWEST_ALONE = 6  # rolls, for a single block: on three, luck alone would hold a true fall up to 7.6% of the time


class Margin(NamedTuple):
    allowed: float
    state: Literal["held", "missed", "open"]
    net: float
    low: float
    rolls: int  # a side, at the last look that was made
    wanted: int = 0  # at the next, if it is open


class MarginResult(Result, frozen=True, kw_only=True):
    margin: Margin
    line: str  # its words, without a waiver's


def margin_of(
    first: Callable[[int], list[list[Table]]], enough: Callable[[int], bool], k: int, allowed: float
) -> Margin:
    """Take each look in turn, until the margin is held or missed, or the rolls run out.

    `first(n)` gives the blocks on each side's first n rolls, and `enough(n)` says whether all have that many.
    """
    rolls = 0
    for n in (times * k for times in LOOKS):
        if not enough(n):
            net = net_on_these(first(rolls or n), Z)
            return Margin(allowed, "open", net.mean, net.low, rolls, n)
        blocks, rolls = first(n), n
        net = net_on_these(blocks, Z)
        if net.low > -allowed and (len(blocks) > 1 or n >= FEWEST_ALONE):
            return Margin(allowed, "held", net.mean, net.low, n)
        if net.high < -allowed:
            break
    return Margin(allowed, "missed", net.mean, net.low, rolls)


def look_unit(detector: str, before: Before) -> int:
    """Return the base's `k`. If today's `k` set the looks, a change could shop for a look that holds."""
    return before.versions[detector].old.manifest.k


def reprompted(pair: Pair, before: Before) -> bool:
    """Whether the pair's prompt or settings changed. A count that was not rolled here knows only its prompt."""
    (prompt, _, settings), today = before.pairs[pair].binding, before.today.detectors[pair.detector]
    return prompt != today.prompt_sha256 or settings not in (None, today.settings_sha256)


def margin_test(diff: Diff, before: Before) -> Iterator[Result]:
    """Test each detector's margin. For a detector with none, say what the broad test could not rule out."""
    for one in diff.comparisons:
        allowed = before.versions[one.detector].limit("margin") if one.detector in before.versions else None
        tested = (change for change in one.cells if not change.left_out and reprompted(change.pair, before))
        if allowed and (changes := list(tested)):
            margin = _margin(changes, before, allowed)
            one.data["margin"] = {key: getattr(margin, key) for key in ("allowed", "state", "net", "low", "rolls")}
            yield _result(one, margin, [change.pair for change in changes], before)
        else:
            yield from unseen(one)


def margins_in(diff: Diff) -> list[MarginResult]:
    return [result for result in diff.results if isinstance(result, MarginResult)]


def _margin(changes: list[Change], before: Before, allowed: float) -> Margin:
    """Test the margin on these pairs. A side that cannot be rolled is not waited for, and keeps its wide interval."""
    old = {change.pair: before.pairs[change.pair].tally for change in changes}  # with any control
    growing = [tally for pair, tally in old.items() if before.can_roll(pair)]
    growing += [change.after for change in changes if change.after.provenance != "transcribed"]

    def first(n: int) -> list[list[Table]]:
        return blocks_of(changes, [old[change.pair].first(n) + change.after.first(n) for change in changes])

    def enough(n: int) -> bool:
        return all(tally.answered >= n for tally in growing)

    margin = margin_of(first, enough, look_unit(changes[0].pair.detector, before), allowed)
    if margin.state == "held" and any(change.control for change in changes):
        # The control must not dilute a fall from the base's own rolls that is beyond both chance and the margin.
        net = net_on_these(blocks_of(changes, [change.table for change in changes]), Z)
        if net.high < 0 and net.mean <= -allowed:
            return Margin(allowed, "missed", net.mean, net.low, margin.rolls)
    return margin


def _result(one: Comparison, margin: Margin, pairs: list[Pair], before: Before) -> MarginResult:
    line = f"on {one.axis}, {one.detector}: {_words(margin)}"
    result = MarginResult("margin", "passed", pairs, line, margin=margin, line=line)
    if margin.state == "held":
        return result
    if reason := before.versions[one.detector].waived("margin"):
        return replace(result, state="accepted", text=f"{line}; accepted: {reason}", headline="a margin waived")
    return replace(
        result,
        state="open" if margin.state == "open" else "failed",
        text=f"{one.detector} {one.axis}: {_words(margin)}{advice.spent_waiver(before, one.detector, 'margin')}",
        fix=_fix(one, margin, before) + advice.void(before, pairs),
        headline=f"margin {margin.state}",
        path=before.today.detectors[one.detector].manifest_path,
    )


def _fix(one: Comparison, margin: Margin, before: Before) -> str:
    domain, detector = before.today, before.today.detectors[one.detector]
    accept = "or accept it with " + domain.command("waive", "--detector", one.detector, "--margin", "--reason", "WHY")
    if margin.state == "missed":
        show = advice.command(before, "show", one.cells[0].pair.cell_id, "--axis", one.axis)
        return f"see the cell that fell most with {show}; mend it, {accept}"
    if detector.adapter and not detector.pinned:
        return f"run {advice.command(before, 'roll')}; {accept}"
    return f"{how_to_measure(domain, detector)}, up to {margin.wanted} rolls a pair; {accept}"


def _words(margin: Margin) -> str:
    words = f"the margin of {margin.allowed:g} is {margin.state}, on {plural(margin.rolls, 'roll')} a side"
    if margin.state == "held":
        return f"{words}: mean change {margin.net:+.2f}, and a fall of {margin.allowed:g} or more is ruled out"
    return f"{words}: {unseen_words(margin.net, margin.low)}"
