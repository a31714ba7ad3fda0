"""`rategate skip`: take a detector off some cells that it cannot be measured on."""

from argparse import ArgumentParser

from rategate.cli import console, values
from rategate.edit.skip import skip
from rategate.render.terminal.rebuild import rebuilt_lines
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("cells", nargs="+", metavar="CELL", help="the cells to skip, on both axes")
    parser.add_argument("--detector", metavar="ID", help="needed if there are several")
    values.reason(parser)


def run(*, root: str | None, domain: str | None, cells: list[str], detector: str | None, reason: str) -> int:
    tree = Tree.find(root)
    console.say(rebuilt_lines(skip(tree, tree.pick(domain), cells, detector, reason, console.complain)))
    return 0
