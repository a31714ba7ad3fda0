"""Read a cell's folder."""

import shlex
from collections.abc import Collection
from sys import intern

from msgspec.structs import replace

from rategate import limits
from rategate.domain.manifests import Canonical
from rategate.domain.model import Artifact, Cell, Scene, artifact_hash
from rategate.domain.reader import Reader
from rategate.domain.rules import Match, Rule
from rategate.domain.scenes import in_scene
from rategate.errors import FileError
from rategate.terms import AXIS_OF, Axis


def read_cell(reader: Reader, folder: str, name: str, scenes: dict[str, Scene]) -> Cell:
    entries = reader.tree.entries(folder)
    manifest = f"{folder}/canonical.json"
    canonical = reader.manifest(manifest, Canonical)
    sides = _sides(folder, entries)
    # One name for both sides, or the name would tell them apart.
    file = canonical.file or "artifact" + next(iter(sides.values()), "vuln")[len("vuln") :]
    artifacts = {}
    for axis, entry in sides.items():
        path = f"{folder}/{entry}"
        if entries[entry] != "file" and reader.tree.is_folder(path):
            artifacts[axis] = _folder_artifact(reader, path, file)
        else:
            files = {file: reader.read(path, limits.ARTIFACT_BYTES)}
            artifacts[axis] = Artifact(files, False, artifact_hash(files))
    cell_id = intern(canonical.id or name)  # as a record's is, so that pairs compare at a glance
    cell = Cell(
        cell_id, folder, canonical.class_id, file, _rule(reader, manifest, canonical), artifacts, canonical.sides
    )
    if canonical.scene in scenes and not artifacts:
        cell = in_scene(replace(cell, file=canonical.file or ""), scenes[canonical.scene])
    elif canonical.scene and artifacts:
        reader.warnings.append(f"{manifest}: `scene` is ignored, as the cell has artifacts of its own")
    elif canonical.scene:
        for problem in reader.problems["corpus"]:
            if f"/scenes/{canonical.scene}/" in str(problem.path):
                raise problem  # which is told once, for all of its cells
        raise FileError(manifest, f"no readable scene is named {canonical.scene}", "restore it, or correct `scene`")
    if isinstance(cell.rule, Match) and cell.rule.placed:
        return replace(cell, rule=_placed(cell.rule, cell.artifacts, cell.file, manifest))
    return cell


def _sides(folder: str, entries: Collection[str]) -> dict[Axis, str]:
    """The file or folder that holds each side."""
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
            data = files[f"{file}/{inner}"] = reader.read(f"{folder}/{inner}", limits.ARTIFACT_BYTES)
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
    """A side with no ranges could never be raised. In a folder, paths count from that folder."""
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
