"""The checkout in which a detector reviews a scene.

A *stage* is one side of a scene as two commits, made once for all of its rolls. Each roll then gets a repository
of its own with just those commits. Nothing in it may give the answer away: not the later history, not the
corpus, and no date, name or packing that tells the flawed side from the patched one.
"""

import os
import posixpath
import re
import shlex
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from rategate.gate import limits
from rategate.gate.errors import FileError, GitError, RategateError
from rategate.gate.evidence import storable
from rategate.gate.manifests import KnownAgent, SceneManifest
from rategate.gate.model import Cell, Detector, Scene
from rategate.gate.terms import Axis, SceneSide, some
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.git import MOMENT, SUBMODULE, Blob
from rategate.history.hiding import without_hidden
from rategate.history.locks import remove
from rategate.history.scratch_repository import ScratchRepository, init_repository, is_url, objects_of, repository_of
from rategate.history.writing import lay_out

LFS_POINTER = "^version https://git-lfs.github.com/spec/"
ANSWERS = re.compile(r"((?:.*/)?)domains/([^/]+)/corpus/[^/]+/canonical\.json")
OF_A_DOMAIN = re.compile(  # rategate's own data, which a commit may have changed too, and where no flaw lies
    r"(^|/)domains/[^/]+/((corpus|scenes|detectors|recall|rolls|judgements|overrulings|rechecks|fixes)/|judge\.json)"
)
BRANCH = "review"
OR_SHOW_IT = "narrow the detector's `binds` or `instructions`, or have it `skip` the cell"


class Stage(Struct, frozen=True, eq=False):
    scratch: ScratchRepository
    main: str
    tip: str  # the same, if the scene has no base
    title: str
    description: str
    diff: bytes
    names: set[str]  # of the scene's own files
    warnings: list[str]


def stage_of(
    scene: Scene, side: SceneSide, detector: Detector, tree: Tree, folder: Path, cells: Iterable[Cell]
) -> Stage:
    """Make one side of a scene as a detector will see it. Any fault of the scene is raised here, before a call."""
    try:
        return _stage(scene, side, detector, tree, folder, cells)
    except FileError:
        raise
    except RategateError as error:
        raise FileError(f"{scene.folder}/scene.json", error.what, error.fix) from None


def open_scene(manifest: SceneManifest, root: Path, folder: Path) -> ScratchRepository:
    """Return a scratch repository that has the scene's commits."""
    commits = [commit for commit in (manifest.head, manifest.base) if commit]
    repo = repository_of(manifest.repo, root, commits)
    scratch = ScratchRepository(folder, objects_of(repo), commits[0])
    if missing := [commit for commit in commits if not scratch.has(commit)]:
        if manifest.repo and is_url(manifest.repo):
            raise RategateError(f"{manifest.repo} has no commit {missing[0]}", "name a `repo` that has it")
        fetch = shlex.join(["git", "-C", os.path.relpath(repo), "fetch", "origin", *missing])
        ways = "in a shallow clone `git fetch --unshallow` will do, and after a squash merge the pull request's ref"
        rewritten = "If the history was rewritten, write the commit's new id here"
        if manifest.fixes:
            rewritten += ", or have `rategate add --from-history 1 --dry-run` say how to make the scenes anew"
        fix = f"run `{fetch}`; {ways}. {rewritten}"
        raise RategateError(f"the commit {missing[0]} is not in its repository", fix)
    return scratch


