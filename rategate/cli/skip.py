"""`rategate skip`: take a detector off some cells that it cannot be measured on.

`skip`: declare that a detector cannot be measured on some cells, for a reason.
"""

from argparse import ArgumentParser
from collections.abc import Callable

from rategate.cli import console, options
from rategate.cli.rebuild import rebuilt_lines
from rategate.gate.tree import Tree
from rategate.history.locks import writer_lock
from rategate.history.session import (
    Rebuilt,
    detector_in,
    domain_with,
    drop_orphans,
    open_for_writing,
    set_key,
    sound_counts,
    sound_domain,
)


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("cells", nargs="+", metavar="CELL", help="the cells to skip, on both axes")
    parser.add_argument("--detector", metavar="ID", help="needed if there are several")
    options.reason(parser)


def run(*, root: str | None, domain: str | None, cells: list[str], detector: str | None, reason: str) -> int:
    tree = Tree.find(root)
    console.say(rebuilt_lines(skip(tree, tree.pick(domain), cells, detector, reason, console.complain)))
    return 0


def skip(
    tree: Tree, names: list[str], cells: list[str], detector: str | None, reason: str, notify: Callable[[str], None]
) -> Rebuilt:
    """The pairs' STALE records go, since no roll will renew them."""
    name = domain_with(tree, names, cells, detector)
    with writer_lock(tree.root / "domains" / name, notify):
        domain, _ = open_for_writing(tree, name)
        chosen = detector_in(domain, detector)
        path = set_key(tree, chosen, "skip", chosen.manifest.skip | dict.fromkeys(cells, reason))
        domain = sound_domain(tree, name)
        dropped = drop_orphans(
            domain, sound_counts(domain), lambda pair: pair.detector == chosen.id and pair.cell_id in cells
        )
    return Rebuilt([path, *dropped.written], dropped.warnings)
