"""`rategate skip`: take a detector off cells that it cannot be measured on.

The reason goes into the detector's manifest, where a reviewer sees it, so the gap is declared and not hidden.
"""

from argparse import ArgumentParser, Namespace

from rategate.cli import console, options
from rategate.cli.rebuild import rebuilt_lines, still_red_lines
from rategate.gate.tree import Tree
from rategate.history.session import Session, detector_in, domain_with, open_session


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("cells", nargs="+", metavar="CELL", help="the cells to skip, on both axes")
    parser.add_argument("--detector", metavar="ID", help="needed if there are several")
    options.reason(parser)


def run(tree: Tree, args: Namespace) -> int:
    session = skip(tree, tree.pick(args.domain), args.cells, args.detector, args.reason)
    console.say([*rebuilt_lines(session), *still_red_lines(session)])
    return 0


def skip(tree: Tree, names: list[str], cells: list[str], detector: str | None, reason: str) -> Session:
    """Take the detector off the cells, and delete their STALE records, which no roll would renew."""
    with open_session(tree, domain_with(tree, names, cells, detector)) as session:
        chosen = detector_in(session.domain, detector)
        session.set_key(chosen, "skip", chosen.manifest.skip | dict.fromkeys(cells, reason))
        session.reload()
        session.drop_orphans(lambda pair: pair.detector == chosen.id and pair.cell_id in cells)
    return session
