"""`add --scene` and `add --in`: a scene from a repository's history, and the cells in it.

A scene is a whole checkout, for a reviewer of pull requests or a scanner of repositories. It stores only commit ids
and a patch that mends it, so the code itself stays in its own repository. Several cells may share one scene, and one
call then measures them all.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from rategate.corpus.backport import Backport, Ranges, backport, changed_lines, suspects
from rategate.corpus.cells import NewCell, cell_folder, domain_for, rule_doubts
from rategate.corpus.credentials import refuse_removal, refuse_written_back
from rategate.corpus.fixes import known_commit, parent_of
from rategate.corpus.storing import store
from rategate.gate.errors import FileError, GitError, RategateError, UsageError
from rategate.gate.manifests import SceneManifest
from rategate.gate.parsing import dump
from rategate.gate.terms import Side, some
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.checkouts import open_scene
from rategate.history.locks import scratch
from rategate.history.scratch_repository import is_url, objects_of, repository_of


class NewScene(Struct, frozen=True):
    repo: str | None = None
    fix: str | None = None
    introduced_by: str | None = None
    head: str | None = None
    base: str | None = None
    paths: Sequence[str] = ()


class AddedToScene(Struct):
    scene: str
    folders: list[str]
    warnings: list[str]
    backport: Backport = field(default_factory=Backport)
    suspects: Sequence[str] = ()  # for --introduced-by
    fix: str | None = None


def add_scene(tree: Tree, domain_name: str, cell: NewCell, wanted: NewScene) -> AddedToScene:
    domain = domain_for(tree, domain_name, cell)
    folder = f"{domain.folder}/scenes/{cell.id}"
    if tree.exists(folder):
        raise FileError(folder, f"the scene {cell.id} exists already", f"choose another id, or give --in {cell.id}")
    refs = [ref for ref in (wanted.fix, wanted.introduced_by, wanted.head, wanted.base) if ref]
    repo = repository_of(wanted.repo, Path.cwd() if wanted.repo else tree.root, refs)
    manifest = _manifest(repo, wanted, tree)
    head, fix = str(manifest.head), wanted.fix and known_commit(repo, wanted.fix)
    mended = Backport()
    lines: dict[Side, Ranges] = {}
    warnings = rule_doubts(cell, domain)
    with scratch() as temporary:
        repository = open_scene(manifest, tree.root, temporary / "repository")
        if fix:
            mended = backport(repository, head, parent_of(repo, fix), fix, wanted.paths, cell.excerpt.strip_comments)
            if _merge_base(repo, head, fix) == fix or not (mended.patch or mended.conflicts):
                what = f"{head[:10]} has the fix {fix[:10]} already, or the fix changes no code, so there is no flaw"
                raise RategateError(what, "name a fix to code, and a commit from before it")
            shown = repository.readable_diff(head, mended.mended) if mended.patch else b""
            refuse_removal(fix, shown)
            refuse_written_back(tree.root, shown)
            if manifest.base and set(mended.files).isdisjoint(repository.changed(manifest.base, head)):
                warnings.append(f"the change never touches {some(mended.files)}, so its diff may not show the flaw")
            lines = {"vuln": mended.flawed}
            if mended.patch:
                lines = changed_lines(repository, head, mended.patch, mended.hide)
    is_scan = not wanted.introduced_by and not wanted.head
    blamed = suspects(repo, head, lines["vuln"]) if is_scan else []
    about = in_scene(cell, cell.id, lines, mended.patch is not None)
    if fix:
        about["title"] = _message(repo, fix)[0]
    messages = about.get("title"), manifest.title, manifest.description
    refuse_written_back(tree.root, *(message.encode() for message in messages if message))
    contents = {"scene.json": dump(msgspec.to_builtins(replace(manifest, hide=sorted(set(mended.hide)) or None)))}
    if mended.patch:
        contents["safe.patch"] = mended.patch
    folders = store(domain, {f"scenes/{cell.id}": contents} | cell_folder(cell, about, lines, fix, {}))
    return AddedToScene(cell.id, folders, warnings, mended, blamed, fix)


def add_in_scene(tree: Tree, domain_name: str, cell: NewCell, name: str, paths: Sequence[str] = ()) -> AddedToScene:
    domain = domain_for(tree, domain_name, cell)
    scene = domain.scenes.get(name)
    if scene is None:
        raise UsageError(f"no scene is named {name}", "make it with `rategate add --scene`")
    lines = {}
    if cell.match_lines and scene.patch and scene.manifest.head:
        with scratch() as temporary:
            repository = open_scene(scene.manifest, tree.root, temporary / "repository")
            lines = changed_lines(repository, scene.manifest.head, scene.patch, scene.manifest.hide, paths)
    warnings = rule_doubts(cell, domain)
    if scene.patch and not cell.trap:
        warnings.insert(0, 'if the scene\'s patch does not mend this flaw, give the cell "sides": ["vuln"]')
    about = in_scene(cell, name, lines, scene.patch is not None or not scene.manifest.head)
    return AddedToScene(name, store(domain, cell_folder(cell, about, lines, None, {})), warnings)


def repo_named(repo: Path, given: str | None, tree: Tree) -> str | None:
    """Return a manifest's `repo`: a URL as given, a path from the tree's root, or None for its own repository."""
    if not given or is_url(given):
        return given
    is_our_own = (tree.top / ".git").exists() and objects_of(repo) == objects_of(tree.root)
    return None if is_our_own else Path(os.path.relpath(repo, tree.root)).as_posix()


def _manifest(repo: Path, wanted: NewScene, tree: Tree) -> SceneManifest:
    """Return a new scene's manifest. A scan gets no title, since the fix's title would give the flaw away."""
    named = repo_named(repo, wanted.repo, tree)
    if not wanted.introduced_by and not wanted.head:
        return SceneManifest(named, parent_of(repo, known_commit(repo, str(wanted.fix))))
    head = known_commit(repo, str(wanted.introduced_by or wanted.head))
    if not wanted.introduced_by and not wanted.base:
        return SceneManifest(named, head)
    base = _merge_base(repo, head, known_commit(repo, wanted.base)) if wanted.base else parent_of(repo, head)
    if base is None:
        what = f"{wanted.base} and {wanted.head} share no commit here"
        raise RategateError(what, "correct --base; in a shallow clone, run `git fetch --unshallow`")
    if base == head:
        what = f"{wanted.base} has all of {wanted.head} already, so there is no change to review"
        raise RategateError(what, "give --base a commit from before the change")
    return SceneManifest(named, head, base, *_message(repo, head))


def _message(repo: Path, commit: str) -> tuple[str | None, str | None]:
    """Return a commit's title and its description."""
    message = git.run(repo, "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s%n%b", commit)
    title, _, description = message.decode(errors="replace").partition("\n")
    return title or None, description.strip() or None


def _merge_base(repo: Path, one: str, other: str) -> str | None:
    with suppress(GitError):
        return git.line(repo, "merge-base", one, other)
    return None


def in_scene(cell: NewCell, scene: str, lines: dict[Side, Ranges], has_safe_side: bool) -> dict[str, Any]:
    """Return the keys that tie a cell to its scene. A trap has only a safe side, which is the scene's head."""
    if cell.match_lines and (cell.trap or not lines or not all(lines.values())):
        what = "--match lines needs the lines that a fix changes, and this cell is a trap or has no fix that applies"
        raise RategateError(what, "give the rule with --symbol or --says")
    if cell.trap:
        return {"scene": scene, "sides": ["safe"]}
    return {"scene": scene, "sides": None if has_safe_side else ["vuln"]}
