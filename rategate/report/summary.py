"""The one summary: what an edit did to each changed detector, as a small table that opens every form of a diff.

Nothing is decided here. A row fails because a test's result does, and is better only where a test puts that beyond
chance. Any other difference gets no word.
"""

from collections.abc import Iterator
from statistics import fmean

from rategate.compare.effort import money
from rategate.compare.margin import reprompted
from rategate.compare.noise import Noise, noises_in
from rategate.compare.results import Comparison, Diff
from rategate.gate.terms import Axis, Grid, decimal, plural
from rategate.report.document import BAD, GOOD, LOW, Block, Paragraph, Table

MOST_DETECTORS = 10
BETTER = f"{GOOD} better"
# A row's words for each kind of failure. Most headlines will not do, as they count the whole domain.
FAULTS = {"broad": "a regression", "cell": "too few rolls to tell", "coverage": "not all can be compared"}
GOOD_ROLL = {Axis.RECALL: "flaws caught", Axis.PRECISION: "safe twins left alone"}


def summary(diff: Diff) -> list[Block]:
    """Return a table for each changed detector, with those that fail first."""
    failing = {pair.detector for result in diff.results if result.fails for pair in result.pairs}
    names = sorted(_changed(diff), key=lambda name: name not in failing)
    blocks: list[Block] = [Table(_rows(diff, name)) for name in names[:MOST_DETECTORS]]
    if later := names[MOST_DETECTORS:]:
        blocks.append(Paragraph(f"... and {plural(len(later), 'more changed detector')}"))
    return blocks


def _changed(diff: Diff) -> list[str]:
    """Return the compared detectors whose prompt, settings or program differ from the base's."""
    if diff.before is None:
        return []
    names = []
    for change in diff.cells:
        if change.pair.detector not in names and (change.new_release or reprompted(change.pair, diff.before)):
            names.append(change.pair.detector)
    return names


def _rows(diff: Diff, name: str) -> Grid:
    rows = [[f"detector {name}", "before", "after", "result"]]
    compared = {one.axis: one for one in diff.comparisons if one.detector == name}
    for axis in Axis:
        rows.append(_rate_row(diff, name, axis, compared.get(axis)))
    for noise in noises_in(diff):
        if noise.detector == name:
            rows += _finding_rows(noise)
    for result in diff.results:
        for effort in result.data.get("effort", ()):
            costs = effort["before"]["cost"], effort["after"]["cost"]
            if effort["detector"] == name and costs != (None, None):
                rows.append(["cost of a review", *("unknown" if cost is None else money(cost) for cost in costs), ""])
    return rows


def _rate_row(diff: Diff, name: str, axis: Axis, comparison: Comparison | None) -> list[str]:
    """Give the mean over the cells that both sides have, and say how many those are."""
    results = [result for result in diff.results if result.kind != "noise"]
    own = [result for result in results if any((pair.detector, pair.axis) == (name, axis) for pair in result.pairs)]
    word = ""
    if faults := [FAULTS.get(result.kind, result.headline) for result in own if result.fails]:
        word = f"{BAD} FAILS: {', '.join(dict.fromkeys(faults))}"
    elif any(result.state == "accepted" for result in own):
        word = f"{LOW} passes by a waiver, or by measuring less"
    elif comparison and comparison.better:
        word = BETTER
    if comparison is None:
        return [axis, "-", "-", word or "not compared"]
    before, after = zip(*(change.rates for change in comparison.cells), strict=True)
    label = f"{axis}: {GOOD_ROLL[axis]}, of {len(comparison.cells)}"
    if any(change.before.unusable or change.after.unusable for change in comparison.cells):
        label += ", with unusable answers as bad"
    return [label, decimal(fmean(before), 2), decimal(fmean(after), 2), word]


def _finding_rows(noise: Noise) -> Iterator[list[str]]:
    """Give the other findings by their verdict if all are weighed. Otherwise they all count as noise."""
    word = BETTER if noise.fell else ""
    if noise.failed:
        what = "minor and false together" if noise.weighed else "they"
        word = f"{BAD} FAILS: {what} rose by more than {noise.allowed:g}"
    elif noise.waived:
        word = f"{LOW} accepted by a waiver"
    if noise.weighed is None:
        yield ["other findings a review, not weighed", f"{noise.before:.2f}", f"{noise.after:.2f}", word]
        return
    sides = noise.weighed.before, noise.weighed.after
    for verdict in ("real", "minor", "false"):
        old, new = (getattr(side, verdict) for side in sides)
        is_the_cause = verdict != "real" and (new < old if noise.fell else new > old)
        yield [f"other findings a review: {verdict}", f"{old:.2f}", f"{new:.2f}", word if is_the_cause else ""]
    yield ["findings worth reading", *(_percent(side.worth_reading) for side in sides), ""]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{float(decimal(share, 2)):.0%}"
