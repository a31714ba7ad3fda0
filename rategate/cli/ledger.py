"""`rategate ledger`: show what is measured, by class.

A poor grade never fails the command. An unreadable file does, and with `--check` so does a structural gap.
"""

from argparse import ArgumentParser, Namespace

from rategate.cli import console, options
from rategate.gate.ledger import Ledger, ledger_of
from rategate.gate.snapshot import take
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy
from rategate.report.document import FEW, Group, Heading, markdown, pass_or_fail
from rategate.report.json_forms import ledger_data
from rategate.report.notes import ledger_blocks


def flags(parser: ArgumentParser) -> None:
    options.forms(parser)
    parser.add_argument("--check", action="store_true", help="fail on a structural gap, but not on a poor grade")


def run(tree: Tree, args: Namespace) -> int:
    ledgers = {name: ledger_of(take(tree, name, Policy())) for name in tree.pick(args.domain)}
    failed = any(ledger.gaps if args.check else ledger.unreadable for ledger in ledgers.values())
    if args.json:
        console.write_json({name: ledger_data(ledger) for name, ledger in ledgers.items()})
    elif args.md:
        console.write("\n".join(ledger_markdown(name, ledger) for name, ledger in ledgers.items()))
    else:
        for name, ledger in ledgers.items():
            gaps = [f"[ gap] {gap.kind}: {gap}" for gap in ledger.gaps]
            console.say(Group([Heading(name), *ledger_blocks(ledger, gaps)]).lines())
        if args.check:
            console.say([pass_or_fail("ledger --check", not failed)])
    for ledger in ledgers.values():
        for problem in ledger.unused[:FEW]:
            console.complain(f"warning: no rate is taken from {problem}")
    return int(failed)


def ledger_markdown(name: str, ledger: Ledger) -> str:
    return markdown(Heading(f"Ledger: {name}"), *ledger_blocks(ledger, [f"gap: {gap}" for gap in ledger.gaps]))
