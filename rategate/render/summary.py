"""What `import` and `rebuild` say when they are done, and the table of counts that `roll` shares."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rategate.gate.tally import Tally
from rategate.rebuild.records import Rebuilt
from rategate.render.escape import clip
from rategate.render.lines import FEW, MOST, capped, columns, failures, rest
from rategate.render.text import doubts
from rategate.terms import MIN_K, Pair
from rategate.wording import decimal, pinned_note, plural, some

if TYPE_CHECKING:
    from rategate.importers.batch import Batch
    from rategate.importers.importing import Imported


def tally_lines(tallies: dict[Pair, Tally]) -> Iterator[str]:
    """The pairs' counts, those without a record first, then the lowest."""

    def standing(pair: Pair) -> tuple[float, Pair]:
        return tallies[pair].rate if tallies[pair].makes_record else -1, pair

    table = [["cell", "detector", "axis", "good", "rate", "left out, or in doubt"]]
    for pair in heapq.nsmallest(MOST, tallies, key=standing):
        tally = tallies[pair]
        rate = decimal(tally.rate) if tally.makes_record else f"no record: under {MIN_K} usable rolls"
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


def rebuilt_lines(rebuilt: Rebuilt) -> Iterator[str]:
    yield from capped([f"warning: {warning}" for warning in rebuilt.warnings])
    for name in rebuilt.merged:
        yield f"merged both sides of {name}; now `git add` it"
    for name in rebuilt.written:
        yield f"wrote {name}"
    if rebuilt.unmended:
        yield "the gate is still red, for what the evidence cannot mend:"
        yield from failures(rebuilt.unmended)
    elif not rebuilt.written and not rebuilt.merged:
        yield "the rate files already match the evidence"


def batch_lines(batch: "Batch", verb: str) -> Iterator[str]:
    fresh = sum(map(len, batch.fresh.values()))
    yield f"{verb} {plural(fresh, 'new roll')} into {batch.domain.name}"
    if batch.new_cells or batch.new_detectors:
        yield f"new: {plural(len(batch.new_cells), 'cell')}, {plural(len(batch.new_detectors), 'pinned detector')}"
    if replaced := sum(map(len, batch.replaced.values())):
        yield f"{replaced} of them replace a stored verdict"
    for why, count in batch.skipped.items():
        if count:
            yield f"left out, {why}: {count}"
    if batch.not_current:
        yield f"{plural(batch.not_current, 'roll')} of a prompt that is not current: kept, but they make no record"


def imported_lines(imported: "Imported") -> Iterator[str]:
    yield from batch_lines(imported.batch, "imported")
    yield from tally_lines(imported.tallies)
    yield from error_lines(imported.batch.errors)
    if short := sum(not tally.makes_record for tally in imported.tallies.values()):
        yield f"{plural(short, 'pair')} with under {MIN_K} usable rolls: evidence kept, no record"
    if imported.outranked:
        yield f"{plural(imported.outranked, 'pair')} also rolled here: those rolls come first, and are not pooled"
    if imported.pinned:
        yield pinned_note(imported.pinned)
    yield from rebuilt_lines(imported.rebuilt)


def error_lines(errors: Counter[str]) -> list[str]:
    lines = [f"in this run, {plural(times, 'error')}: {clip(error, 200)}" for error, times in errors.most_common()]
    return capped(lines, FEW, "more kinds")
