"""`rategate add`: make a cell from a fix, or from a file."""

from argparse import ArgumentParser
from pathlib import Path

from rategate.cli import console, options, values
from rategate.edit import history
from rategate.edit.add import NewCell, add_cell, from_files
from rategate.edit.shaping import Shape
from rategate.errors import UsageError
from rategate.render.terminal.add import added_lines
from rategate.storage.tree import Tree
from rategate.terms import Side


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("cell_id", metavar="ID", type=options.name, help="the new cell's id")
    add("--class", dest="class_id", metavar="CLASS", type=values.words, required=True, help="its kind of flaw")
    add("--from-fix", metavar="SHA", help="the commit that fixed it")
    add("--repo", metavar="DIR", type=Path, help="the commit's repository (default: this one)")
    add("--path", action="append", default=[], help="take only this file or folder; may be repeated")
    add("--vuln", metavar="FILE", type=Path, help="in place of --from-fix: a flaw that was missed")
    add("--safe", metavar="FILE", type=Path, help="in place of --from-fix: safe code that was flagged")
    add("--symbol", help="a finding that holds this text raises the flaw")
    add("--match", choices=["lines"], help="a finding on the changed lines raises the flaw")
    add("--context", metavar="N", type=values.within(0, 10**6), help="keep only the changes, with N lines around")
    add("--as", dest="form", choices=["diff"], help="write each side as a pull request that adds it")
    add("--strip-comments", action="store_true", help="drop the comments that only one side has")


def run(
    *,
    root: str | None,
    domain: str | None,
    cell_id: str,
    class_id: str,
    from_fix: str | None,
    repo: Path | None,
    path: list[str],
    vuln: Path | None,
    safe: Path | None,
    symbol: str | None,
    match: str | None,
    context: int | None,
    form: str | None,
    strip_comments: bool,
) -> int:
    given: dict[Side, Path | None] = {"vuln": vuln, "safe": safe}
    files = {side: file for side, file in given.items() if file}
    if (from_fix is None) != bool(files) or (files and (repo or path)):
        raise UsageError("give either --from-fix, with --repo and --path, or one or both of --vuln and --safe")
    tree = Tree.find(root)
    name = tree.pick_one(domain)
    sources = from_files(files, cell_id) if from_fix is None else history.from_fix(repo or tree.root, from_fix, path)
    cell = NewCell(cell_id, class_id, symbol, match == "lines", Shape(context, form == "diff", strip_comments))
    console.say(added_lines(add_cell(tree, name, cell, sources)))
    return 0
