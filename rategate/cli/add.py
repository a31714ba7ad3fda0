"""`rategate add`: make a cell from a fix."""

from argparse import ArgumentParser
from pathlib import Path

from rategate.cli import console, options
from rategate.edit.fixes import add_cell
from rategate.render.edits import added_lines
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("cell_id", metavar="ID", type=options.name, help="the new cell's id")
    add("--class", dest="class_id", metavar="CLASS", type=options.words, required=True, help="its kind of flaw")
    add("--from-fix", metavar="SHA", required=True, help="the commit that fixed it")
    add("--repo", metavar="DIR", type=Path, help="the commit's repository (default: this one)")
    add("--path", action="append", default=[], help="take only this file or folder; may be repeated")
    add("--symbol", help="a finding that holds this text raises the flaw")


def run(
    *,
    root: str | None,
    domain: str | None,
    cell_id: str,
    class_id: str,
    from_fix: str,
    repo: Path | None,
    path: list[str],
    symbol: str | None,
) -> int:
    tree = Tree.find(root)
    added = add_cell(tree, tree.pick_one(domain), cell_id, class_id, repo or tree.root, from_fix, path, symbol)
    console.say(added_lines(added))
    return 0
