"""`rategate init`: make a working domain."""

from argparse import Namespace

from rategate.cli import console
from rategate.edit import scaffold
from rategate.storage.tree import Tree


def run(args: Namespace) -> int:
    console.say(scaffold.init(Tree.find(args.root), args.name or args.domain, args.github))
    return 0
