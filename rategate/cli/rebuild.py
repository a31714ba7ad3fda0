"""`rategate rebuild`: write the rate files from the evidence."""

from argparse import ArgumentParser

from rategate.cli import console
from rategate.rebuild.records import rebuild
from rategate.render.terminal.rebuild import rebuilt_lines
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    text = "also delete the failing records of cells and detectors that are gone, or no longer routed"
    parser.add_argument("--drop-orphans", action="store_true", help=text)


def run(*, root: str | None, domain: str | None, drop_orphans: bool) -> int:
    tree = Tree.find(root)
    for name in tree.pick(domain):
        console.say([f"== {name} ==", *rebuilt_lines(rebuild(tree, name, console.complain, drop_orphans))])
    return 0
