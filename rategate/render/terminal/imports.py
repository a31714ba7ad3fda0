"""What `import` took in."""

from collections.abc import Iterator

from rategate.importers.batch import Batch
from rategate.importers.importing import Imported
from rategate.render.terminal.counts import error_lines, tally_lines
from rategate.render.terminal.rebuild import rebuilt_lines
from rategate.terms import MIN_K
from rategate.wording import pinned_note, plural


def batch_lines(batch: Batch, verb: str) -> Iterator[str]:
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


def imported_lines(imported: Imported) -> Iterator[str]:
    yield from batch_lines(imported.batch, "imported")
    yield from tally_lines(imported.tallies)
    yield from error_lines(imported.batch.errors)
    if short := sum(not tally.is_enough for tally in imported.tallies.values()):
        yield f"{plural(short, 'pair')} with under {MIN_K} usable rolls: evidence kept, no record"
    if waiting := sum(tally.unjudged > 0 for tally in imported.tallies.values()):
        yield f"{plural(waiting, 'pair')} with unjudged rolls: run {imported.batch.domain.command('judge')}"
    if imported.outranked:
        yield f"{plural(imported.outranked, 'pair')} also rolled here: those rolls come first, and are not pooled"
    if imported.pinned:
        yield pinned_note(imported.pinned)
    yield from rebuilt_lines(imported.rebuilt)
