"""The part of a diff that is about detectors with a `margin`."""

from collections.abc import Iterator

from rategate.diff.changes import Change, Comparison, Diff
from rategate.diff.compare import blocks_of
from rategate.diff.sides import Before
from rategate.diff.versions import new_waiver, spent_waiver, tighter
from rategate.domain.model import Domain
from rategate.errors import RategateError
from rategate.gate.status import how_to_measure
from rategate.stats.margin import Margin, margin_of
from rategate.stats.regression import Table
from rategate.terms import Pair
from rategate.wording import decimal, plural


def allowed_for(detector: str, before: Before) -> float | None:
    old, new = before.versions[detector]
    return tighter(old.manifest.margin, new.manifest.margin)


def look_unit(detector: str, before: Before) -> int:
    """The base's `k`: a change that could move the looks could shop for one that holds."""
    return before.versions[detector][0].manifest.k


def reprompted(pair: Pair, before: Before) -> bool:
    """Whether its prompt or settings changed. A count that was not rolled here knows only its prompt."""
    (prompt, _, settings), today = before.pairs[pair].binding, before.today.detectors[pair.detector]
    return prompt != today.prompt_sha256 or settings not in (None, today.settings_sha256)


def under_margin(comparison: Comparison, before: Before) -> list[Change]:
    return [change for change in comparison.cells if not change.left_out and reprompted(change.pair, before)]


def weigh_margin(comparison: Comparison, before: Before) -> None:
    """An old side that cannot be rolled stays at the rolls that it has, and its deviation stays as large."""
    detector = comparison.detector
    allowed = allowed_for(detector, before) if detector in before.versions else None
    changes = under_margin(comparison, before) if allowed else []
    if not allowed or not changes:
        return
    growing = [change.before for change in changes if before.can_roll(change.pair)]
    growing += [change.after for change in changes if change.after.provenance != "transcribed"]

    def first(n: int) -> list[list[Table]]:
        return blocks_of(changes, [change.before.first(n) + change.after.first(n) for change in changes])

    def enough(n: int) -> bool:
        return all(tally.answered >= n for tally in growing)

    comparison.margin = margin_of(first, enough, look_unit(detector, before), allowed)
    if comparison.margin.state != "held":
        comparison.margin_waived = new_waiver(*before.versions[detector], "margin")


def margin_causes(diff: Diff, domain: Domain, ref: str) -> Iterator[RategateError]:
    for one in diff.comparisons:
        if one.margin is None or not one.margin_fails:
            continue
        detector = domain.detectors[one.detector]
        waive = domain.command("waive", "--detector", one.detector, "--margin", "--reason", "WHY")
        if one.margin.state == "missed":
            show = domain.command("show", one.cells[0].pair.cell_id, "--axis", one.axis, "--base", ref)
            fix = f"see the cell that fell most with {show}; mend it, or accept it with {waive}"
        elif detector.adapter and not detector.pinned:
            fix = f"run {domain.command('roll', '--base', ref)}; or accept it with {waive}"
        else:
            fix = (
                f"{how_to_measure(domain, detector)}, up to {one.margin.wanted} rolls a pair; or accept it with {waive}"
            )
        what = f"{one.detector} {one.axis}: {margin_words(one.margin)}{spent_waiver(detector, 'margin')}"
        yield RategateError(what, fix, f"{detector.folder}/detector.json")


def margin_words(margin: Margin) -> str:
    words = f"the margin of {margin.allowed:g} is {margin.state}, on {plural(margin.rolls, 'roll')} a side"
    if margin.state == "held":
        return f"{words}: net {margin.net:+.2f}, and a fall of {margin.allowed:g} or more is ruled out"
    return f"{words}: {unseen_words(margin.net, margin.low)}"


def unseen_words(net: float, low: float) -> str:
    """What a pass could not have seen."""
    if low >= 0:
        return f"net {net:+.2f}; a fall is ruled out"
    return f"net {net:+.2f}; a fall of up to {decimal(-low, 2)} is not ruled out"
