"""`overrule`: correct how one roll was judged, then rebuild.

`rategate overrule`: correct how one roll was judged.

What `overrule` changed.
"""

import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from rategate.cli import console, options
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.evidence import Evidence, Roll
from rategate.gate.manifests import Overruling
from rategate.gate.model import Domain
from rategate.gate.outcome import Outcome, outcome_in
from rategate.gate.parsing import digest, dump
from rategate.gate.status import how_to_judge
from rategate.gate.tally import Tally, current_for
from rategate.gate.terms import Pair, some
from rategate.gate.tree import Tree
from rategate.history.locks import writer_lock
from rategate.history.session import Rebuilt, open_for_writing, sound_counts, sound_domain, write_records
from rategate.history.writing import store_file


class Overruled(Struct, frozen=True):
    path: str
    pair: Pair
    was: Outcome
    now: Outcome
    tally: Tally | None  # None if the roll is not current
    rebuilt: Rebuilt


def overrule(
    tree: Tree,
    names: list[str],
    start: str,
    verdict: Literal["raised", "clear"],
    reason: str,
    notify: Callable[[str], None],
    cell: str | None = None,
) -> Overruled:
    name, detector, roll = _find([sound_domain(tree, name) for name in names], start, cell)
    with writer_lock(tree.root / "domains" / name, notify):
        domain, _ = open_for_writing(tree, name)
        was = outcome_in(roll, domain)
        if was.kind == "error":
            what = f"roll {roll.id} is an error ({was.why}), so it has no verdict to correct"
            raise RategateError(what, f"make another with {domain.command('roll', '--cell', roll.cell_id)}")
        if was.kind == "unjudged":
            raise RategateError(f"roll {roll.id} is unjudged: {was.why}", how_to_judge(domain, was.why))
        path = domain.overruling_files.get(roll.name) or f"{domain.folder}/overrulings/{_file_name(roll.name)}"
        overruling = Overruling(roll.id, verdict, reason, roll.cell_id, detector, roll.scene)
        store_file(tree, path, dump(msgspec.to_builtins(overruling)))
        domain = sound_domain(tree, name)
        counts = sound_counts(domain)
        rebuilt = write_records(domain, counts)
    pair = roll.pair(detector)
    tally = counts.of(roll.provenance)[pair] if current_for(domain, detector)(roll) else None
    return Overruled(path, pair, was, outcome_in(roll, domain), tally, rebuilt)


def _find(domains: list[Domain], start: str, cell: str | None) -> tuple[str, str, Roll]:
    found = []
    for domain in domains:
        for detector in domain.detectors:
            for roll in Evidence(domain).rolls(detector, lambda roll: roll.id.startswith(start)):
                found.append((domain.name, detector, roll))
    found = [one for one in found if one[2].id == start] or found
    if not found:
        raise UsageError(f"no stored roll has an id that starts with {start}", "`rategate show CELL` lists them")
    cells = [roll.cell_id for _, _, roll in found]
    found = [one for one in found if cell in (None, one[2].cell_id)]
    if not found or (len(found) > 1 and len({roll.id for _, _, roll in found}) == 1 < len(set(cells))):
        raise UsageError(f"that roll is of {some(cells, 20)}", "say which you mean with --cell")
    if len(found) > 1:
        ids = some([roll.id for _, _, roll in found])
        raise UsageError(f"{start} could be any of {len(found)} rolls: {ids}", "give more of the id, or --domain")
    return found[0]


def _file_name(roll_id: str) -> str:
    """An id that was written by another tool may be anything."""
    tame = re.fullmatch(r"[0-9a-z][0-9a-z-]{0,63}", roll_id)
    return f"{roll_id if tame else digest(roll_id)[:32]}.json"


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("roll", metavar="ROLL", type=options.words, help="a roll's id from `show`, or a unique start")
    text = "whether its answer really raises the cell's flaw"
    parser.add_argument("--as", dest="verdict", choices=["raised", "clear"], required=True, help=text)
    parser.add_argument("--cell", metavar="ID", help="the cell that is meant, where a scene's roll serves several")
    options.reason(parser)


def run(
    *,
    root: str | None,
    domain: str | None,
    roll: str,
    verdict: Literal["raised", "clear"],
    reason: str,
    cell: str | None,
) -> int:
    tree = Tree.find(root)
    console.say(overruled_lines(overrule(tree, tree.pick(domain), roll, verdict, reason, console.complain, cell)))
    return 0


def overruled_lines(done: Overruled) -> Iterator[str]:
    pair = done.pair
    yield f"{pair.cell_id} ({pair.detector}, {pair.axis}): the roll was {done.was.kind}, and is now {done.now.kind}"
    if done.tally:
        yield f"the pair now counts {done.tally.counts}, with {done.tally.overruled} overruled"
    else:
        yield "the roll is not current, so no record changes; `diff` counts it so at the base"
    for name in done.rebuilt.written:
        yield f"wrote {name}"
    yield f"wrote {done.path}; to undo it, delete that file and run `rategate rebuild`"
