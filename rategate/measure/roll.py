"""`roll`: make the rolls that are missing, then rebuild the records."""

from collections.abc import Iterator
from contextlib import ExitStack

from msgspec import Struct

from rategate.domain.model import Domain
from rategate.domain.records import Record, load_rate_file
from rategate.errors import RategateError, UsageError
from rategate.gate.bound import bound_tallies, of_records
from rategate.gate.tally import Tally
from rategate.measure.calls import Effort, Spent, execute
from rategate.measure.cost import refuse_unpriced
from rategate.measure.journal import try_writing
from rategate.measure.plan import Plan, Selection, plan
from rategate.rebuild.records import Rebuilt, open_for_writing, sound_counts, write_records
from rategate.storage import lock
from rategate.storage.tree import Tree
from rategate.terms import MIN_K, Axis, Pair
from rategate.wording import some


class Rolled(Struct, frozen=True):
    plan: Plan
    spent: Spent
    tallies: dict[Pair, Tally]  # of every chosen pair
    rebuilt: Rebuilt | None  # a shard writes only evidence
    more_unmatched: list[Pair]  # than the rolls of their last record had

    @property
    def failed(self) -> int:
        """How many pairs have too few usable rolls for a record."""
        return sum(not tally.makes_record for tally in self.tallies.values())

    @property
    def short(self) -> int:
        """How many have a record, but fewer rolls than were asked for."""
        return sum(MIN_K <= tally.k < self.plan.k for tally in self.tallies.values())


def plans(tree: Tree, names: list[str], selection: Selection) -> list[Plan]:
    """What `roll` would do in each domain. Calls nothing."""
    found = [plan(*open_for_writing(tree, name), selection) for name in names]
    _refuse_empty(found, selection)
    return found


def roll(tree: Tree, names: list[str], selection: Selection, effort: Effort) -> Iterator[Plan | Rolled]:
    """For each domain: its plan before the first call, and its result after the last."""
    with ExitStack() as locks:
        for name in names:
            locks.enter_context(lock.writer(tree.root / "domains" / name, effort.notify, selection.shard))
        found = plans(tree, names, selection)
        for todo in found if effort.budget else ():
            refuse_unpriced(todo)
        for todo in found:
            yield todo
            if todo.jobs:
                rolled = _carry_out(todo, selection, effort)
                yield rolled
                if rolled.spent.halt:
                    raise rolled.spent.halt


def _carry_out(todo: Plan, selection: Selection, effort: Effort) -> Rolled:
    if todo.calls and not selection.shard:
        try_writing(todo.domain.tree, f"{todo.domain.folder}/recall")
    spent = execute(todo, effort)
    counts = sound_counts(todo.domain)
    tallies = {job.pair: counts.rolled.get(job.pair, Tally("rolled")) for job in todo.jobs}
    more_unmatched = _more_unmatched(todo.domain, tallies) if spent.calls else []
    rebuilt = None if selection.shard else write_records(todo.domain, counts)
    return Rolled(todo, spent, tallies, rebuilt, more_unmatched)


def _more_unmatched(domain: Domain, tallies: dict[Pair, Tally]) -> list[Pair]:
    suspects = {pair: tally for pair, tally in tallies.items() if tally.unmatched}
    if not suspects:
        return []
    records = {}
    for record in load_rate_file(domain.rate_file(Axis.PRECISION), domain.tree.read).entries:
        pair = Pair(record.detector, record.cell_id, Axis.PRECISION)
        if isinstance(record, Record) and pair in suspects:
            records[pair] = record
    before = bound_tallies(domain, of_records(records))
    return [pair for pair, tally in suspects.items() if tally.more_unmatched_than(before.get(pair, Tally("rolled")))]


def _refuse_empty(found: list[Plan], selection: Selection) -> None:
    detectors, cells, warnings = set[str](), set[str](), []
    for todo in found:
        detectors.update(todo.domain.detectors)
        cells.update(todo.domain.cells)
        warnings += todo.warnings
    if selection.detector and selection.detector not in detectors:
        raise UsageError(f"no detector is named {selection.detector}")
    if unknown := [cell for cell in selection.cells or () if cell not in cells]:
        raise UsageError(f"no cell is named {some(unknown)}")
    if not any(todo.rollable for todo in found):
        why = "; ".join(warnings) or "no detector with a prompt is routed there"
        raise RategateError(f"nothing can be rolled: {why}")
