"""What `roll`, `import` and `rebuild` say when they are done."""

from collections import Counter
from collections.abc import Iterator

from rategate.gate.tally import Tally
from rategate.importers.batch import Batch
from rategate.rebuild import Rebuilt
from rategate.render.columns import columns
from rategate.render.escape import clip
from rategate.render.lines import FEW, capped
from rategate.stats.rates import decimal
from rategate.terms import MIN_K, Pair, plural, some


def tally_lines(pairs: list[Pair], tallies: dict[Pair, Tally]) -> Iterator[str]:
    """The pairs' counts, those without a record first, then the lowest."""

    def standing(pair: Pair) -> float:
        found = tallies.get(pair)
        return found.catches / found.k if found and found.makes_record else -1

    table = [["cell", "detector", "axis", "good", "errors", "rate"]]
    errors: Counter[str] = Counter()
    for pair in sorted(pairs, key=lambda pair: (standing(pair), pair)):
        found = tallies.get(pair) or Tally("rolled", [], 0, 0, [])
        rate = decimal(standing(pair)) if found.makes_record else f"no record: under {MIN_K} usable rolls"
        table.append(
            [pair.cell_id, pair.detector, pair.axis, f"{found.catches}/{found.k}", str(len(found.errors)), rate]
        )
        errors.update(clip(error, 200) for error in found.errors)
    if pairs:
        yield from columns(table)
    yield from capped([f"{plural(n, 'error')}: {error}" for error, n in errors.most_common()], FEW, "more kinds")
    models = {pair: {roll.model for roll in tallies[pair].rolls if roll.model} for pair in pairs if pair in tallies}
    if pooled := {pair: names for pair, names in models.items() if len(names) > 1}:
        cells, names = sorted({pair.cell_id for pair in pooled}), sorted(set().union(*pooled.values()))
        yield f"warning: the records of {some(cells)} pool several served models: {some(names)}"


def rebuilt_lines(rebuilt: Rebuilt) -> Iterator[str]:
    yield from capped([f"warning: {warning}" for warning in rebuilt.warnings], FEW)
    yield from [f"wrote {name}" for name in rebuilt.written] or ["the rate files already match the evidence"]


def batch_lines(batch: Batch, verb: str) -> Iterator[str]:
    yield f"{verb} {plural(sum(map(len, batch.fresh.values())), 'new roll')} into {batch.domain.name}"
    if batch.new_cells or batch.new_detectors:
        yield f"new: {plural(len(batch.new_cells), 'cell')}, {plural(len(batch.new_detectors), 'pinned detector')}"
    yield from (f"left out, {why}: {count}" for why, count in batch.skipped.items() if count)
    if batch.not_current:
        yield f"{plural(batch.not_current, 'roll')} of a prompt that is not current: kept, but they make no record"
