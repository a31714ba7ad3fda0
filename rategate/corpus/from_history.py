"""`add --from-history`, and the same for one fix: find fixes, have the judge read them, and write their scenes.

Nothing is written but the judge's answers until every scene is ready. So a run that is interrupted has lost nothing
that was paid for, and the same command goes on from there. A scene that is there already is never changed.
"""

import logging
import os
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from msgspec import Struct, field, to_builtins
from msgspec.structs import replace

from rategate.corpus.backport import Backport, Ranges, backport, changed_lines
from rategate.corpus.candidates import CHANGED_LINE, MOST_FILES, MOST_LINES, Fix, Sieve, commits_in, read_fix
from rategate.corpus.cells import NewCell, cell_folder, domain_for, rule_doubts
from rategate.corpus.credentials import holds_credential, refuse_removal, refuse_written_back
from rategate.corpus.cutting import Cutter, Draft
from rategate.corpus.fixes import known_commit, no_source_file, parent_of
from rategate.corpus.hindsight import hindsight
from rategate.corpus.labels import ANY_CLASS, YOURSELF, Labeller, stored_labels
from rategate.corpus.scenes import AddedToScene, NewScene, in_scene, repo_named
from rategate.corpus.storing import store
from rategate.gate.errors import FileError, GitError, RategateError, UsageError
from rategate.gate.evidence import storable
from rategate.gate.loading import load_domain
from rategate.gate.manifests import SceneManifest
from rategate.gate.model import Domain, Scene
from rategate.gate.parsing import dump
from rategate.gate.terms import A_JUDGE, Side, plural, some
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.locks import scratch
from rategate.history.scratch_repository import ScratchRepository, objects_of, repository_of
from rategate.history.session import open_session, sound_domain
from rategate.history.text import text_of
from rategate.measure.calls import Calls, Effort, Spent

MOST_ASKED = 5  # commits that the judge may be shown for each cell that is wanted
NOTHING = RategateError(
    "no new fix was found. A candidate is a commit or a merged pull request that speaks of a fix or changes a test, "
    f"and that changes at most {MOST_LINES} lines of code in {MOST_FILES} files",
    "try another --repo or --path, or `rategate add ID --scene --from-fix SHA --as diff`",
)
NO_ANSWER = RategateError("the judge gave no usable answer", "mend judge.json")
FILLER = re.compile(r"^\w+(\(.*?\))?:|#\d+|\b(fix\w*|an?|the|in|of|on|to|for|with|when|and)\b")  # of a title
SCAN = "leave out `--as diff`, for a scan of the whole repository"
log = logging.getLogger("rategate")


class Harvest(Struct, frozen=True):
    """How many cells the user wants from a history, and of what kind."""

    cells: int
    per_scene: int
    class_id: str | None = None
    strip_comments: bool = True


class Found(Struct):
    """What a search of the history found and made."""

    domain: Domain
    passed_over: Counter[str]  # by the sieve, for these reasons
    fixes: list[Fix] = field(default_factory=list)
    refused: list[tuple[Fix, str]] = field(default_factory=list)  # by the judge
    scenes: dict[str, list[tuple[Fix, NewCell]]] = field(default_factory=dict)
    spent: Spent = field(default_factory=Spent)
    fault: Exception | None = None  # why it stopped short


class History(Struct, frozen=True):
    repository: ScratchRepository
    cutter: Cutter
    tip: str
    named: str | None  # as a scene's `repo`