def _stage(scene: Scene, side: SceneSide, detector: Detector, tree: Tree, folder: Path, cells: Iterable[Cell]) -> Stage:
    manifest, head = scene.manifest, str(scene.manifest.head)
    scratch = open_scene(manifest, tree.root, folder)
    own = _is_own(manifest, tree, folder)
    bound = {detector.copy_names[name]: scratch.blob("100755", data) for name, data in detector.binds.items()}
    written = {"head": head}
    if scene.patch is not None:
        written["patched"] = _patched(scratch, scene, "safe.patch", scene.patch)
    if not scene.is_scan:
        written["base"] = manifest.base or _patched(scratch, scene, "base.patch", scene.base_patch)
    written = {role: without_hidden(scratch, version, manifest.hide) for role, version in written.items()}
    hidden = set(manifest.hide or ())
    shown = {}
    for role, version in written.items():  # without the answers, and with today's version of what is bound
        names = _whole(scratch, version)
        folders = (*_bound_folders(detector), *(_answers(names, tree) if own else ()))
        gone = [name for name in names if f"{name}/".startswith(folders)]
        if isinstance(detector.adapter, KnownAgent):
            gone += filter(detector.instructions.claims, names)
        changes = dict.fromkeys(gone) | bound
        hidden.update(changes)
        shown[role] = scratch.edited(version, changes)
    _refuse_hidden_flaws(scratch, cells, written, hidden, detector)
    after = shown[side]
    if after == shown.get("base") or shown["head"] == shown.get("patched"):
        alike = f"{side} and base" if after == shown.get("base") else "head and patched"
        what = f"{detector.id} would see no difference between {alike}"
        raise RategateError(what, f"correct the scene's commits or patches, {OR_SHOW_IT}")
    title, description = manifest.title or "", manifest.description or ""
    message = f"{title or 'Update'}\n\n{description}".strip().replace("\0", "") + "\n"
    if scene.is_scan:
        main = tip = scratch.line("commit-tree", after, stdin=storable(message).encode())
    else:
        main = scratch.line("commit-tree", shown["base"], stdin=b"Initial commit\n")
        tip = scratch.line("commit-tree", after, "-p", main, stdin=storable(message).encode())
    files = scratch.files(after)
    diff = scratch.readable_diff(main, tip)
    warnings = list(_not_supplied(scratch, after, files, scene))
    return Stage(scratch, main, tip, title, description, diff, files.keys() - bound.keys(), warnings)


def _refuse_hidden_flaws(
    scratch: ScratchRepository, cells: Iterable[Cell], written: dict[str, str], hidden: set[str], detector: Detector
) -> None:
    """Raise an error if a cell's flaw lies in a file that the checkout hides or replaces.

    A cell that names no file may lie in any file that safe.patch changes. If it has no safe side, it may lie in any
    file that the scene changes.
    """
    head = written["head"]
    changed = scratch.changed(written.get("base", head), head)
    mended = scratch.changed(head, written.get("patched", head))
    for cell in cells:
        places = cell.file_names()
        if not places and cell.counts_on(Axis.RECALL):
            places = mended if mended and cell.counts_on(Axis.PRECISION) else changed
        if unseen := sorted(name for name in hidden.intersection(places) if not OF_A_DOMAIN.search(name)):
            why = "bound files, an agent's instructions, domains/ and the scene's `hide` are replaced or hidden"
            what = f"{detector.id} would not see {some(unseen)}, where the cell {cell.id} lies: {why}"
            raise RategateError(what, f"if it lies elsewhere, give the cell that `file`; else delete it, {OR_SHOW_IT}")


def _patched(scratch: ScratchRepository, scene: Scene, name: str, patch: bytes | None) -> str:
    head = str(scene.manifest.head)
    try:
        return scratch.patched(head, patch or b"")
    except GitError as error:
        without = "has no safe side" if name == "safe.patch" else "is a scan"
        fix = f"make it again with `git diff {head[:10]}`, or delete it, so that the scene {without}"
        raise FileError(f"{scene.folder}/{name}", f"does not apply to `head`: {error.what}", error.fix or fix) from None


def _is_own(manifest: SceneManifest, tree: Tree, folder: Path) -> bool:
    """Whether the scene comes from the user's own repository, under whatever path or URL."""
    if manifest.repo is None:
        return True
    try:
        return ScratchRepository(folder / "own", objects_of(tree.root), str(manifest.head)).has(str(manifest.head))
    except RategateError:  # the user's folder is no repository
        return False


def _whole(scratch: ScratchRepository, tree: str) -> list[str]:
    """Return the names of a tree's files. Raises an error if any content is missing, or the tree is too large."""
    files = scratch.files(tree)
    if lacking := [name for name, blob in files.items() if blob.size is None and blob.mode != SUBMODULE]:
        raise RategateError(
            f"its repository lacks the content of {some(lacking)}", "run `git fetch --refetch --no-filter`"
        )
    if sum(blob.size or 0 for blob in files.values()) > limits.SCENE_BYTES:
        raise RategateError(f"its files are larger than {limits.in_words(limits.SCENE_BYTES)}", "make a folder cell")
    return list(files)


