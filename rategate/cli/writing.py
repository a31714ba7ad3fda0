"""The commands that add to a repository: `init` and `add`."""

from argparse import Namespace

from rategate import fixes, scaffold
from rategate.cli import console
from rategate.tree import Tree


def init(args: Namespace) -> int:
    console.say(scaffold.init(Tree.find(args.root), args.name or args.domain, args.github))
    return 0


def add(args: Namespace) -> int:
    tree = Tree.find(args.root)
    domain, repo = tree.pick_one(args.domain), args.repo or tree.root
    console.say(fixes.add_cell(tree, domain, args.id, args.class_id, repo, args.from_fix, args.path, args.symbol))
    return 0
