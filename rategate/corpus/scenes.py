"""`add --scene` and `add --in`: a scene from a repository's history, and the cells in it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from rategate.corpus.backport import Backport, Ranges, backport, changed_lines, suspects
from rategate.corpus.cells import NewCell, domain_for, rule_doubts, rule_of
from rategate.corpus.fixes import known_commit, parent_of
from rategate.gate.errors import FileError, RategateError, UsageError
from rategate.gate.manifests import SceneManifest
from rategate.gate.model import Domain
from rategate.gate.parsing import dump
from rategate.gate.terms import Side
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.checkouts import open_scene
from rategate.history.locks import scratch
from rategate.history.scratch_repository import is_url, objects_of, repository_of
from rategate.history.writing import create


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
    carried: Backport = field(default_factory=Backport)
    suspects: list[str] = field(default_factory=list)  # for --introduced-by
    warnings: list[str] = field(default_factory=list)


def add_scene(tree: Tree, domain_name: str, cell: NewCell, wanted: NewScene) -> AddedToScene:
    domain = domain_for(tree, domain_name, cell)
    folder = f"{domain.folder}/scenes/{cell.id}"
    if tree.exists(folder):
        raise FileError(folder, f"the scene {cell.id} exists already", f"choose another id, or give --in {cell.id}")
    refs = [ref for ref in (wanted.fix, wanted.introduced_by, wanted.head, wanted.base) if ref]
    repo = repository_of(wanted.repo, Path.cwd() if wanted.repo else tree.root, refs)
    manifest = _manifest(repo, wanted, tree)
    head, added = str(manifest.head), AddedToScene(cell.id, [folder])
    fix = wanted.fix and known_commit(repo, wanted.fix)
    lines: dict[Side, Ranges] = {}
    with scratch() as temporary:
        workshop = open_scene(manifest, tree.root, temporary / "workshop")
        if fix:
            added.carried = backport(
                workshop, head, parent_of(repo, fix), fix, list(wanted.paths), cell.shape.strip_comments
            )
            patch = added.carried.patch
            lines = changed_lines(workshop, head, patch) if patch else {"vuln": added.carried.flawed}
    if fix and not wanted.introduced_by and not wanted.head:
        added.suspects = suspects(repo, head, lines["vuln"])
    canonical = _canonical(cell, cell.id, lines, added.carried.patch is not None) | {"fix_sha": fix}
    contents = {"scene.json": dump(msgspec.to_builtins(manifest))}
    if added.carried.patch:
        contents["safe.patch"] = added.carried.patch
    create(tree, folder, contents)
    return _with_cell(domain, cell, canonical, added)


def add_in_scene(tree: Tree, domain_name: str, cell: NewCell, name: str, paths: Sequence[str] = ()) -> AddedToScene:
    domain = domain_for(tree, domain_name, cell)
    scene = domain.scenes.get(name)
    if scene is None:
        raise UsageError(f"no scene is named {name}", "make it with `rategate add --scene`")
    lines = {}
    if cell.match_lines and scene.patch and scene.manifest.head:
        with scratch() as temporary:
            workshop = open_scene(scene.manifest, tree.root, temporary / "workshop")
            lines = changed_lines(workshop, scene.manifest.head, scene.patch, paths)
    added = AddedToScene(name, [])
    if scene.patch and not cell.trap:
        added.warnings.append('if the scene\'s patch does not mend this flaw, give the cell "sides": ["vuln"]')
    mended = scene.patch is not None or not scene.manifest.head
    return _with_cell(domain, cell, _canonical(cell, name, lines, mended), added)


def _manifest(repo: Path, wanted: NewScene, tree: Tree) -> SceneManifest:
    """A scan of the fix's parent gets no title, since the fix's own would give it away."""
    named = wanted.repo
    if named and not is_url(named):
        named = None if objects_of(repo) == _own_objects(tree) else Path(os.path.relpath(repo, tree.root)).as_posix()
    if not wanted.introduced_by and not wanted.head:
        return SceneManifest(named, parent_of(repo, known_commit(repo, str(wanted.fix))))
    head = known_commit(repo, str(wanted.introduced_by or wanted.head))
    base = parent_of(repo, head) if wanted.introduced_by else wanted.base and known_commit(repo, wanted.base)
    if base is None:
        return SceneManifest(named, head)
    message = git.run(repo, "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s%n%b", head)
    title, _, description = message.decode(errors="replace").partition("\n")
    return SceneManifest(named, head, base, title or None, description.strip() or None)


def _own_objects(tree: Tree) -> Path | None:
    return objects_of(tree.root) if (tree.top / ".git").exists() else None


def _canonical(cell: NewCell, scene: str, lines: dict[Side, Ranges], mended: bool) -> dict[str, Any]:
    """A trap with no rule is raised by any finding."""
    if cell.match_lines and (cell.trap or not lines or not all(lines.values())):
        what = "--match lines finds no changed lines to go by, in a trap or where no fix applies"
        raise RategateError(what, "give the rule with --symbol or --says")
    match = rule_of(cell, {"lines": lines}) or (cell.trap and not cell.symbol and {"any": True})
    sides = None if mended else ["vuln"]
    if cell.trap:
        sides = ["safe"]
    canonical = {"id": cell.id, "class": cell.class_id, "scene": scene, "sides": sides}
    return canonical | {"canonical_symbol": cell.symbol, "match": match}


def _with_cell(domain: Domain, cell: NewCell, canonical: dict[str, Any], added: AddedToScene) -> AddedToScene:
    folder = f"{domain.folder}/corpus/{cell.id}"
    create(domain.tree, folder, {"canonical.json": dump({key: value for key, value in canonical.items() if value})})
    added.folders.append(folder)
    added.warnings += rule_doubts(cell, domain)
    return added
