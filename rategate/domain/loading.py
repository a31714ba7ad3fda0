"""Read a domain's folder into values, collecting each fault instead of stopping at the first."""

from collections.abc import Iterable
from functools import partial

from rategate.domain.cells import read_cell
from rategate.domain.detectors import read_detector, read_judge
from rategate.domain.judgements import Judge, Judgement, Judgements
from rategate.domain.manifests import SolutionManifest, Taxonomy
from rategate.domain.model import Cell, Domain, Solution
from rategate.domain.overrulings import Overruling
from rategate.domain.reader import Reader
from rategate.domain.scenes import read_scene
from rategate.errors import FileError
from rategate.storage.lines import LineFiles
from rategate.storage.tree import Tree
from rategate.wording import some


def load_domain(tree: Tree, name: str, known: Iterable[Cell] = ()) -> Domain:
    """`known` has cells that the caller has read already, and that this tree holds byte for byte."""
    folder = f"domains/{name}"
    return load_parts(tree, folder, f"{folder}/corpus", f"{folder}/detectors", known)


def load_parts(tree: Tree, folder: str, corpus: str, detectors: str, known: Iterable[Cell] = ()) -> Domain:
    reader = Reader(tree)
    scenes = reader.each("corpus", f"{folder}/scenes", read_scene)
    cells = reader.each("corpus", corpus, partial(read_cell, scenes=scenes), known)
    if not cells and not reader.problems["corpus"]:
        empty = FileError(corpus, "the corpus is empty", "add a cell with `rategate add`", "empty_corpus")
        reader.problems["corpus"].append(empty)
    found = reader.each("detectors", detectors, read_detector)
    for detector in found.values():
        if unknown := sorted(detector.manifest.skip.keys() - cells.keys()):
            reader.warnings.append(f"{detector.id} skips {some(unknown)}, which is not a cell")
    overrulings, overruling_files = _overrulings(reader, f"{folder}/overrulings")
    judge = reader.optional("detectors", f"{folder}/judge.json", lambda: read_judge(reader, folder))
    path = f"{folder}/taxonomy.json"
    return Domain(
        tree=tree,
        folder=folder,
        cells=cells,
        scenes=scenes,
        detectors=found,
        taxonomy=reader.optional("taxonomy", path, lambda: reader.manifest(path, Taxonomy).classes),
        judge=judge,
        judgements=_judgements(reader, f"{folder}/judgements", judge),
        solutions=list(reader.each("solutions", f"{folder}/solutions", _solution).values()),
        overrulings=overrulings,
        overruling_files=overruling_files,
        problems=reader.problems,
        warnings=reader.warnings,
        sources=reader.sources,
        flags=_flags(tree, folder),
    )


def _judgements(reader: Reader, folder: str, judge: Judge | None) -> Judgements:
    """A file's name begins with its time, so the earlier come first."""
    found, files = Judgements(), LineFiles(reader.tree, "judgement", hashed=True)
    current = set(judge.hashes.values()) if judge else set()
    for name in files.below(folder):
        for batch in files.batches(name, Judgement):
            for judgement in batch:
                if judgement.judge in current:
                    found.add(judgement)
    found.files = files.inputs
    reader.problems["detectors"] += files.problems
    reader.warnings += files.warnings
    return found


def _solution(reader: Reader, folder: str, name: str) -> Solution:
    manifest = reader.manifest(f"{folder}/solution.json", SolutionManifest)
    ships_cells = any(file.rpartition("/")[2][0] != "." for file in reader.tree.walk(f"{folder}/cells"))
    return Solution(manifest.id or name, folder, manifest.covers, ships_cells)


def _overrulings(reader: Reader, folder: str) -> tuple[dict[str, Overruling], dict[str, str]]:
    """Each overruling, and its file, by roll."""
    found: dict[str, Overruling] = {}
    paths: dict[str, str] = {}
    problems = reader.problems["overrulings"]
    try:
        for path in (f"{folder}/{name}" for name in reader.tree.walk(folder) if name.endswith(".json")):
            overruling = reader.manifest(path, Overruling)
            if overruling.name in found:
                raise FileError(path, f"overrules the same roll as {paths[overruling.name]}", "`git rm` one")
            found[overruling.name], paths[overruling.name] = overruling, path
    except FileError as problem:
        problems.append(problem)
    return found, paths


def _flags(tree: Tree, folder: str) -> list[str]:
    flags = []
    if tree.flag:
        flags += ["--root", tree.flag]
    if folder.startswith("domains/") and len(tree.domains()) > 1:
        flags += ["--domain", folder.removeprefix("domains/")]
    return flags
