"""`rategate show`: a cell's rolls, and why each counted as it did."""

from argparse import ArgumentParser

from rategate.cli import console, options
from rategate.explain.show import show
from rategate.render.json.show import shown_by_domain
from rategate.render.terminal.show import shown_lines
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("cell", metavar="CELL", help="the id of a cell, or of a scene")
    parser.add_argument("--detector", metavar="ID", help="show this detector alone")
    options.axis(parser, "show this axis alone")
    parser.add_argument(
        "--base", metavar="REF", help="also show what changed, and the rolls at the merge base with REF"
    )
    parser.add_argument("--full", action="store_true", help="fold nothing: every roll, and all that is stored of it")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def run(
    *,
    root: str | None,
    domain: str | None,
    cell: str,
    detector: str | None,
    axis: str | None,
    base: str | None,
    full: bool,
    json: bool,
) -> int:
    tree = Tree.find(root)
    found = show(tree, tree.pick(domain), cell, detector, axis, base)
    if json:
        console.write_json(shown_by_domain(found))
    else:
        for shown in found:
            console.say(shown_lines(shown, full))
    return 0
