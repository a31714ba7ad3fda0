"""`rategate init`: make a working domain."""

from argparse import Namespace

from rategate import scaffold
from rategate.cli import console
from rategate.tree import Tree


def run(args: Namespace) -> int:
    console.say(scaffold.init(Tree.find(args.root), args.name or args.domain, args.github))
    return 0
