"""A job that rolls a pair as the base had it."""

from pathlib import Path

from msgspec.structs import replace

from rategate import limits
from rategate.diff.sides import Before
from rategate.domain.adapters import Command, Known, Server
from rategate.domain.binds import expand
from rategate.domain.model import Detector, Domain, Scene
from rategate.errors import RategateError
from rategate.measure.plan import Job, job_for
from rategate.terms import Pair
from rategate.writing import lay_out

CONNECTION = ("base_url", "api_key_env", "headers", "query", "price", "timeout")


def old_job(pairs: list[Pair], new: Job, before: Before, scratch: Path) -> Job | None:
    """The base's prompt, `binds`, settings and artifact of the first pair, stored under today's names."""
    first, past = before.pairs[pairs[0]], before.yardstick
    detector = past.detectors[first.pair.detector]
    cells = {}
    for pair in pairs:
        was = before.pairs[pair]
        cell = past.cells.get(was.pair.cell_id)
        if cell and before.can_roll(pair) and was.binding == first.binding and pair.axis in cell.artifacts:
            cells[pair] = replace(cell, id=pair.cell_id, scene=_found_today(cell.scene, new.cell.scene))
    if pairs[0] not in cells or detector.adapter is None:
        return None
    detector = replace(detector, id=new.detector.id, adapter=_connected(detector.adapter, new.adapter))
    return replace(job_for(cells, detector, _laid_out(past, detector, scratch), new.k), at_base=True)


def _found_today(old: Scene | None, new: Scene | None) -> Scene | None:
    if old is None or new is None:
        return old
    return replace(old, id=new.id, manifest=replace(old.manifest, repo=new.manifest.repo))


def _connected(old: Known, new: Known) -> Known:
    """The same model has most likely only moved, or has a new key."""
    if isinstance(old, Server) and isinstance(new, Server) and type(old) is type(new) and old.model == new.model:
        return replace(old, **{key: getattr(new, key) for key in CONNECTION})
    return old


def _laid_out(past: Domain, detector: Detector, scratch: Path) -> Path:
    """`{detector_dir}` must hold the base's scripts, not today's."""
    tree = past.tree
    root = scratch / tree.root.relative_to(tree.top)
    home = root / detector.folder
    if not isinstance(detector.adapter, Command) or home.exists():
        return home
    names = [*tree.walk(detector.folder), *detector.binds]
    for entry in detector.adapter.own_files():
        try:
            names += expand(tree, detector.folder, entry)
        except RategateError:  # outside the repository, so the base has no copy
            continue
    paths = [tree.name(f"{detector.folder}/{name}") for name in names]
    files = {
        path: tree.read(path, limits.LOG_BYTES) for path in paths if tree.exists(path) and not tree.is_folder(path)
    }
    lay_out(root, files)
    for path in files:
        (root / path).chmod(0o755)
    return home
