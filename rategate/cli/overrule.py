"""`rategate overrule`: correct how one roll was judged."""

from argparse import ArgumentParser
from typing import Literal

from rategate.cli import console, values
from rategate.edit.overrule import overrule
from rategate.render.terminal.overrule import overruled_lines
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("roll", metavar="ROLL", type=values.words, help="a roll's id from `show`, or a unique start")
    text = "whether its answer really raises the cell's flaw"
    parser.add_argument("--as", dest="verdict", choices=["raised", "clear"], required=True, help=text)
    parser.add_argument("--cell", metavar="ID", help="the cell that is meant, where a scene's roll serves several")
    values.reason(parser)


def run(
    *,
    root: str | None,
    domain: str | None,
    roll: str,
    verdict: Literal["raised", "clear"],
    reason: str,
    cell: str | None,
) -> int:
    tree = Tree.find(root)
    console.say(overruled_lines(overrule(tree, tree.pick(domain), roll, verdict, reason, console.complain, cell)))
    return 0
