"""`rategate ledger`: show what is measured, by class.

The ledger in a terminal.

The ledger in Markdown.
"""

from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

from rategate.cli import console, options
from rategate.gate.ledger import Ledger, ledger_of
from rategate.gate.snapshot import take
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy
from rategate.report.document import FEW, MOST, bullets, capped, columns, grid, joined_blocks, markdown, pass_or_fail
from rategate.report.json_forms import ledger_data
from rategate.report.notes import ledger_notes, ledger_table


def flags(parser: ArgumentParser) -> None:
    options.forms(parser)
    parser.add_argument("--check", action="store_true", help="fail on a structural gap; a grade is never one")


def run(*, root: str | Path | None, domain: str | None, md: bool, json: bool, check: bool) -> int:
    tree = Tree.find(root)
    ledgers = {name: ledger_of(take(tree, name, Policy(), lean=True)) for name in tree.pick(domain)}
    failed = any(ledger.gaps if check else ledger.unreadable for ledger in ledgers.values())
    if json:
        console.write_json({name: ledger_data(ledger) for name, ledger in ledgers.items()})
    elif md:
        console.write("\n".join(ledger_markdown(name, ledger) for name, ledger in ledgers.items()))
    else:
        for name, ledger in ledgers.items():
            console.say(ledger_lines(name, ledger))
        if check:
            console.say([pass_or_fail("ledger --check", not failed)])
    for ledger in ledgers.values():
        for problem in ledger.unused[:FEW]:
            console.complain(f"warning: no rate is taken from {problem}")
    return int(failed)


def ledger_lines(name: str, ledger: Ledger) -> Iterator[str]:
    yield f"== {name} =="
    yield from capped([f"[ gap] {gap.kind}: {gap}" for gap in ledger.gaps])
    yield from columns(ledger_table(ledger), 5 * MOST)
    yield from ledger_notes(ledger)


def ledger_markdown(name: str, ledger: Ledger) -> str:
    table = ledger_table(ledger)
    gaps = bullets([f"gap: {gap}" for gap in ledger.gaps])
    return joined_blocks(
        f"## Ledger: {markdown(name)}", grid(table, len(table)), gaps, *map(markdown, ledger_notes(ledger))
    )