@contextmanager
def _history(tree: Tree, wanted: NewScene) -> Iterator[History]:
    """Open the history up to the one fix that is wanted, or else up to HEAD."""
    if outside := [path for path in wanted.paths if posixpath.normpath(path).split("/")[0] in ("", "..")]:
        raise UsageError(f"give --path {outside[0]} from the top of its repository")
    ref = wanted.fix or "HEAD"
    repo = repository_of(wanted.repo, Path.cwd() if wanted.repo else tree.root, [ref])
    objects, tip = objects_of(repo), known_commit(repo, ref)
    fetch = ["git", "-C", os.path.relpath(repo), "fetch"] if wanted.repo else ["git", "fetch"]
    if wanted.fix:
        parent_of(repo, tip)
    elif git.is_shallow(repo):
        raise RategateError("a shallow clone lacks its history", f"run `{shlex.join(fetch)} --unshallow`")
    with scratch() as folder:
        repository = ScratchRepository(folder / "repository", objects, tip)
        try:
            yield History(repository, Cutter(repository), tip, repo_named(repo, wanted.repo, tree))
        except GitError:
            if not any(objects.glob("pack/*.promisor")):
                raise
            fix = f"run `{shlex.join(fetch)} --refetch --no-filter`"
            raise RategateError("a blobless clone lacks the files of its old commits", fix) from None


def find_candidates(tree: Tree, name: str, wanted: NewScene, harvest: Harvest) -> Found:
    """List the fixes that `add_from_history` would show the judge. It needs no judge, and writes nothing."""
    domain = sound_domain(tree, name, may_be_empty=True)
    with _history(tree, wanted) as history:
        found, candidates = _search(domain, history, wanted, harvest)
        found.fixes += islice(candidates, harvest.cells)
    return found


def add_from_history(tree: Tree, name: str, wanted: NewScene, harvest: Harvest, effort: Effort) -> Found:
    with open_session(tree, name, may_be_empty=True, checked=False) as session:
        domain = session.domain
        if domain.judge is None:
            fix = f"start with `rategate init --agent AGENT --model MODEL`, or {A_JUDGE}; --dry-run needs none"
            raise FileError(f"{domain.folder}/judge.json", "is missing, and a judge must read each fix", fix)
        labeller = Labeller(domain, Calls(effort), harvest.class_id)
        with _history(tree, wanted) as history:
            log.info("reading the history")
            found, candidates = _search(domain, history, wanted, harvest)
            cells = _labelled(found, islice(candidates, MOST_ASKED * harvest.cells + 20), labeller, harvest.cells)
            log.info("making scenes for %s", plural(len(found.fixes), "cell"))
            if harvest.strip_comments:
                found.fixes = [_with_old_comments(history, fix) for fix in found.fixes]
            drafts: list[Draft] = []
            for draft in history.cutter.shared(found.fixes, harvest.per_scene):
                # An older head may have a key beside a fix.
                drafts += map(history.cutter.alone, draft.fixes) if _leaks(history.cutter, draft) else [draft]
            ready = [(draft, _contents(history, draft)) for draft in drafts]
        for draft, contents in ready:
            scene = f"before-{draft.fixes[0].commit[:8]}"
            found.scenes[scene] = [(fix, cells[fix.commit]) for fix in draft.fixes]
            _write(domain, scene, contents, found.scenes[scene], {})
    found.fault = found.spent.halt or found.spent.judge_failure
    if not found.fault and not found.fixes:
        found.fault = NO_ANSWER if found.spent.judge_errors else NOTHING
    return found


def _search(domain: Domain, history: History, wanted: NewScene, harvest: Harvest) -> tuple[Found, Iterator[Fix]]:
    known = [cell.fix_sha for cell in domain.cells.values() if cell.fix_sha]
    known += [commit for scene in domain.scenes.values() for commit in scene.manifest.fixes or ()]
    known += [commit for commit, label in stored_labels(domain).items() if not label.flaw]
    sieve = Sieve(history.repository, history.tip, wanted.paths, known)
    rewritten = _rewritten(domain, history)

    def is_in_a_scene(fix: Fix) -> str | None:
        """A rewritten history gives a fix a new id, so it is known by its lines, with or without their comments."""
        patches = [fix.patch, _with_old_comments(history, fix).patch] if rewritten else []
        if any(_lines(patch) <= _lines(scene.patch or b"") for patch in patches for scene in rewritten):
            return "in a scene already, under an id from before the history was rewritten"
        return None

    def can_be_shown(fix: Fix) -> bool:
        objection = history.cutter.objection(fix) or is_in_a_scene(fix) or hindsight(fix, history.tip, history.cutter)
        if not objection and _leaks(history.cutter, history.cutter.alone(fix)):
            objection = "a credential in the code that it would show"
        if objection:
            sieve.passed_over[objection] += 1
        return not objection

    return Found(domain, sieve.passed_over), filter(can_be_shown, sieve.candidates(harvest.cells))


