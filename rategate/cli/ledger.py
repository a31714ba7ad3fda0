"""`rategate ledger`: show what is measured, by class."""

from argparse import ArgumentParser
from pathlib import Path

from rategate.cli import console, options
from rategate.gate.ledger import build
from rategate.gate.snapshot import take
from rategate.gate.verdicts import Policy
from rategate.render import data
from rategate.render.columns import ledger_lines
from rategate.render.lines import FEW, outcome
from rategate.render.markdown import ledger_markdown
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    options.forms(parser)
    parser.add_argument("--check", action="store_true", help="fail on a structural gap; a grade is never one")


def run(*, root: str | Path | None, domain: str | None, md: bool, json: bool, check: bool) -> int:
    tree = Tree.find(root)
    ledgers = {name: build(take(tree, name, Policy())) for name in tree.pick(domain)}
    failed = any(ledger.gaps if check else ledger.unreadable for ledger in ledgers.values())
    if json:
        console.write(data.as_json({name: data.ledger_data(ledger) for name, ledger in ledgers.items()}))
    elif md:
        console.write("\n".join(ledger_markdown(name, ledger) for name, ledger in ledgers.items()))
    else:
        for name, ledger in ledgers.items():
            console.say(ledger_lines(name, ledger))
        if check:
            console.say([outcome("ledger --check", not failed)])
    for ledger in ledgers.values():
        for problem in ledger.unused[:FEW]:
            console.complain(f"warning: no rate is taken from {problem}")
    return int(failed)
