"""`rategate add`: make a cell from a fix, or from a file."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from rategate.cli import console, options, values
from rategate.edit.add import NewCell, add_cell, from_files
from rategate.edit.history import from_fix
from rategate.edit.scenes import NewScene, add_in_scene, add_scene
from rategate.edit.shaping import Shape
from rategate.errors import UsageError
from rategate.render.terminal.add import added_lines, scene_lines
from rategate.storage.tree import Tree
from rategate.terms import Axis, Side

FORMS: list[tuple[set[str], set[str]]] = [  # the flags that each way to add needs, and those that it may have
    ({"from_fix"}, {"repo", "path"}),
    ({"vuln"}, {"safe"}),
    ({"safe"}, set()),
    ({"scene", "from_fix"}, {"repo", "path", "introduced_by"}),
    ({"scene", "head"}, {"repo", "path", "base", "from_fix"}),
    ({"in"}, {"path"}),
]


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("cell_id", metavar="ID", type=options.name, help="the new cell's id")
    add("--class", dest="class_id", metavar="CLASS", type=values.words, required=True, help="its kind of flaw")
    add("--from-fix", metavar="SHA", help="the commit that fixed it")
    add("--repo", metavar="DIR", help="the commit's repository (default: this one); for a scene, also a URL")
    add("--scene", action="store_true", help="make a scene: a checkout for a reviewer of whole changes")
    add("--introduced-by", metavar="SHA", help="with --scene: review this commit, with the fix carried onto it")
    add("--head", metavar="SHA", help="with --scene: review this commit")
    add("--base", metavar="SHA", help="with --head: as a change from this commit")
    add("--in", metavar="SCENE", help="one more cell in this scene")
    add("--trap", action="store_true", help="the cell looks like a flaw in the scene's head, and is none")
    add("--path", action="append", default=[], help="take only this file or folder; may be repeated")
    add("--vuln", metavar="FILE", type=Path, help="in place of --from-fix: a flaw that was missed")
    add("--safe", metavar="FILE", type=Path, help="in place of --from-fix: safe code that was flagged")
    add("--symbol", help="a finding that holds this text raises the flaw")
    add("--says", metavar="SENTENCE", type=values.words, help="the flaw in words, for a judge to match findings to")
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
    symbol: str | None,
    match: str | None,
    context: int | None,
    form: str | None,
    strip_comments: bool,
    trap: bool,
    says: str | None,
    **source: Any,
) -> int:
    _refuse_mixed({name for name, value in source.items() if value}, trap, context is not None or form is not None)
    tree = Tree.find(root)
    name = tree.pick_one(domain)
    cell = NewCell(
        cell_id, class_id, symbol, match == "lines", Shape(context, form == "diff", strip_comments), trap, says
    )
    repo, fix, paths = source["repo"], source["from_fix"], source["path"]
    if source["in"]:
        console.say(scene_lines(add_in_scene(tree, name, cell, source["in"], paths)))
    elif source["scene"]:
        wanted = NewScene(repo, fix, source["introduced_by"], source["head"], source["base"], paths)
        console.say(scene_lines(add_scene(tree, name, cell, wanted)))
    elif fix:
        console.say(added_lines(add_cell(tree, name, cell, from_fix(Path(repo or tree.root), fix, paths))))
    else:
        files: dict[Side, Path] = {axis.side: source[axis.side] for axis in Axis if source[axis.side]}
        console.say(added_lines(add_cell(tree, name, cell, from_files(files, cell_id))))
    return 0


def _refuse_mixed(given: set[str], trap: bool, shaped: bool) -> None:
    if not any(needed <= given <= needed | optional for needed, optional in FORMS):
        raise UsageError(
            "give either --from-fix, with --repo and --path; or one or both of --vuln and --safe; or --scene, "
            "with --from-fix and maybe --introduced-by, or with --head and maybe --base; or --in SCENE"
        )
    in_a_scene = bool(given & {"scene", "in"})
    if shaped and in_a_scene:
        raise UsageError("--context and --as shape a file, and a scene is a whole checkout")
    if trap and (not in_a_scene or "from_fix" in given):
        raise UsageError("--trap goes with --in SCENE, or with --scene --head")