def _leaks(cutter: Cutter, draft: Draft) -> bool:
    return any(map(holds_credential, _texts(cutter, draft)))


def _texts(cutter: Cutter, draft: Draft) -> list[bytes]:
    """Return what a scene takes from the history: both patches with their context, and its fixes' messages."""
    patches = [cutter.repository.readable_diff(draft.head, tree) for tree in (cutter.base(draft), draft.mended)]
    return patches + [fix.message.encode() for fix in draft.fixes]


def _rewritten(domain: Domain, history: History) -> list[Scene]:
    """Return the scenes whose fixes this history no longer has, and say how to renew those that cannot be rolled."""
    own = [scene for scene in domain.scenes.values() if scene.manifest.repo == history.named and scene.manifest.fixes]
    if lost := [scene for scene in own if not history.repository.has(str(scene.manifest.head))]:
        folders = [scene.folder for scene in lost]
        folders += [cell.folder for cell in domain.cells.values() if cell.scene in lost]
        remove = shlex.join(["rm", "-r", *(os.path.relpath(domain.tree.root / folder) for folder in folders)])
        again = f"run `{remove}`, this command again, and {domain.command('rebuild', '--drop-orphans')}"
        log.warning("the history lacks the commit of %s. To make them anew, %s", plural(len(lost), "scene"), again)
    return [scene for scene in own if not all(map(history.repository.has, scene.manifest.fixes or ()))]


def _lines(patch: bytes) -> set[bytes]:
    return set(CHANGED_LINE.findall(patch))


def _labelled(found: Found, candidates: Iterator[Fix], labeller: Labeller, most: int) -> dict[str, NewCell]:
    """Have the judge read candidates until `most` are flaws, and return their cells by commit.

    The judge is never shown more commits at a time than there are cells still wanted.
    """
    cells: dict[str, NewCell] = {}
    found.spent = spent = labeller.calls.spent
    while not (spent.halt or spent.judge_failure) and (fixes := list(islice(candidates, most - len(cells)))):
        log.info("%d of %d cells; the judge reads %s", len(cells), most, plural(len(fixes), "commit"))
        for fix, label in zip(fixes, labeller.labels(fixes), strict=True):
            if label and label.flaw:
                words = re.findall(r"[a-z0-9]+", FILLER.sub(" ", fix.title.lower()))
                name = "-".join([fix.commit[:8], *(word[:15] for word in words[:3])])
                cells[fix.commit] = NewCell(name, label.class_id, says=label.says, labelled="model")
                found.fixes.append(fix)
            else:
                found.refused.append((fix, label.why if label else "no answer from the judge yet"))
    return cells


def completed(tree: Tree, name: str, cell: NewCell, wanted: NewScene, effort: Effort, insist: bool) -> NewCell:
    """Return the cell with what the user left out: its class, and for a fix with no rule, the judge's sentence.

    If the judge cannot be asked, that is an error with `insist`, and otherwise a warning.
    """
    has_rule = bool(cell.symbol or cell.match_lines or cell.says)
    if cell.class_id and has_rule:
        return cell
    domain = load_domain(tree, name)
    if not cell.class_id and domain.taxonomy is None:
        cell = replace(cell, class_id=ANY_CLASS)
    if (cell.class_id and has_rule) or not wanted.fix or domain.judge is None:
        if not cell.class_id:
            raise UsageError(f"give --class, which is one of {some(domain.classes, 20)}")
        return cell
    domain_for(tree, name, replace(cell, class_id=cell.class_id or domain.classes[0]))  # before a call is paid for
    try:
        with _history(tree, wanted) as history:
            label = Labeller(domain, Calls(effort), cell.class_id or None).label(_source_fix(history, wanted))
    except RategateError as error:
        if insist:
            raise
        log.warning("the cell gets no sentence: %s", error)
        return cell
    if not label.flaw:
        raise RategateError(f"the judge finds no flaw that this commit mends: {label.why}", YOURSELF)
    cell = replace(cell, class_id=label.class_id)
    return cell if has_rule else replace(cell, says=label.says, labelled="model")


