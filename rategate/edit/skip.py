"""`skip`: declare that a detector cannot be measured on some cells, for a reason."""

from collections.abc import Callable

from rategate.edit.targets import detector_in, domain_with, set_key
from rategate.rebuild.records import Rebuilt, drop_orphans, open_for_writing, sound_counts, sound_domain
from rategate.repository import lock
from rategate.storage.tree import Tree


def skip(
    tree: Tree, names: list[str], cells: list[str], detector: str | None, reason: str, notify: Callable[[str], None]
) -> Rebuilt:
    """The pairs' STALE records go, since no roll will renew them."""
    name = domain_with(tree, names, cells, detector)
    with lock.writer(tree.root / "domains" / name, notify):
        domain, _ = open_for_writing(tree, name)
        chosen = detector_in(domain, detector)
        path = set_key(tree, chosen, "skip", chosen.manifest.skip | dict.fromkeys(cells, reason))
        domain = sound_domain(tree, name)
        dropped = drop_orphans(
            domain, sound_counts(domain), lambda pair: pair.detector == chosen.id and pair.cell_id in cells
        )
    return Rebuilt([path, *dropped.written], dropped.warnings)
