"""Read a domain's folder into values: its cells, scenes, detectors, judge and overrulings.

Each fault is collected, and loading goes on, so that one run shows them all. The hashes that bind a rate are made
here, from the very bytes that a detector will be given.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from rategate.gate import globs, limits
from rategate.gate.errors import FileError
from rategate.gate.evidence import LineFiles
from rategate.gate.instructions import Instructions, Search
from rategate.gate.manifests import (
    Canonical,
    Command,
    DetectorManifest,
    JudgeManifest,
    Known,
    KnownAgent,
    Overruling,
    SceneManifest,
    SolutionManifest,
    Taxonomy,
)
from rategate.gate.model import (
    Artifact,
    Cell,
    Detector,
    Domain,
    Judge,
    Judgement,
    Judgements,
    Scene,
    Solution,
    artifact_hash,
    setting_hashes,
)
from rategate.gate.parsing import digest, sha256
from rategate.gate.reader import Reader
from rategate.gate.rules import Match, Rule
from rategate.gate.terms import AXIS_OF, Axis, SceneSide, restore, some
from rategate.gate.tree import Tree


def load_domain(tree: Tree, name: str, known: Iterable[Cell] = ()) -> Domain:
    """Load a domain. The cells in `known` are not read again: the caller knows that this tree has the same bytes."""
    folder = f"domains/{name}"
    return load_parts(tree, folder, f"{folder}/corpus", f"{folder}/detectors", known)


def load_parts(tree: Tree, folder: str, corpus: str, detectors: str, known: Iterable[Cell] = ()) -> Domain:
    reader = Reader(tree)
    scenes = reader.each("corpus", f"{folder}/scenes", _scene)
    cells = reader.each("corpus", corpus, partial(_cell, scenes=scenes), known)
    if not cells and not reader.problems["corpus"]:
        empty = FileError(corpus, "the corpus is empty", "add a cell with `rategate add`", "empty_corpus")
        reader.problems["corpus"].append(empty)
    found = reader.each("detectors", detectors, _detector)
    for detector in found.values():
        if unknown := sorted(detector.manifest.skip.keys() - cells.keys()):
            reader.warnings.append(f"{detector.id} skips {some(unknown)}, which is not a cell")
    overrulings, overruling_files = _overrulings(reader, f"{folder}/overrulings")
    judge = reader.optional("detectors", f"{folder}/judge.json", lambda: _judge(reader, folder))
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
    """Read what today's judge has said. A file's name begins with its time, so earlier judgements come first."""
    found, files = Judgements(), LineFiles(reader.tree, "judgement")
    current = set(judge.hashes.values()) if judge else set()
    for name in files.below(folder):
        for judgement in files.lines(name, Judgement):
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
    """Return each overruling and the path of its file, both by the name of the roll."""
    found: dict[str, Overruling] = {}
    paths: dict[str, str] = {}
    try:
        for path in (f"{folder}/{name}" for name in reader.tree.walk(folder) if name.endswith(".json")):
            overruling = reader.manifest(path, Overruling)
            if overruling.name in found:
                raise FileError(path, f"overrules the same roll as {paths[overruling.name]}", "`git rm` one")
            found[overruling.name], paths[overruling.name] = overruling, path
    except FileError as problem:
        reader.problems["overrulings"].append(problem)
    return found, paths


def _flags(tree: Tree, folder: str) -> list[str]:
    flags = []
    if tree.flag:
        flags += ["--root", tree.flag]
    if folder.startswith("domains/") and len(tree.domains()) > 1:
        flags += ["--domain", folder.removeprefix("domains/")]
    return flags


def _cell(reader: Reader, folder: str, name: str, scenes: dict[str, Scene]) -> Cell:
    entries = reader.tree.entries(folder)
    manifest = f"{folder}/canonical.json"
    canonical = reader.manifest(manifest, Canonical)
    sides = _sides(folder, entries)
    # One name for both sides, or the name would tell them apart.
    file = canonical.file or "artifact" + next(iter(sides.values()), "vuln")[len("vuln") :]
    artifacts = {}
    for axis, entry in sides.items():
        if axis is Axis.PRECISION and canonical.sides == ["vuln"] and Axis.RECALL in sides:
            continue  # the twin is set aside, as its fix is incomplete
        path = f"{folder}/{entry}"
        if entries[entry] != "file" and reader.tree.is_folder(path):
            artifacts[axis] = _folder_artifact(reader, path, file)
        else:
            files = {file: reader.read(path)}
            artifacts[axis] = Artifact(files, False, artifact_hash(files))
    cell = Cell(
        id=canonical.id or name,
        folder=folder,
        class_id=canonical.class_id,
        file=file,
        rule=_rule(reader, manifest, canonical),
        artifacts=artifacts,
        sides=canonical.sides,
        labelled=canonical.labelled,
        fix_sha=canonical.fix_sha,
        title=canonical.title,
        fix_diff=canonical.fix_diff,
    )
    if canonical.scene in scenes and not artifacts:
        cell = _in_scene(replace(cell, file=canonical.file or ""), scenes[canonical.scene])
    elif canonical.scene and artifacts:
        reader.warnings.append(f"{manifest}: `scene` is ignored, as the cell has artifacts of its own")
    elif canonical.scene:
        for problem in reader.problems["corpus"]:
            if f"/scenes/{canonical.scene}/" in str(problem.path):
                raise problem  # the same error, so that it is shown once for all of the scene's cells
        raise FileError(manifest, f"no readable scene is named {canonical.scene}", "restore it, or correct `scene`")
    if isinstance(cell.rule, Match) and cell.rule.placed:
        return replace(cell, rule=_placed(cell.rule, cell.artifacts, cell.file, manifest))
    return cell


def _sides(folder: str, entries: Collection[str]) -> dict[Axis, str]:
    """Find the file or folder that holds each side of a cell."""
    sides = {}
    for side, axis in AXIS_OF.items():
        named = [name for name in entries if name.lower().partition(".")[0] == side]
        if len(named) > 1:
            raise FileError(folder, f"holds both {named[0]} and {named[1]}", "keep one")
        if named:
            sides[axis] = named[0]
    return sides


def _folder_artifact(reader: Reader, folder: str, file: str) -> Artifact:
    files = {}
    size = 0
    for inner in reader.tree.walk(folder):
        try:
            data = files[f"{file}/{inner}"] = reader.read(f"{folder}/{inner}")
        except FileError as error:
            parent, _, name = f"{folder}/{inner}".rpartition("/")
            if reader.tree.entries(parent).get(name) != "link":
                raise
            fix = f"put a copy of its target in its place, or run `rm {shlex.quote(f'{parent}/{name}')}`"
            raise FileError(f"{parent}/{name}", f"is a link, and its target {error.what}", fix) from None
        size += len(data)
        if size > limits.ARTIFACT_BYTES:
            raise FileError(folder, f"is larger than {limits.in_words(limits.ARTIFACT_BYTES)}")
    if not files:
        raise FileError(folder, "is an empty folder", "fill it or remove it")
    return Artifact(files, True, artifact_hash(files))


def _rule(reader: Reader, path: str, canonical: Canonical) -> Rule | None:
    match = reader.part(path, canonical.match, Match, "match") if canonical.match else None
    if match and match.given().keys() - {"within"}:
        return match
    return (canonical.canonical_symbol or "").strip() or None


def _placed(rule: Match, artifacts: dict[Axis, Artifact], file: str, path: str) -> Match:
    """Check that a rule has ranges for each side, and make its paths start inside a folder artifact."""
    for axis, artifact in artifacts.items():
        if rule.lines and axis.side not in rule.lines:
            raise FileError(path, f"`match.lines` has no range for {axis.side}", "add one")
        if rule.lines and len(artifact.files) > 1 and not isinstance(rule.lines[axis.side], dict):
            raise FileError(path, f"{axis.side} is a folder", 'give its `match.lines` by file: {"a.py": [[10, 14]]}')
    if not any(artifact.is_folder and artifact.files for artifact in artifacts.values()):
        return rule
    lines = dict(rule.lines or {})
    for side, places in lines.items():
        if isinstance(places, dict):
            lines[side] = {name.removeprefix(f"{file}/"): ranges for name, ranges in places.items()}
    files = [glob.removeprefix(f"{file}/") for glob in rule.files or ()]
    return replace(rule, files=files or None, lines=lines or None)


def _scene(reader: Reader, folder: str, name: str) -> Scene:
    manifest = reader.manifest(f"{folder}/scene.json", SceneManifest)
    patch = _patch(reader, f"{folder}/safe.patch")
    base_patch = None if manifest.base else _patch(reader, f"{folder}/base.patch")
    artifacts: dict[SceneSide, Artifact] = {}
    if manifest.head:
        base = (manifest.base or "").lower() if base_patch is None else f"patch {sha256(base_patch)}"
        facts = [manifest.head.lower(), base, manifest.title or "", manifest.description or ""]
        if manifest.hide:
            facts.append(digest({"hide": sorted(set(manifest.hide))}))
        artifacts["head"] = Artifact({}, True, digest(facts))
        if patch is not None:
            artifacts["patched"] = Artifact({}, True, digest([*facts, sha256(patch)]))
    return Scene(name, folder, manifest, patch, artifacts, base_patch)


def _patch(reader: Reader, path: str) -> bytes | None:
    return reader.read(path) if reader.tree.exists(path) else None


def _in_scene(cell: Cell, scene: Scene) -> Cell:
    """Give a cell its scene's artifacts. A scene has many files, so the rule's `lines` must go by file."""
    path, artifacts = f"{cell.folder}/canonical.json", {}
    for axis in Axis:
        if cell.counts_on(axis) and (artifact := scene.artifacts.get(cell.scene_side(axis))):
            artifacts[axis] = artifact
    rule = cell.rule
    if isinstance(rule, Match) and rule.lines:
        if not cell.file and not all(isinstance(places, dict) for places in rule.lines.values()):
            raise FileError(path, "a scene has many files", 'give `match.lines` by file: {"a.py": [[10, 14]]}')
        lines = {side: one if isinstance(one, dict) else {cell.file: one} for side, one in rule.lines.items()}
        rule = replace(rule, lines=dict(lines))
    return replace(cell, rule=rule, artifacts=artifacts, scene=scene)


def _detector(reader: Reader, folder: str, name: str) -> Detector:
    path = f"{folder}/detector.json"
    manifest = reader.manifest(path, DetectorManifest)
    adapter = None if manifest.adapter is None else reader.adapter(path, manifest.adapter)
    prompt_path = manifest.prompt and reader.tree.name(f"{folder}/{manifest.prompt}")
    prompt = None
    prompt_sha256 = manifest.prompt_sha256 and manifest.prompt_sha256.lower()
    if prompt_path and reader.tree.exists(prompt_path):
        prompt = reader.read(prompt_path)
        prompt_sha256 = sha256(prompt)
    elif prompt_path and not prompt_sha256:
        fix = f"run {restore(prompt_path)}, or pin its hash in `prompt_sha256`"
        raise FileError(path, f"its prompt {prompt_path} is missing", fix)
    copy_names = _bound(reader, folder, manifest.binds or [])
    binds = {name: reader.read(reader.tree.name(f"{folder}/{name}")) for name in copy_names}
    for unbound in _unbound(reader, folder, adapter, [*copy_names, manifest.prompt or ""]):
        reader.warnings.append(f"{path}: its command names {unbound}, so add that to `binds`, or edits go unseen")
    instructions = Instructions()
    if isinstance(adapter, KnownAgent):
        search = Search(reader.tree, reader.read, path, adapter)
        instructions = search.instructions(prompt_path or "", prompt or b"", copy_names.values())
    for inner, data in instructions.files.items():
        binds[f"/{inner}"], copy_names[f"/{inner}"] = data, inner
    settings = setting_hashes(adapter, binds)
    own_files = list(reader.tree.walk(f"{folder}/cells"))
    return Detector(
        id=manifest.id or name,
        folder=folder,
        manifest=manifest,
        prompt_path=prompt_path,
        prompt=prompt,
        prompt_sha256=prompt_sha256,
        binds=binds,
        copy_names=copy_names,
        instructions=instructions,
        adapter=adapter,
        settings=settings,
        settings_sha256=digest(settings),
        own_cells=_own_cells(reader, f"{folder}/cells", own_files),
        ships_safe=any(re.search(r"(?i)(^|/)safe([./]|$)", file) for file in own_files),
    ).with_waiver()


def _bound(reader: Reader, folder: str, entries: list[str]) -> dict[str, str]:
    copy_names: dict[str, str] = {}
    for entry in entries:
        found = expand(reader.tree, folder, entry)
        if not found:
            reader.warnings.append(f"{folder}/detector.json: `{entry}` in `binds` matches no file")
        copy_names |= found
    return copy_names


def _unbound(reader: Reader, folder: str, adapter: Known | None, hashed: list[str]) -> Iterator[str]:
    known = set(map(posixpath.normpath, hashed))
    for name in adapter.own_files() if isinstance(adapter, Command) else ():
        try:
            files = expand(reader.tree, folder, name)
        except FileError:  # it lies outside the repository
            files = {name: name}
        if not known.issuperset(map(posixpath.normpath, files)):
            yield name


def _own_cells(reader: Reader, folder: str, files: list[str]) -> set[str]:
    """Collect the names of a detector's own examples, to explain why no record may name one."""
    names = set()
    for file in files:
        parts = file.split("/")
        names.add(parts[0] if len(parts) > 1 else file.partition(".")[0])
        if parts[-1] == "canonical.json":
            path = f"{folder}/{file}"
            with suppress(FileError):
                names.add(reader.manifest(path, Canonical).id or path.split("/")[-2])
    return names


