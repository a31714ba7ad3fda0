"""`rategate ledger`: show what is measured, by class."""

from argparse import Namespace

from rategate.cli import console
from rategate.gate import snapshot
from rategate.gate.ledger import build
from rategate.gate.verdicts import Policy
from rategate.render import data
from rategate.render.columns import ledger_lines
from rategate.render.lines import FEW, outcome
from rategate.render.markdown import ledger_markdown
from rategate.storage.tree import Tree


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    heads = [snapshot.take(tree, name, Policy()) for name in tree.pick(args.domain)]
    books = {head.domain.name: build(head.domain, *head.results) for head in heads}
    failed = any(args.check or gap.kind == "unreadable_manifest" for book in books.values() for gap in book.gaps)
    if args.json:
        console.write(data.as_json({name: data.ledger_data(book) for name, book in books.items()}))
    elif args.md:
        console.write("\n".join(ledger_markdown(name, book) for name, book in books.items()))
    else:
        console.say(line for name, book in books.items() for line in ledger_lines(name, book))
        console.say([outcome("ledger --check", not failed)] if args.check else [])
    for head in heads:
        for problem in [problem for problem in head.problems if problem not in head.domain.blockers][:FEW]:
            console.complain(f"warning: no rate is taken from {problem}")
    return int(failed)
