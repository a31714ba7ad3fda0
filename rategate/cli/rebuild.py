"""`rategate rebuild`: write the rate files from the evidence."""

from argparse import ArgumentParser

from rategate.cli import console
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    """It has none of its own."""


def run(*, root: str | None, domain: str | None) -> int:
    from rategate.rebuild.records import rebuild
    from rategate.render.summary import rebuilt_lines

    tree = Tree.find(root)
    for name in tree.pick(domain):
        console.say([f"== {name} ==", *rebuilt_lines(rebuild(tree, name, console.complain))])
    return 0
