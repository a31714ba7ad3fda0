"""`rategate add`: make cells from a history, from one fix or from files, and say what was made.

One command has several forms, which argparse cannot tell apart. `FORMS` lists them, so that a flag which would have
no effect is an error.
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rategate.cli import console, options
from rategate.cli.spending import effort_of, fault_lines, spent_line
from rategate.corpus.cells import Added, NewCell, add_cell, from_files
from rategate.corpus.excerpt import ExcerptOptions
from rategate.corpus.fixes import from_fix
from rategate.corpus.from_history import (
    NOTHING,
    Found,
    Harvest,
    add_from_fix_alone,
    add_from_history,
    completed,
    find_candidates,
)
from rategate.corpus.scenes import AddedToScene, NewScene, add_in_scene, add_scene
from rategate.corpus.storing import finish_storing
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.terms import Axis, plural, some
from rategate.gate.tree import Tree
from rategate.measure.plan import Selection, planned
from rategate.report.document import capped, clip, columns

FORMS: list[tuple[set[str], set[str]]] = [  # the flags that each way to add needs, and those that it may have
    ({"from_fix"}, {"repo", "path"}),
    ({"vuln"}, {"safe"}),
    ({"safe"}, set()),
    ({"scene", "from_fix"}, {"repo", "path", "introduced_by"}),
    ({"scene", "head"}, {"repo", "path", "base", "from_fix"}),
    ({"in_scene"}, {"path"}),
    ({"from_history"}, {"repo", "path", "per_scene", "dry_run", "json"}),
]
OF_ONE_CELL = "cell_id", "symbol", "says", "match", "context", "form", "trap"
PER_SCENE = 4


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("cell_id", metavar="ID", nargs="?", type=options.name, help="the new cell's id")
    add("--class", dest="class_id", metavar="CLASS", type=options.words, help="its class (default: the judge picks)")
    add("--from-history", metavar="N", type=options.within(1, 10**4), help="in place of ID: N cells from past fixes")
    add("--per-scene", metavar="N", type=options.within(1, 100), help=f"most cells in a scene (default: {PER_SCENE})")
    add("--dry-run", action="store_true", help="with --from-history: only list the candidates")
    add("--json", action="store_true", help="with --dry-run: print JSON alone")
    add("--from-fix", metavar="SHA", help="the commit that fixed the flaw")
    add("--repo", metavar="DIR", help="the commit's repository (default: this one); for a scene, also a URL")
    add("--scene", action="store_true", help="make a scene: a checkout for a reviewer of whole changes")
    add("--introduced-by", metavar="SHA", help="with --scene: review this commit, with the fix carried onto it")
    add("--head", metavar="SHA", help="with --scene: review this commit")
    add("--base", metavar="SHA", help="with --head: as a change from this commit")
    add("--in", dest="in_scene", metavar="SCENE", help="one more cell in this scene")
    add("--trap", action="store_true", help="the cell looks like a flaw in the scene's head, and is none")
    add("--path", action="append", default=[], help="take only this file or folder; may be repeated")
    add("--vuln", metavar="FILE", type=Path, help="in place of --from-fix: a flaw that was missed")
    add("--safe", metavar="FILE", type=Path, help="in place of --from-fix: safe code that was flagged")
    add("--symbol", help="a finding that holds this text raises the flaw")
    add("--says", metavar="SENTENCE", type=options.words, help="the flaw in words, for a judge to match findings to")
    add("--match", choices=["lines"], help="a finding on the changed lines raises the flaw")
    add("--context", metavar="N", type=options.within(0, 10**6), help="keep only the changes, with N lines around")
    add("--as", dest="form", choices=["diff"], help="make each side a pull request that adds the code")
    add("--strip-comments", action=BooleanOptionalAction, default=True, help="drop one-sided comments (the default)")
    options.effort(parser)


def run(tree: Tree, args: Namespace) -> int:
    _refuse_mixed(vars(args))
    name, effort = tree.pick_one(args.domain), effort_of(args)
    if not args.dry_run:
        finish_storing(tree, name)
    excerpt = ExcerptOptions(args.context, args.form == "diff", args.strip_comments)
    wanted = NewScene(args.repo, args.from_fix, args.introduced_by, args.head, args.base, args.path)
    if args.from_history:
        harvest = Harvest(args.from_history, args.per_scene or PER_SCENE, args.class_id, args.strip_comments)
        if args.dry_run:
            return _list_candidates(find_candidates(tree, name, wanted, harvest), args.json)
        found = add_from_history(tree, name, wanted, harvest, effort)
        console.say(_harvest_lines(found, harvest.cells))
        if found.fault:
            raise found.fault
        return 0
    cell = NewCell(args.cell_id, args.class_id or "", args.symbol, args.match == "lines", excerpt, args.trap, args.says)
    cell = completed(tree, name, cell, wanted, effort, insist=not args.class_id or bool(args.scene and args.form))
    if args.in_scene:
        lines = scene_lines(add_in_scene(tree, name, cell, args.in_scene, args.path))
    elif args.scene:
        lines = scene_lines((add_from_fix_alone if args.form else add_scene)(tree, name, cell, wanted))
    elif args.from_fix:
        sources = from_fix(Path(args.repo or tree.root), args.from_fix, args.path)
        lines = added_lines(add_cell(tree, name, cell, sources))
    else:
        files = {axis.side: path for axis in Axis if (path := getattr(args, axis.side))}
        lines = added_lines(add_cell(tree, name, cell, from_files(files, cell.id)))
    if cell.labelled:
        console.say([f"the judge's sentence, of class {cell.class_id}: {cell.says}"])
    console.say(lines)
    return 0


def _refuse_mixed(values: dict[str, Any]) -> None:
    given = {flag for needed, optional in FORMS for flag in needed | optional if values[flag]}
    if not any(needed <= given <= needed | optional for needed, optional in FORMS):
        raise UsageError(
            "give either --from-fix, with --repo and --path; or one or both of --vuln and --safe; or --scene, "
            "with --from-fix and maybe --introduced-by, or with --head and maybe --base; or --in SCENE; "
            "or --from-history N, with --repo, --path, --per-scene and --dry-run"
        )
    if values["from_history"] and any(values[flag] is not None and values[flag] is not False for flag in OF_ONE_CELL):
        raise UsageError("--from-history names its cells and their rules itself, so give no ID, rule, --as or --trap")
    if not values["from_history"] and not values["cell_id"]:
        raise UsageError("give the new cell's ID, or --from-history N")
    if values["json"] and not values["dry_run"]:
        raise UsageError("--json goes only with --dry-run")
    in_a_scene = bool(given & {"scene", "in_scene"})
    is_fix_alone = given - {"repo", "path"} == {"scene", "from_fix"}
    if in_a_scene and (values["context"] is not None or (values["form"] and not is_fix_alone)):
        raise UsageError(
            "--context and --as shape a file, and a scene is a whole checkout; only --scene --from-fix takes --as"
        )
    if values["trap"] and (not in_a_scene or "from_fix" in given):
        raise UsageError("--trap goes with --in SCENE, or with --scene --head")


def _list_candidates(found: Found, as_json: bool) -> int:
    if as_json:
        listed = [{"commit": fix.commit, "title": fix.title, "files": fix.files} for fix in found.fixes]
        console.write_json({found.domain.name: {"candidates": listed}})
        return 0
    rows = [[fix.commit[:10], clip(fix.title, 72), some(fix.files)] for fix in found.fixes]
    console.say(columns([["commit", "title", "files"], *rows], len(rows)) if rows else [str(NOTHING)])
    console.say(_passed_over(found))
    console.say([f"the judge would read {plural(len(rows), 'commit')}, and one more for each that it refuses"])
    return 0


def _harvest_lines(found: Found, wanted: int) -> Iterator[str]:
    """List the new cells. The judge's sentences are printed whole, since a person must check them."""
    for scene, cells in found.scenes.items():
        yield f"scene {scene}"
        for fix, cell in cells:
            yield f"  {cell.id}  [{cell.class_id}]  {fix.commit[:10]} {clip(fix.title, 72)}"
            yield f"      {cell.says}"
    yield from _passed_over(found)
    if found.spent.judge_calls:
        yield spent_line(found.spent)
        yield from fault_lines(found.spent)
    yield f"created {plural(len(found.fixes), 'model-labelled cell')} in {plural(len(found.scenes), 'scene')}"
    if found.scenes:
        if len(found.fixes) < wanted and not found.fault:
            yield f"that is fewer than {wanted}; the same command goes on, if the history has more"
        yield from _next_steps(found)


def _passed_over(found: Found) -> Iterator[str]:
    for fix, why in found.refused:
        yield f"passed over {fix.commit[:10]} {clip(fix.title, 50)}: {clip(why, 200)}"
    for why, number in found.passed_over.most_common():
        yield f"passed over {plural(number, 'commit')}: {why}"


def _next_steps(found: Found) -> Iterator[str]:
    domain = found.domain
    with suppress(RategateError), planned(domain.tree, [domain.name], Selection(), dry_run=True) as [plan]:
        yield f"a roll will take {plural(plan.calls, 'call')}, and the judge reads each answer"
    yield f"next: read the sentences. Mend one in its canonical.json, or delete its folder in {domain.folder}/corpus"
    yield f"then run {domain.command('roll')}"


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
