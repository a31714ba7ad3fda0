"""`skip`: declare that a detector cannot be measured on some cells, for a reason."""

from collections.abc import Callable

from rategate import limits
from rategate.edit.targets import domain_with
from rategate.errors import UsageError
from rategate.rebuild.records import Rebuilt, drop_orphans, open_for_writing, sound_counts, sound_domain
from rategate.repository import lock
from rategate.storage.parsing import dump, parse
from rategate.storage.tree import Tree
from rategate.wording import some
from rategate.writing import store_file


def skip(
    tree: Tree, names: list[str], cells: list[str], detector: str | None, reason: str, notify: Callable[[str], None]
) -> Rebuilt:
    """The pairs' STALE records go, since no roll will renew them."""
    name = domain_with(tree, names, cells, detector)
    with lock.writer(tree.root / "domains" / name, notify):
        domain, _ = open_for_writing(tree, name)
        rated = domain.rated
        if detector is None and len(rated) != 1:
            raise UsageError(f"choose the detector with --detector: {some(rated)}")
        chosen = domain.detectors[detector or rated[0]]
        path = f"{chosen.folder}/detector.json"
        manifest = parse(tree.read(path, limits.MANIFEST_BYTES))
        store_file(tree, path, dump(manifest | {"skip": chosen.manifest.skip | dict.fromkeys(cells, reason)}))
        domain = sound_domain(tree, name)
        dropped = drop_orphans(
            domain, sound_counts(domain), lambda pair: pair.detector == chosen.id and pair.cell_id in cells
        )
    return Rebuilt([path, *dropped.written], dropped.warnings)
