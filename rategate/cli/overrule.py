"""`rategate overrule`: correct the outcome of one roll, then rebuild.

Evidence is never edited. The correction is a small file of its own, with a reason, which a reviewer sees and
which can be deleted again. An error or an unjudged roll has no outcome to correct.
"""

import re
from argparse import ArgumentParser
from typing import Literal

import msgspec

from rategate.cli import console, options
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.evidence import Evidence, Roll
from rategate.gate.manifests import Overruling
from rategate.gate.model import Domain
from rategate.gate.outcome import outcome_in
from rategate.gate.parsing import digest, dump
from rategate.gate.status import how_to_judge
from rategate.gate.tally import current_for
from rategate.gate.terms import some
from rategate.gate.tree import Tree
from rategate.history.session import open_session, sound_domain
from rategate.history.writing import store_file

Correction = Literal["raised", "clear"]


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("roll", metavar="ROLL", type=options.words, help="a roll's id from `show`, or a unique start")
    text = "whether its answer really raises the cell's flaw"
    parser.add_argument("--as", dest="decision", choices=["raised", "clear"], required=True, help=text)
    parser.add_argument("--cell", metavar="ID", help="the cell that is meant, where a scene's roll serves several")
    options.reason(parser)


def run(*, root: str | None, domain: str | None, roll: str, decision: Correction, reason: str, cell: str | None) -> int:
    tree = Tree.find(root)
    console.say(overrule(tree, tree.pick(domain), roll, decision, reason, cell))
    return 0


def overrule(
    tree: Tree, names: list[str], start: str, corrected: Correction, reason: str, cell: str | None = None
) -> list[str]:
    """Returns what to tell the user."""
    name, detector, roll = _find([sound_domain(tree, name) for name in names], start, cell)
    with open_session(tree, name) as session:
        domain = session.domain
        was = outcome_in(roll, domain)
        if was.kind == "error":
            what = f"roll {roll.id} is an error ({was.why}), so it has no verdict to correct"
            raise RategateError(what, f"make another with {domain.command('roll', '--cell', roll.cell_id)}")
        if was.kind == "unjudged":
            raise RategateError(f"roll {roll.id} is unjudged: {was.why}", how_to_judge(domain, was.why))
        path = domain.overruling_files.get(roll.name) or f"{domain.folder}/overrulings/{_file_name(roll.name)}"
        overruling = Overruling(roll.id, corrected, reason, roll.cell_id, detector, roll.scene)
        store_file(tree, path, dump(msgspec.to_builtins(overruling)))
        session.reload()
        session.rebuild()
    pair, now = roll.pair(detector), outcome_in(roll, session.domain)
    lines = [f"{pair.cell_id} ({pair.detector}, {pair.axis}): the roll was {was.kind}, and is now {now.kind}"]
    if current_for(session.domain, detector)(roll):
        tally = session.counts.of(roll.provenance)[pair]
        lines.append(f"the pair now counts {tally.counts}, with {tally.overruled} overruled")
    else:
        lines.append("the roll is not current, so no record changes; `diff` counts it so at the base")
    lines += [f"wrote {file}" for file in session.written]
    return [*lines, f"wrote {path}; to undo it, delete that file and run `rategate rebuild`"]


def _find(domains: list[Domain], start: str, cell: str | None) -> tuple[str, str, Roll]:
    """The domain, detector and roll. A whole id wins over the longer ids that start with it."""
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
    is_one_roll = len({roll.id for _, _, roll in found}) == 1
    if not found or (len(found) > 1 and is_one_roll and len(set(cells)) > 1):
        raise UsageError(f"that roll is of {some(cells, 20)}", "say which you mean with --cell")
    if len(found) > 1:
        ids = some([roll.id for _, _, roll in found])
        raise UsageError(f"{start} could be any of {len(found)} rolls: {ids}", "give more of the id, or --domain")
    return found[0]


def _file_name(roll_id: str) -> str:
    """An id that was written by another tool may be anything."""
    tame = re.fullmatch(r"[0-9a-z][0-9a-z-]{0,63}", roll_id)
    return f"{roll_id if tame else digest(roll_id)[:32]}.json"
