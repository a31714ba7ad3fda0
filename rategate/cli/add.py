"""`rategate add`: make a cell from a fix or from files, or make a scene, and say what was made.

One command has several forms, which argparse cannot tell apart. `FORMS` lists them, so that a flag which would have
no effect is an error.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rategate.cli import console, options
from rategate.corpus.cells import Added, NewCell, add_cell, from_files
from rategate.corpus.excerpt import ExcerptOptions
from rategate.corpus.fixes import from_fix
from rategate.corpus.scenes import AddedToScene, NewScene, add_in_scene, add_scene
from rategate.gate.errors import UsageError
from rategate.gate.terms import Axis, Side, some
from rategate.gate.tree import Tree
from rategate.report.document import capped, clip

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
    add("--class", dest="class_id", metavar="CLASS", type=options.words, required=True, help="its kind of flaw")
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
    add("--says", metavar="SENTENCE", type=options.words, help="the flaw in words, for a judge to match findings to")
    add("--match", choices=["lines"], help="a finding on the changed lines raises the flaw")
    add("--context", metavar="N", type=options.within(0, 10**6), help="keep only the changes, with N lines around")
    add("--as", dest="form", choices=["diff"], help="write each side as a pull request that adds it")
    add("--strip-comments", action="store_true", help="drop the comments that only one side has")


def run(*, root: str | None, domain: str | None, **given: Any) -> int:
    _refuse_mixed(given)
    args, tree = Namespace(**given), Tree.find(root)
    name = tree.pick_one(domain)
    excerpt = ExcerptOptions(args.context, args.form == "diff", args.strip_comments)
    cell = NewCell(args.cell_id, args.class_id, args.symbol, args.match == "lines", excerpt, args.trap, args.says)
    if given["in"]:
        lines = scene_lines(add_in_scene(tree, name, cell, given["in"], args.path))
    elif args.scene:
        wanted = NewScene(args.repo, args.from_fix, args.introduced_by, args.head, args.base, args.path)
        lines = scene_lines(add_scene(tree, name, cell, wanted))
    elif args.from_fix:
        sources = from_fix(Path(args.repo or tree.root), args.from_fix, args.path)
        lines = added_lines(add_cell(tree, name, cell, sources))
    else:
        files: dict[Side, Path] = {axis.side: given[axis.side] for axis in Axis if given[axis.side]}
        lines = added_lines(add_cell(tree, name, cell, from_files(files, cell.id)))
    console.say(lines)
    return 0


def _refuse_mixed(values: dict[str, Any]) -> None:
    given = {flag for needed, optional in FORMS for flag in needed | optional if values[flag]}
    if not any(needed <= given <= needed | optional for needed, optional in FORMS):
        raise UsageError(
            "give either --from-fix, with --repo and --path; or one or both of --vuln and --safe; or --scene, "
            "with --from-fix and maybe --introduced-by, or with --head and maybe --base; or --in SCENE"
        )
    in_a_scene = bool(given & {"scene", "in"})
    if in_a_scene and (values["context"] is not None or values["form"]):
        raise UsageError("--context and --as shape a file, and a scene is a whole checkout")
    if values["trap"] and (not in_a_scene or "from_fix" in given):
        raise UsageError("--trap goes with --in SCENE, or with --scene --head")


def added_lines(added: Added) -> Iterator[str]:
    yield f"created {added.folder} from {some(added.files)}"
    yield "size: " + ", ".join(f"{side} {size:,} bytes" for side, size in added.sizes.items())
    if added.left_out:
        yield f"left out: {some(added.left_out)}"
    yield from capped([f"stripped: {clip(words, 100)}" for words in added.stripped])
    yield from capped([f"warning: {warning}" for warning in added.warnings], 40)
    yield "next: read it, since a name or a message can give the fix away too; then run `rategate roll`"


def scene_lines(added: AddedToScene) -> Iterator[str]:
    backport = added.backport
    for folder in added.folders:
        yield f"created {folder}"
    if backport.left_out:
        yield f"left out of the patch: {some(backport.left_out)}"
    if backport.conflicts:
        yield f"the fix does not apply to {some(backport.conflicts)} at that commit, so the cell has no safe side"
        command = f"rategate add {added.scene} --scene --from-fix {added.fix} --as diff"
        yield f"for both sides, delete these two folders and run `{command}`, with the same rule and --repo"
    elif backport.patch:
        yield f"the patch applies: {len(backport.patch):,} bytes"
        yield from capped([f"stripped: {clip(words, 100)}" for words in backport.stripped])
        yield from capped([f"warning: only the patch has a comment: {clip(words, 200)}" for words in backport.comments])
    if added.suspects:
        yield "for a pull request in place of a scan, give --introduced-by one of these, which `git blame` suggests:"
        yield from (f"  {suspect}" for suspect in added.suspects)
    yield from (f"warning: {warning}" for warning in added.warnings)
    yield f"next: read the scene {added.scene}, whose title or patch can give the flaw away; then run `rategate roll`"
