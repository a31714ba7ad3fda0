"""The counts and errors that `roll` and `import` end with."""

import heapq
from collections import Counter
from collections.abc import Iterator

from rategate.recount.tallies import Dated
from rategate.render.escape import clip
from rategate.render.shared.rates import doubts
from rategate.render.terminal.layout import FEW, MOST, capped, columns, rest
from rategate.terms import MIN_K, Pair
from rategate.wording import decimal, plural, some


def tally_lines(tallies: dict[Pair, Dated]) -> Iterator[str]:
    """The pairs' counts, those without a record first, then the lowest."""

    def standing(pair: Pair) -> tuple[float, Pair]:
        return tallies[pair].rate if tallies[pair].makes_record else -1, pair

    table = [["cell", "detector", "axis", "good", "rate", "left out, or in doubt"]]
    for pair in heapq.nsmallest(MOST, tallies, key=standing):
        tally = tallies[pair]
        rate = decimal(tally.rate) if tally.makes_record else f"no record: under {MIN_K} usable rolls"
        if tally.unjudged:
            rate = f"no record: {tally.unjudged} unjudged"
        table.append([pair.cell_id, pair.detector, pair.axis, tally.counts, rate, ", ".join(doubts(tally))])
    if tallies:
        yield "all stored rolls with the current hashes, earlier runs included:"
        yield from columns(table)
        yield from rest(len(tallies) - MOST)
    cells, models = set(), set[str]()
    for pair, tally in tallies.items():
        if len(tally.models) > 1:
            cells.add(pair.cell_id)
            models.update(tally.models)
    if cells:
        yield f"warning: the records of {some(sorted(cells))} pool several served models: {some(sorted(models))}"


def error_lines(errors: Counter[str]) -> list[str]:
    lines = [f"in this run, {plural(times, 'error')}: {clip(error, 200)}" for error, times in errors.most_common()]
    return capped(lines, FEW, "more kinds")
