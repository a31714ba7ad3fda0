"""`rategate ledger`: show what is measured, by class."""

from argparse import ArgumentParser
from pathlib import Path

from rategate.cli import console, options
from rategate.gate.ledger import build
from rategate.gate.snapshot import take
from rategate.gate.verdicts import Policy
from rategate.render.terminal.layout import FEW, pass_or_fail
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    options.forms(parser)
    parser.add_argument("--check", action="store_true", help="fail on a structural gap; a grade is never one")


def run(*, root: str | Path | None, domain: str | None, md: bool, json: bool, check: bool) -> int:
    tree = Tree.find(root)
    ledgers = {name: build(take(tree, name, Policy())) for name in tree.pick(domain)}
    failed = any(ledger.gaps if check else ledger.unreadable for ledger in ledgers.values())
    if json:
        from rategate.render.json.ledger import ledger_data

        console.write_json({name: ledger_data(ledger) for name, ledger in ledgers.items()})
    elif md:
        from rategate.render.ci.ledger import ledger_markdown

        console.write("\n".join(ledger_markdown(name, ledger) for name, ledger in ledgers.items()))
    else:
        from rategate.render.terminal.ledger import ledger_lines

        for name, ledger in ledgers.items():
            console.say(ledger_lines(name, ledger))
        if check:
            console.say([pass_or_fail("ledger --check", not failed)])
    for ledger in ledgers.values():
        for problem in ledger.unused[:FEW]:
            console.complain(f"warning: no rate is taken from {problem}")
    return int(failed)
