"""`rategate prune`: delete evidence that backs nothing."""

from argparse import ArgumentParser

from rategate.cli import console
from rategate.edit.prune import prune
from rategate.render.terminal.prune import pruned_lines
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REF", help="also keep what is current at the merge base with REF")
    parser.add_argument("--dry-run", action="store_true", help="only say what it would delete")


def run(*, root: str | None, domain: str | None, base: str | None, dry_run: bool) -> int:
    tree = Tree.find(root)
    for name in tree.pick(domain):
        console.say([f"== {name} ==", *pruned_lines(prune(tree, name, base, dry_run, console.complain), dry_run)])
    return 0
