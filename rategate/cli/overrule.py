"""`rategate overrule`: correct the outcome of some rolls, then rebuild.

Evidence is never edited. The correction is a small file of its own, with a reason, which a reviewer sees and
which can be deleted again. An error has no outcome to correct, but can be void: no comparison then counts it.
"""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from rategate.cli import console, options
from rategate.cli.rebuild import still_red_lines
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
from rategate.history.session import Session, open_session, sound_domain
from rategate.history.writing import store_file
from rategate.report.document import capped

Correction = Literal["raised", "clear", "void"]


class Stored(NamedTuple):
    """A roll, and where it is stored."""

    domain: Domain
    detector: str
    roll: Roll


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("rolls", nargs="+", metavar="ROLL", type=options.words, help="a roll's id, or a start of it")
    text = "whether its answer really raises the cell's flaw; or void, for an error that was not the detector's"
    parser.add_argument("--as", dest="decision", choices=["raised", "clear", "void"], required=True, help=text)
    parser.add_argument("--cell", metavar="ID", help="the cell that is meant, where a scene's roll serves several")
    options.reason(parser)


def run(tree: Tree, args: Namespace) -> int:
    console.say(overrule(tree, tree.pick(args.domain), args.rolls, args.decision, args.reason, args.cell))
    return 0


def overrule(
    tree: Tree, names: list[str], starts: list[str], decision: Correction, reason: str, cell: str | None = None
) -> list[str]:
    """Correct the rolls, and return the lines to print. If one roll cannot be corrected, nothing is written."""
    domains = [sound_domain(tree, name) for name in names]
    found = [one for start in dict.fromkeys(starts) for one in _find(domains, start, cell, decision == "void")]
    if len({one.domain.name for one in found}) > 1:
        raise UsageError("these rolls belong to several domains", "overrule the rolls of one domain at a time")
    with open_session(tree, found[0].domain.name) as session:
        domain, files = session.domain, {}
        for _, detector, roll in found:
            _refuse_unfit(roll, decision, domain)
            path = domain.overruling_files.get(roll.name) or f"{domain.folder}/overrulings/{_file_name(roll.name)}"
            files[path] = Overruling(roll.id, decision, reason, roll.cell_id, detector, roll.scene)
        for path, overruling in files.items():
            store_file(tree, path, dump(msgspec.to_builtins(overruling)))
        session.reload()
        session.rebuild()
    lines = [line for _, detector, roll in found for line in _effect(roll, detector, domain, session)]
    lines = capped(list(dict.fromkeys(lines))) + [f"wrote {file}" for file in session.written]
    those = "that file" if len(files) == 1 else "those files"
    lines.append(f"wrote {some(list(files))}; to undo it, delete {those} and run `rategate rebuild`")
    return [*lines, *still_red_lines(session)]


def _refuse_unfit(roll: Roll, decision: Correction, domain: Domain) -> None:
    was = outcome_in(roll, domain)
    if decision == "void" and was.kind != "error":
        raise RategateError(f"roll {roll.id} is no error, and only an error can be void", "give --as raised or clear")
    if decision != "void" and was.kind == "error":
        what = f"roll {roll.id} is an error ({was.why}), so it has no verdict to correct"
        again = domain.command("roll", "--cell", roll.cell_id)
        raise RategateError(what, f"make another with {again}; if the detector was not at fault, give --as void")
    if was.doubt:
        raise RategateError(f"roll {roll.id} is unjudged: {was.why}", how_to_judge(domain, was.doubt))


def _effect(roll: Roll, detector: str, before: Domain, session: Session) -> Iterator[str]:
    pair, was, now = roll.pair(detector), outcome_in(roll, before), outcome_in(roll, session.domain)
    where = f"{pair.cell_id} ({pair.detector}, {pair.axis})"
    if now.kind == "error":
        yield f"{where}: the error {roll.id[:12]} is void, so no comparison counts it"
        return
    yield f"{where}: the roll was {was.kind}, and is now {now.kind}"
    if current_for(session.domain, detector)(roll):
        tally = session.counts.of(roll.provenance)[pair]
        yield f"the pair now counts {tally.counts}, with {tally.overruled} overruled"
    else:
        yield "the roll is not current, so no record changes; `diff` counts it so at the base"


def _find(domains: list[Domain], start: str, cell: str | None, void: bool) -> list[Stored]:
    """Find the roll whose id begins with `start`. An exact id wins over the longer ids that begin with it.

    A scene's roll serves several cells. Voiding applies to each cell where it is an error; any other correction to one.
    """
    found = []
    for domain in domains:
        for detector in domain.detectors:
            for roll in Evidence(domain).rolls(detector, lambda roll: roll.id.startswith(start)):
                found.append(Stored(domain, detector, roll))
    found = [one for one in found if one.roll.id == start] or found
    if not found:
        raise UsageError(f"no stored roll has an id that starts with {start}", "`rategate show CELL` lists them")
    cells = [roll.cell_id for _, _, roll in found]
    found = [one for one in found if cell in (None, one.roll.cell_id)]
    is_one_roll = len({roll.id for _, _, roll in found}) == 1
    if void and is_one_roll:
        return [one for one in found if outcome_in(one.roll, one.domain).kind == "error"] or found
    if not found or (len(found) > 1 and is_one_roll and len(set(cells)) > 1):
        raise UsageError(f"that roll is of {some(cells, 20)}", "say which you mean with --cell")
    if len(found) > 1:
        ids = some([roll.id for _, _, roll in found])
        raise UsageError(f"{start} could be any of {len(found)} rolls: {ids}", "give more of the id, or --domain")
    return found


def _file_name(roll_id: str) -> str:
    """Return a safe file name for a roll's id. An imported id may hold any character."""
    tame = re.fullmatch(r"[0-9a-z][0-9a-z-]{0,63}", roll_id)
    return f"{roll_id if tame else digest(roll_id)[:32]}.json"
