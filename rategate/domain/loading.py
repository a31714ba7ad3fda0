"""Read a domain's folder into values, collecting each fault instead of stopping at the first."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from rategate import limits
from rategate.domain import manifests
from rategate.domain.binds import expand
from rategate.domain.manifests import Canonical, DetectorManifest, FlawClass, M, SolutionManifest, Taxonomy
from rategate.domain.model import Artifact, Cell, Detector, Domain, Solution, artifact_hash, setting_hashes
from rategate.domain.overrulings import Overruling
from rategate.domain.rules import Match, Rule
from rategate.errors import FileError, RategateError
from rategate.storage.parsing import convert, digest, parse, sha256
from rategate.storage.tree import Tree
from rategate.terms import AXIS_OF, Axis
from rategate.wording import restore, some

if TYPE_CHECKING:
    from rategate.domain.adapters import Known

T = TypeVar("T", Cell, Detector, Solution)


def load_domain(tree: Tree, name: str) -> Domain:
    folder = f"domains/{name}"
    return load_parts(tree, folder, f"{folder}/corpus", f"{folder}/detectors")


def load_parts(tree: Tree, folder: str, corpus: str, detectors: str) -> Domain:
    reader = _Reader(tree)
    cells = reader.each("corpus", corpus, reader.cell)
    if not cells and not reader.problems["corpus"]:
        empty = FileError(corpus, "the corpus is empty", "add a cell with `rategate add`", "empty_corpus")
        reader.problems["corpus"].append(empty)
    found = reader.each("detectors", detectors, reader.detector)
    for detector in found.values():
        if unknown := sorted(detector.skip.keys() - cells.keys()):
            reader.warnings.append(f"{detector.id} skips {some(unknown)}, which is not a cell")
    overrulings, overruling_files = reader.overrulings(f"{folder}/overrulings")
    return Domain(
        tree=tree,
        folder=folder,
        cells=cells,
        detectors=found,
        taxonomy=reader.taxonomy(f"{folder}/taxonomy.json"),
        solutions=list(reader.each("solutions", f"{folder}/solutions", reader.solution).values()),
        overrulings=overrulings,
        overruling_files=overruling_files,
        problems=reader.problems,
        warnings=reader.warnings,
        inputs=reader.inputs,
        flags=_flags(tree, folder),
    )


class _Reader:
    """One reading of one domain. What it read, and what was wrong, become part of the Domain."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.warnings: list[str] = []
        self.inputs: dict[str, str] = {}
        self.problems: dict[str, list[RategateError]] = defaultdict(list)

    def each(self, part: str, parent: str, load: Callable[[str, str], T]) -> dict[str, T]:
        problems = self.problems[part]
        try:
            names = self.tree.folders(parent)
        except FileError as problem:
            problems.append(problem)
            return {}
        found: dict[str, T] = {}
        for name in names:
            try:
                item = load(f"{parent}/{name}", name)
                _check_id(item, found)
                found[item.id] = item
            except FileError as problem:
                problems.append(problem)
        return found

    def taxonomy(self, path: str) -> list[FlawClass] | None:
        try:
            if self.tree.exists(path):
                return self._manifest(path, Taxonomy).classes
        except FileError as problem:
            self.problems["taxonomy"].append(problem)
        return None

    def overrulings(self, folder: str) -> tuple[dict[str, Overruling], dict[str, str]]:
        """Each overruling, and its file, by roll."""
        found: dict[str, Overruling] = {}
        paths: dict[str, str] = {}
        problems = self.problems["overrulings"]
        try:
            for path in (f"{folder}/{name}" for name in self.tree.walk(folder) if name.endswith(".json")):
                overruling = self._manifest(path, Overruling)
                if overruling.roll in found:
                    raise FileError(path, f"overrules the same roll as {paths[overruling.roll]}", "`git rm` one")
                found[overruling.roll], paths[overruling.roll] = overruling, path
        except FileError as problem:
            problems.append(problem)
        return found, paths

    def cell(self, folder: str, name: str) -> Cell:
        entries = self.tree.entries(folder)
        canonical = self._manifest(f"{folder}/canonical.json", Canonical)
        sides = _sides(folder, list(entries))
        # One name for both sides, or the name would tell them apart.
        first = next(iter(sides.values()), "vuln")
        file = canonical.file or "artifact" + first[len("vuln") :]
        artifacts = {}
        for axis, entry in sides.items():
            path = f"{folder}/{entry}"
            if entries[entry] != "file" and self.tree.is_folder(path):
                artifacts[axis] = self._folder_artifact(path, file)
            else:
                data = self._read(path, limits.ARTIFACT_BYTES)
                artifacts[axis] = Artifact({file: data}, False, artifact_hash({file: data}))
        rule = _rule(canonical)
        if isinstance(rule, Match) and (rule.lines or rule.files):
            rule = _placed(rule, artifacts, file, f"{folder}/canonical.json")
        return Cell(canonical.id or name, folder, canonical.class_id, file, rule, artifacts, canonical.sides)

    def detector(self, folder: str, name: str) -> Detector:
        path = f"{folder}/detector.json"
        manifest = self._manifest(path, DetectorManifest)
        adapter = self._adapter(path, manifest.adapter)
        prompt_path = manifest.prompt and self.tree.name(f"{folder}/{manifest.prompt}")
        prompt = None
        prompt_sha256 = manifest.prompt_sha256 and manifest.prompt_sha256.lower()
        if prompt_path and self.tree.exists(prompt_path):
            prompt = self._read(prompt_path, limits.ARTIFACT_BYTES)
            prompt_sha256 = sha256(prompt)
        elif prompt_path and not prompt_sha256:
            fix = f"run {restore(prompt_path)}, or pin its hash in `prompt_sha256`"
            raise FileError(path, f"its prompt {prompt_path} is missing", fix)
        copy_names = self._bound(folder, manifest.binds or [])
        binds = {name: self._read(self.tree.name(f"{folder}/{name}"), limits.ARTIFACT_BYTES) for name in copy_names}
        for unbound in self._unbound(folder, adapter, [*copy_names, manifest.prompt or ""]):
            self.warnings.append(f"{path}: its command names {unbound}, so add that to `binds`, or edits go unseen")
        settings = setting_hashes(adapter, binds)
        own_files = list(self.tree.walk(f"{folder}/cells"))
        return Detector(
            id=manifest.id or name,
            folder=folder,
            covers=manifest.covers,
            globs=manifest.files,
            skip=manifest.skip,
            k=manifest.k,
            settle=manifest.settle,
            prompt_path=prompt_path,
            prompt=prompt,
            prompt_sha256=prompt_sha256,
            binds=binds,
            copy_names=copy_names,
            adapter=adapter,
            settings=settings,
            settings_sha256=digest(settings),
            own_cells=self._own_cells(f"{folder}/cells", own_files),
            ships_safe=any(re.search(r"(?i)(^|/)safe([./]|$)", file) for file in own_files),
        )

    def solution(self, folder: str, name: str) -> Solution:
        manifest = self._manifest(f"{folder}/solution.json", SolutionManifest)
        ships_cells = any(file.rpartition("/")[2][0] != "." for file in self.tree.walk(f"{folder}/cells"))
        return Solution(manifest.id or name, folder, manifest.covers, ships_cells)

    def _folder_artifact(self, folder: str, file: str) -> Artifact:
        files = {}
        size = 0
        for inner in self.tree.walk(folder):
            data = files[f"{file}/{inner}"] = self._read(f"{folder}/{inner}", limits.ARTIFACT_BYTES)
            size += len(data)
            if size > limits.ARTIFACT_BYTES:
                raise FileError(folder, f"is larger than {limits.in_words(limits.ARTIFACT_BYTES)}")
        if not files:
            raise FileError(folder, "is an empty folder", "fill it or remove it")
        return Artifact(files, True, artifact_hash(files))

    def _adapter(self, path: str, raw: dict[str, Any] | None) -> "Known | None":
        if raw is None:
            return None
        from rategate.domain.adapters import Known  # a domain of imported rolls starts sooner without them

        try:
            adapter: Known = convert(raw, Known)
            warnings = manifests.unknown_keys(raw, type(adapter), "adapter")
        except ValueError as error:
            raise FileError(path, f"in `adapter`, {error}") from None
        self.warnings += [f"{path}: {warning}" for warning in warnings]
        return adapter

    def _bound(self, folder: str, entries: list[str]) -> dict[str, str]:
        copy_names: dict[str, str] = {}
        for entry in entries:
            found = expand(self.tree, folder, entry)
            if not found:
                self.warnings.append(f"{folder}/detector.json: `{entry}` in `binds` matches no file")
            copy_names |= found
        return copy_names

    def _unbound(self, folder: str, adapter: "Known | None", hashed: list[str]) -> Iterator[str]:
        known = set(map(posixpath.normpath, hashed))
        for name in adapter.own_files() if adapter else ():
            try:
                files = expand(self.tree, folder, name)
            except FileError:  # it lies outside the repository
                files = {name: name}
            if not known.issuperset(map(posixpath.normpath, files)):
                yield name

    def _own_cells(self, folder: str, files: list[str]) -> set[str]:
        """Every name that a detector's conformance cells go by, so that a record naming one can be told so."""
        names = set()
        for file in files:
            parts = file.split("/")
            names.add(parts[0] if len(parts) > 1 else file.partition(".")[0])
            if parts[-1] == "canonical.json":
                path = f"{folder}/{file}"
                with suppress(FileError):
                    names.add(self._manifest(path, Canonical).id or path.split("/")[-2])
        return names

    def _manifest(self, path: str, kind: type[M]) -> M:
        try:
            manifest, warnings = manifests.read(parse(self._read(path, limits.MANIFEST_BYTES)), kind)
        except ValueError as error:
            raise FileError(path, str(error)) from None
        for warning in warnings:
            self.warnings.append(f"{path}: {warning}")
        return manifest

    def _read(self, path: str, limit: int) -> bytes:
        data = self.tree.read(path, limit)
        self.inputs[path] = sha256(data)
        return data


