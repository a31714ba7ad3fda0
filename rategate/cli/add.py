"""`rategate add`: make a cell from a fix."""

from argparse import Namespace

from rategate.cli import console
from rategate.edit import fixes
from rategate.storage.tree import Tree


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    domain, repo = tree.pick_one(args.domain), args.repo or tree.root
    console.say(fixes.add_cell(tree, domain, args.id, args.class_id, repo, args.from_fix, args.path, args.symbol))
    return 0
