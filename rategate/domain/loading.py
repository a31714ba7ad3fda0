"""Read a domain's folder into values, collecting each fault instead of stopping at the first."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from rategate import limits
from rategate.domain import manifests
from rategate.domain.manifests import Canonical, DetectorManifest, Match, SolutionManifest, Taxonomy
from rategate.domain.model import Artifact, Cell, Detector, Domain, Solution, artifact_hash, setting_hashes
from rategate.storage.parsing import digest, sha256
from rategate.storage.tree import Tree
from rategate.terms import Axis, Problem

T = TypeVar("T", Cell, Detector, Solution)


def load_domain(tree: Tree, folder: Path, corpus: Path | None = None, detectors: Path | None = None) -> Domain:
    corpus, detectors = corpus or folder / "corpus", detectors or folder / "detectors"
    problems: dict[str, list[Problem]] = {"corpus": [], "detectors": [], "taxonomy": [], "solutions": []}
    cells = _load_all(tree, corpus, _cell, problems["corpus"])
    if not cells and not problems["corpus"]:
        detail = "the corpus is empty; add a cell with `rategate add`"
        problems["corpus"].append(Problem(tree.name(corpus), detail, "empty_corpus"))
    taxonomy = None
    with _collect(problems["taxonomy"]):
        if tree.exists(folder / "taxonomy.json"):
            taxonomy = manifests.load(tree, folder / "taxonomy.json", Taxonomy).classes
    return Domain(
        tree=tree,
        folder=folder,
        cells=cells,
        detectors=_load_all(tree, detectors, _detector, problems["detectors"]),
        taxonomy=taxonomy,
        solutions=list(_load_all(tree, folder / "solutions", _solution, problems["solutions"]).values()),
        problems=problems,
    )


@contextmanager
def _collect(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        problems.append(problem)


def _load_all(tree: Tree, parent: Path, load: Callable[[Tree, Path], T], problems: list[Problem]) -> dict[str, T]:
    found: dict[str, T] = {}
    homes: dict[str, Path] = {}
    with _collect(problems):
        for folder in tree.folders(parent):
            with _collect(problems):
                item = load(tree, folder)
                if re.search("[\ud800-\udfff]", item.id):
                    raise Problem(tree.name(folder), "its id is not valid Unicode; give it another `id`")
                if item.id in found:
                    detail = f"has the id {item.id}, as does {tree.name(homes[item.id])}; change one"
                    raise Problem(tree.name(folder), detail, "duplicate_id")
                found[item.id], homes[item.id] = item, folder
    return found


def _cell(tree: Tree, folder: Path) -> Cell:
    canonical = manifests.load(tree, folder / "canonical.json", Canonical)
    entries = tree.entries(folder)
    sides: dict[Axis, str] = {}
    for axis in Axis:
        named = [name for name in entries if name.lower().partition(".")[0] == axis.side]
        if len(named) > 1:
            raise Problem(tree.name(folder), f"holds both {named[0]} and {named[1]}; keep one")
        if named:
            sides[axis] = named[0]
    # One name for both sides, or the name would tell them apart.
    file = canonical.file or "artifact" + next((name[len("vuln") :] for name in sides.values()), "")
    artifacts = {axis: _artifact(tree, folder / name, file) for axis, name in sides.items()}
    return Cell(canonical.id or folder.name, canonical.class_id, file, _rule(canonical), artifacts, folder)


def _rule(canonical: Canonical) -> Match | str | None:
    if canonical.match not in (None, Match()):
        return canonical.match
    return (canonical.canonical_symbol or "").strip() or None


def _artifact(tree: Tree, path: Path, file: str) -> Artifact:
    is_folder = tree.is_folder(path)
    files: dict[str, bytes] = {}
    size = 0
    for name, member in tree.walk(path, f"{file}/") if is_folder else [(file, path)]:
        files[name] = tree.read(member, limits.ARTIFACT_BYTES)
        size += len(files[name])
        if size > limits.ARTIFACT_BYTES:
            raise Problem(tree.name(path), f"is larger than {limits.in_words(limits.ARTIFACT_BYTES)}")
    if not files:
        raise Problem(tree.name(path), "is an empty folder; fill it or remove it")
    return Artifact(files, is_folder, artifact_hash(files))


def _detector(tree: Tree, folder: Path) -> Detector:
    path = folder / "detector.json"
    manifest = manifests.load(tree, path, DetectorManifest)
    prompt_path = Path(os.path.normpath(folder / manifest.prompt)) if manifest.prompt else None
    prompt, prompt_sha256 = None, manifest.prompt_sha256 and manifest.prompt_sha256.lower()
    if prompt_path:
        if tree.exists(prompt_path):
            prompt = tree.read(prompt_path, limits.ARTIFACT_BYTES)
            prompt_sha256 = sha256(prompt)
        elif not prompt_sha256:
            fix = "restore it, or pin its hash in `prompt_sha256`"
            raise Problem(tree.name(path), f"its prompt {tree.name(prompt_path)} is missing; {fix}")
    binds = {
        name: tree.read(Path(os.path.normpath(folder / name)), limits.ARTIFACT_BYTES) for name in manifest.binds or ()
    }
    settings = setting_hashes(manifest.adapter, binds)
    own_files = dict(tree.walk(folder / "cells"))
    return Detector(
        id=manifest.id or folder.name,
        folder=folder,
        covers=manifest.covers,
        globs=manifest.files,
        prompt_path=prompt_path,
        prompt=prompt,
        prompt_sha256=prompt_sha256,
        binds=binds,
        adapter=manifest.adapter,
        settings=settings,
        settings_sha256=digest(settings),
        own_cells=_own_cells(tree, own_files),
        ships_safe=any(re.search(r"(?i)(^|/)safe([./]|$)", name) for name in own_files),
    )


def _own_cells(tree: Tree, own_files: dict[str, Path]) -> set[str]:
    """Every name that a detector's conformance cells go by, so that a record naming one can be told so."""
    names = {name.partition("/")[0] if "/" in name else name.partition(".")[0] for name in own_files}
    for path in own_files.values():
        if path.name == "canonical.json":
            with suppress(Problem):
                names.add(manifests.load(tree, path, Canonical).id or path.parent.name)
    return names


def _solution(tree: Tree, folder: Path) -> Solution:
    path = folder / "solution.json"
    manifest = manifests.load(tree, path, SolutionManifest)
    ships_cells = any(not file.name.startswith(".") for _, file in tree.walk(folder / "cells"))
    return Solution(manifest.id or folder.name, manifest.covers, ships_cells, tree.name(path))
