"""Read a scene's folder, and a cell that lies in a scene."""

from msgspec.structs import replace

from rategate import limits
from rategate.domain.manifests import SceneManifest
from rategate.domain.model import Artifact, Cell, Scene
from rategate.domain.reader import Reader
from rategate.domain.rules import Match
from rategate.errors import FileError
from rategate.storage.parsing import digest, sha256
from rategate.terms import Axis, SceneSide


def read_scene(reader: Reader, folder: str, name: str) -> Scene:
    manifest = reader.manifest(f"{folder}/scene.json", SceneManifest)
    path = f"{folder}/safe.patch"
    patch = reader.read(path, limits.ARTIFACT_BYTES) if reader.tree.exists(path) else None
    artifacts: dict[SceneSide, Artifact] = {}
    if manifest.head:
        facts = [manifest.head.lower(), (manifest.base or "").lower(), manifest.title or "", manifest.description or ""]
        artifacts["head"] = Artifact({}, True, digest(facts))
        if patch is not None:
            artifacts["patched"] = Artifact({}, True, digest([*facts, sha256(patch)]))
    return Scene(name, folder, manifest, patch, artifacts)


def in_scene(cell: Cell, scene: Scene) -> Cell:
    """The cell with the scene's artifacts for its sides. Its `lines` go by file, as there are many."""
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