def _judge(reader: Reader, folder: str) -> Judge:
    path = f"{folder}/judge.json"
    manifest = reader.manifest(path, JudgeManifest)
    adapter = reader.adapter(path, manifest.adapter)
    prompts = {file.stem: file.read_text("utf-8").encode() for file in Path(__file__).with_name("prompts").iterdir()}
    if manifest.prompt:
        prompts["match"] = reader.read(reader.tree.name(f"{folder}/{manifest.prompt}"))
    hashes = {task: digest([sha256(prompt), adapter.settings()])[:32] for task, prompt in prompts.items()}
    return Judge(adapter, prompts, hashes)


def expand(tree: Tree, home: str, entry: str) -> dict[str, str]:
    """Map each file of a `binds` entry from its hashed path to the name of its copy beside the artifact."""
    path = posixpath.normpath(entry)
    if globs.is_glob(path) and not tree.exists(tree.name(f"{home}/{path}")):
        names = globs.find(tree, home, path)
    elif tree.is_folder(folder := tree.name(f"{home}/{path}")):
        names = [posixpath.normpath(f"{path}/{inner}") for inner in tree.walk(folder)]
    else:
        return {entry: posixpath.basename(path) if path.startswith("../") else path}
    return {name: re.sub(r"^(\.\./)+", "", name) for name in names}
