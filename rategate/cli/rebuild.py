"""`rategate rebuild`: write the rate files from the evidence."""

from argparse import Namespace

from rategate.cli import console
from rategate.rebuild import open_for_writing, rebuild
from rategate.render.summary import rebuilt_lines
from rategate.storage import files
from rategate.storage.tree import Tree


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    for name in tree.pick(args.domain):
        with files.lock(tree.domain(name)):
            console.say([f"== {name} ==", *rebuilt_lines(rebuild(*open_for_writing(tree, name)))])
    return 0