def _flags(tree: Tree, folder: str) -> list[str]:
    flags = []
    if tree.flag:
        flags += ["--root", tree.flag]
    if folder.startswith("domains/") and len(tree.domains()) > 1:
        flags += ["--domain", folder.removeprefix("domains/")]
    return flags


def _check_id(item: T, found: dict[str, T]) -> None:
    if re.search("[\ud800-\udfff]", item.id):
        raise FileError(item.folder, "its id is not valid Unicode", "give it another `id`")
    if item.id in found:
        what = f"has the id {item.id}, as does {found[item.id].folder}"
        raise FileError(item.folder, what, "change one", "duplicate_id")


def _sides(folder: str, entries: list[str]) -> dict[Axis, str]:
    """The file or folder that holds each side."""
    sides = {}
    for side, axis in AXIS_OF.items():
        named = [name for name in entries if name.lower().partition(".")[0] == side]
        if len(named) > 1:
            raise FileError(folder, f"holds both {named[0]} and {named[1]}", "keep one")
        if named:
            sides[axis] = named[0]
    return sides


def _rule(canonical: Canonical) -> Rule | None:
    if canonical.match and canonical.match.given().keys() - {"within"}:
        return canonical.match
    return (canonical.canonical_symbol or "").strip() or None


def _placed(rule: Match, artifacts: dict[Axis, Artifact], file: str, path: str) -> Match:
    """A side with no ranges could never be raised. In a folder, paths count from that folder."""
    for axis, artifact in artifacts.items():
        if rule.lines and axis.side not in rule.lines:
            raise FileError(path, f"`match.lines` has no range for {axis.side}", "add one")
        if rule.lines and len(artifact.files) > 1 and not isinstance(rule.lines[axis.side], dict):
            raise FileError(path, f"{axis.side} is a folder", 'give its `match.lines` by file: {"a.py": [[10, 14]]}')
    if not any(artifact.is_folder for artifact in artifacts.values()):
        return rule
    lines = dict(rule.lines or {})
    for side, places in lines.items():
        if isinstance(places, dict):
            lines[side] = {name.removeprefix(f"{file}/"): ranges for name, ranges in places.items()}
    files = [glob.removeprefix(f"{file}/") for glob in rule.files or ()]
    return replace(rule, files=files or None, lines=lines or None)