def _answers(names: list[str], tree: Tree) -> set[str]:
    """Return the paths that hold the answers: `domains/`, then and today, and the verification records."""
    hidden = {(tree.root / "domains").relative_to(tree.top).as_posix() + "/"}
    for found in filter(None, map(ANSWERS.fullmatch, names)):
        hidden |= {f"{found[1]}domains/", f"{found[1]}docs/validation/{found[2]}.html"}
    return hidden


def _bound_folders(detector: Detector) -> Iterator[str]:
    """Yield the paths that the detector's `binds` replace."""
    for entry in detector.manifest.binds or ():
        folder = re.sub(r"/\*\*(/\*)?$", "", posixpath.normpath(entry))
        yield re.sub(r"^(\.\./)+", "", folder) + "/"


def _not_supplied(scratch: ScratchRepository, tree: str, files: dict[str, Blob], scene: Scene) -> Iterator[str]:
    """Yield a warning for each kind of file whose content the checkout lacks."""
    if submodules := [name for name, blob in files.items() if blob.mode == SUBMODULE]:
        yield f"in the scene {scene.id}, submodules are empty folders: {some(submodules)}"
    with suppress(GitError):  # which is how grep finds nothing
        found = os.fsdecode(scratch.run("grep", "-lzI", "-e", LFS_POINTER, tree)).split("\0")[:-1]
        pointers = [name.partition(":")[2] for name in found]
        yield f"in the scene {scene.id}, Git LFS files are only pointers: {some(pointers)}"


class Checkouts:
    """Makes a checkout for each roll, by copying a `.git` folder that it keeps for each stage in use."""

    def __init__(self, folder: Path, most: int) -> None:
        self.folder, self.most = folder, most
        self._templates: dict[Stage, Path] = {}  # the one that was used last comes last
        self._lock = threading.Lock()

    def make(self, stage: Stage, work: Path) -> None:
        with self._lock:
            template = self._templates.pop(stage) if stage in self._templates else self._template(stage)
            self._templates[stage] = template
            shutil.copytree(template, work / ".git")
            if len(self._templates) > self.most:
                remove(self._templates.pop(next(iter(self._templates))))
        git.run(work, "checkout-index", "--all", alone=True)
        _date(work)

    def _template(self, stage: Stage) -> Path:
        """Make a stage's `.git` folder. Its index knows a file by size and time alone, so it fits every copy."""
        folder = self.folder / os.urandom(8).hex()
        init_repository(folder, stage.tip)
        fresh = "--window=0", "--no-reuse-object"  # or the way an object is packed would show where it came from
        pack = str(folder / ".git/objects/pack/pack")
        stage.scratch.run("pack-objects", "--quiet", "--revs", *fresh, pack, stdin=f"{stage.tip}\n".encode())
        branch = "main" if stage.tip == stage.main else BRANCH
        refs = {"heads/main": stage.main, "remotes/origin/main": stage.main, f"heads/{branch}": stage.tip}
        lay_out(folder / ".git", {f"refs/{name}": f"{commit}\n".encode() for name, commit in refs.items()})
        heads = {"HEAD": f"heads/{branch}", "refs/remotes/origin/HEAD": "remotes/origin/main"}
        lay_out(folder / ".git", {name: f"ref: refs/{target}\n".encode() for name, target in heads.items()})
        git.run(folder, "read-tree", stage.tip, alone=True)
        git.run(folder, "checkout-index", "--all", alone=True)
        _date(folder)
        git.run(folder, "update-index", "-q", "--refresh", alone=True)
        kept = (folder / ".git").rename(folder.with_suffix(".git"))
        remove(folder)
        return kept


def _date(folder: Path) -> None:
    """Give every file one date. The index gets a later one, or git would read every file again."""
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            os.utime(os.path.join(parent, name), (MOMENT, MOMENT), follow_symlinks=False)
    os.utime(folder, (MOMENT, MOMENT))
    os.utime(folder / ".git/index", (MOMENT + 60, MOMENT + 60))
