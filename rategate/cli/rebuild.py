"""`rategate rebuild`: write the rate files from the evidence, and merge them if git could not.

Most commands that write end in a rebuild, so they share these lines about what was written and counted.
A rebuild that did its job exits 0 even if the gate stays red, so that a script can go on to commit the rate files.
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator

from rategate.cli import console
from rategate.gate.gates import gates_of
from rategate.gate.ledger import ledger_of
from rategate.gate.tally import Tally
from rategate.gate.terms import MIN_K, Pair, decimal, plural, some
from rategate.gate.tree import Tree
from rategate.history.session import Session, open_session
from rategate.report.document import FEW, MOST, capped, clip, columns, failures, rest
from rategate.report.notes import doubts, mixed_versions


def flags(parser: ArgumentParser) -> None:
    text = "also delete the failing records of cells and detectors that are gone, or no longer routed"
    parser.add_argument("--drop-orphans", action="store_true", help=text)


def run(tree: Tree, args: Namespace) -> int:
    for name in tree.pick(args.domain):
        session = rebuild(tree, name, args.drop_orphans)
        console.say([f"== {name} ==", *rebuilt_lines(session), *still_red_lines(session)])
    return 0


def rebuild(tree: Tree, name: str, drop_orphans: bool = False) -> Session:
    with open_session(tree, name, checked=False) as session:
        session.mend_conflicts()
        session.rebuild()
        if drop_orphans:
            session.drop_orphans()
    return session


def rebuilt_lines(session: Session) -> Iterator[str]:
    yield from capped([f"warning: {warning}" for warning in session.warnings])
    for name in session.merged:
        yield f"merged both sides of {name}; now `git add` it"
    for name in session.written:
        yield f"wrote {name}"
    if not session.written and not session.merged:
        yield "the rate files already match the evidence"


def still_red_lines(session: Session) -> Iterator[str]:
    """Say why `check` would still fail, in any of its five gates. Each cause names its cure."""
    head = session.snapshot()
    causes = [cause for gate in gates_of(head, ledger_of(head)) for cause in gate.causes]
    if causes:
        yield "the gate is still red, for what the evidence cannot mend:"
        yield from failures(list(dict.fromkeys(causes)))


def tally_lines(tallies: dict[Pair, Tally]) -> Iterator[str]:
    """Tabulate the pairs' counts. Pairs with no record come first, and then the lowest rates."""

    def standing(pair: Pair) -> tuple[float, Pair]:
        return tallies[pair].rate if tallies[pair].makes_record else -1, pair

    table = [["cell", "detector", "axis", "good", "rate", "left out, or in doubt"]]
    for pair in sorted(tallies, key=standing)[:MOST]:
        tally = tallies[pair]
        rate = decimal(tally.rate) if tally.makes_record else f"no record: under {MIN_K} usable rolls"
        if tally.unjudged:
            rate = f"no record: {tally.unjudged} unjudged"
        table.append([pair.cell_id, pair.detector, pair.axis, tally.counts, rate, ", ".join(doubts(tally))])
    if tallies:
        yield "all stored rolls with the current hashes, earlier runs included:"
        yield from columns(table)
        yield from rest(len(tallies) - MOST)
    if pooled := [pair for pair in tallies if len(tallies[pair].models) > 1]:
        cells = {pair.cell_id for pair in pooled}
        models = {model for pair in pooled for model in tallies[pair].models}
        yield f"warning: the records of {some(sorted(cells))} pool several served models: {some(sorted(models))}"
    for warning in mixed_versions(tallies):
        yield f"warning: {warning}"


def error_lines(errors: Counter[str]) -> list[str]:
    lines = [f"in this run, {plural(times, 'error')}: {clip(error, 200)}" for error, times in errors.most_common()]
    return capped(lines, FEW, "more kinds")