def add_from_fix_alone(tree: Tree, name: str, cell: NewCell, wanted: NewScene) -> AddedToScene:
    domain = domain_for(tree, name, cell)
    with _history(tree, wanted) as history:
        fix = _source_fix(history, wanted)
        mend = _mend(history, fix, cell.excerpt.strip_comments)
        if mend.patch is None:
            raise RategateError(f"{fix.commit[:10]} changes only comments, so there is no flaw", "name another fix")
        fix = replace(fix, patch=mend.patch, mended=mend.mended)
        draft = history.cutter.alone(fix)
        refuse_written_back(tree.root, *_texts(history.cutter, draft))
        contents = _contents(history, draft)
        lines = changed_lines(history.repository, fix.parent, fix.patch, fix.hide) if cell.match_lines else {}
    folders = _write(domain, cell.id, contents, [(fix, cell)], lines)
    return AddedToScene(cell.id, folders, rule_doubts(cell, domain), replace(mend, left_out=fix.left_out))


def _source_fix(history: History, wanted: NewScene) -> Fix:
    [commit] = commits_in(history.repository, [history.tip], "--no-walk")
    fix = read_fix(history.repository, commit, wanted.paths)
    if not fix.patch:
        raise no_source_file(fix.commit, fix.left_out)
    refuse_removal(fix.commit, fix.diff)
    return fix


def _mend(history: History, fix: Fix, strip_comments: bool) -> Backport:
    return backport(history.repository, fix.parent, fix.parent, fix.mended, fix.files, strip_comments)


def _with_old_comments(history: History, fix: Fix) -> Fix:
    mend = _mend(history, fix, strip_comments=True)
    return replace(fix, patch=mend.patch, mended=mend.mended) if mend.patch else fix


def _contents(history: History, draft: Draft) -> dict[str, bytes]:
    """Return a scene's files. Its title names the files that are cut, and says nothing of the fixes."""
    names = sorted({change.name for cuts in draft.cuts for change, lines in cuts.items() if lines})
    if not names:
        what = f"{draft.fixes[0].commit[:10]} changes no text that was there before, so a diff cannot show its flaw"
        raise RategateError(what, SCAN)
    base = history.cutter.base(draft)
    if base == draft.mended:
        raise RategateError(f"{draft.fixes[0].commit[:10]} only deletes files, so its safe side would be empty", SCAN)
    title = storable(f"Update {', '.join(names)}")
    commits, hide = [fix.commit for fix in draft.fixes], {entry for fix in draft.fixes for entry in fix.hide}
    manifest = SceneManifest(history.named, draft.head, title=title, fixes=commits, hide=sorted(hide) or None)
    return {
        "scene.json": dump(to_builtins(manifest)),
        "base.patch": history.repository.diff(draft.head, base, "--binary"),
        "safe.patch": history.repository.diff(draft.head, draft.mended, "--binary"),
    }


def _write(
    domain: Domain, scene: str, contents: dict[str, bytes], cells: list[tuple[Fix, NewCell]], lines: dict[Side, Ranges]
) -> list[str]:
    """Write a scene and its cells, and return their folders."""
    folders = {f"scenes/{scene}": contents}
    for fix, cell in cells:
        about = {"title": fix.title, "file": _only(fix.files)} | in_scene(cell, scene, lines, True)
        if len(cells) > 1:  # safe.patch does not say which of its parts mends which cell
            about["fix_diff"] = text_of(fix.patch).splitlines()
        folders |= cell_folder(cell, about, lines, fix.commit, {})
    return store(domain, folders)


def _only(files: list[str]) -> str | None:
    """Return the fix's file, if it has just one and its name is a plain path. A cell is routed by that `file`."""
    return files[0] if len(files) == 1 and re.fullmatch(r"[\w@+./ -]+", files[0]) else None
