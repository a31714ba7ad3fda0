"""`rategate init`: make a working domain."""

from argparse import ArgumentParser

from rategate.cli import console, options
from rategate.edit.scaffold import init
from rategate.render.terminal.init import init_lines
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", type=options.name, help="the domain (default: security)")
    parser.add_argument("--github", action="store_true", help="also write GitHub Actions workflows: check, and recheck")


def run(*, root: str | None, domain: str | None, name: str | None, github: bool) -> int:
    console.say(init_lines(init(Tree.find(root), name or domain, github), github))
    return 0
