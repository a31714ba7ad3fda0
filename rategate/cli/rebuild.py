"""`rategate rebuild`: write the rate files from the evidence, and merge them if git could not.

Most writing commands end in a rebuild, so the words for what was written and counted are here for all of them.
"""

import heapq
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator, Sequence

from rategate.cli import console
from rategate.gate.errors import RategateError
from rategate.gate.tally import Tally
from rategate.gate.terms import MIN_K, Pair, decimal, plural, some
from rategate.gate.tree import Tree
from rategate.history.session import Session, open_session
from rategate.report.document import FEW, MOST, capped, clip, columns, failures, rest
from rategate.report.notes import doubts, mixed_versions


def flags(parser: ArgumentParser) -> None:
    text = "also delete the failing records of cells and detectors that are gone, or no longer routed"
    parser.add_argument("--drop-orphans", action="store_true", help=text)


def run(*, root: str | None, domain: str | None, drop_orphans: bool) -> int:
    tree = Tree.find(root)
    for name in tree.pick(domain):
        console.say([f"== {name} ==", *rebuilt_lines(*rebuild(tree, name, drop_orphans))])
    return 0


def rebuild(tree: Tree, name: str, drop_orphans: bool = False) -> tuple[Session, list[RategateError]]:
    """Also gives what still fails the gate."""
    with open_session(tree, name, checked=False) as session:
        session.mend_conflicts()
        session.rebuild()
        if drop_orphans:
            session.drop_orphans()
        return session, [cause for result in session.snapshot().results for cause in result.causes()]


def rebuilt_lines(session: Session, unmended: Sequence[RategateError] = ()) -> Iterator[str]:
    yield from capped([f"warning: {warning}" for warning in session.warnings])
    for name in session.merged:
        yield f"merged both sides of {name}; now `git add` it"
    for name in session.written:
        yield f"wrote {name}"
    if unmended:
        yield "the gate is still red, for what the evidence cannot mend:"
        yield from failures(list(unmended))
    elif not session.written and not session.merged:
        yield "the rate files already match the evidence"


def tally_lines(tallies: dict[Pair, Tally]) -> Iterator[str]:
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
    for warning in mixed_versions(tallies):
        yield f"warning: {warning}"


def error_lines(errors: Counter[str]) -> list[str]:
    lines = [f"in this run, {plural(times, 'error')}: {clip(error, 200)}" for error, times in errors.most_common()]
    return capped(lines, FEW, "more kinds")
