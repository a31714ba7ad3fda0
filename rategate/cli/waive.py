"""`rategate waive`: accept a drop, a low rate, more noise, a missed margin or an edit of instructions, for a reason.

A waiver accepts a measurement, and never stands in for one: a record that is STALE or missing cannot be waived.
The one exception is `--instructions`, and every output then says that the records are carried.
A waiver of cells is stored in their records, and one of a whole detector in its manifest.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from datetime import date

import msgspec

from rategate.cli import console, options
from rategate.cli.rebuild import still_red_lines
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.manifests import Carried
from rategate.gate.model import Domain
from rategate.gate.parsing import dump
from rategate.gate.records import Record, Waiver, identity
from rategate.gate.settings import INSTRUCTION, beyond_waiver, carried_note, changed_settings
from rategate.gate.status import how_to_measure
from rategate.gate.terms import Axis, Pair, some
from rategate.gate.tree import Tree
from rategate.gate.verdicts import GateResult, Policy
from rategate.history.rebuild import drop_reason, floor_reason, joined
from rategate.history.session import detector_in, domain_with, open_session


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("cells", nargs="*", metavar="CELL", help="the cells whose records get the waiver")
    options.axis(parser, "the records' axis")
    parser.add_argument("--detector", metavar="ID", help="needed if several have such a record")
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--regression", action="store_true", help="accept this drop against the base, and no later one")
    kind.add_argument("--below-floor", action="store_true", help="accept a low rate under --strict-floor")
    kind.add_argument("--noise", dest="key", action="store_const", const="noise", help="accept this rise in noise")
    kind.add_argument("--margin", dest="key", action="store_const", const="margin", help="accept a margin not held")
    harmless = "say that an edit of an agent's instruction files does not touch the review"
    kind.add_argument("--instructions", dest="key", action="store_const", const="instructions", help=harmless)
    options.reason(parser)
    parser.add_argument("--expires", metavar="DATE", type=_day, help="the waiver's last day, as 2027-03-31")


def run(tree: Tree, args: Namespace) -> int:
    if args.key:
        if args.cells or args.axis or args.expires:
            raise UsageError(f"--{args.key} covers a whole detector for one change: give no cell, --axis or --expires")
        name = domain_with(tree, tree.pick(args.domain), [], args.detector)
        if args.key == "instructions":
            console.say(carry(tree, name, args.detector, args.reason))
            return 0
        with open_session(tree, name, checked=False) as session:
            chosen = detector_in(session.domain, args.detector)
            session.set_key(chosen, "waivers", chosen.manifest.waivers | {args.key: args.reason})
        console.say([f"accepted for this change, and no later one: {args.reason}", f"wrote {session.written[0]}"])
        return 0
    if not args.cells or args.axis is None:
        raise UsageError("name the cells, and give --axis")
    waiver = Waiver(args.reason, args.below_floor, args.regression, args.expires)
    console.say(waive(tree, tree.pick(args.domain), args.cells, Axis(args.axis), args.detector, waiver))
    return 0


def carry(tree: Tree, name: str, detector_id: str | None, reason: str) -> list[str]:
    """Carry a detector's records over an edit of its instruction files, and return the lines to print."""
    with open_session(tree, name) as session:
        detector = detector_in(session.domain, detector_id).without_waiver()
        session.set_aside_waiver(detector.id)
        measure = how_to_measure(session.domain, detector)
        records = [verdict.record for verdict in session.snapshot().verdicts().values() if verdict.record]
        rolled = [record for record in records if record.detector == detector.id and record.provenance == "rolled"]
        if not rolled:
            raise RategateError(f"{detector.id} has no rolled record to carry", measure)
        if session.has_rolled_today(detector):
            raise RategateError(f"{detector.id} has rolls on today's files, so they need no waiver", measure)
        record = max(rolled, key=lambda one: (not beyond_waiver(one, detector), one.measured_when or ""))
        if beyond := beyond_waiver(record, detector):
            what = f"{some(beyond)} changed, and only an instruction file that does not shape the review can be waived"
            raise RategateError(what, f"undo that change, or {measure}")
        measured = record.settings_parts or {}
        files = {part.removeprefix(INSTRUCTION): measured.get(part) for part in changed_settings(record, detector)}
        if not files:
            raise RategateError(f"no instruction file of {detector.id} has changed", measure)
        day = record.measured_when or "an unknown day"
        waiver = Carried(reason, files, day, str(record.settings_sha256), detector.fingerprint)
        session.set_key(detector, "carried", msgspec.to_builtins(waiver))
        session.reload()
        return [carried_note(detector.id, waiver), f"wrote {detector.manifest_path}", *still_red_lines(session)]


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("must be year-month-day, such as 2027-03-31") from None


def waive(
    tree: Tree, names: list[str], cells: list[str], axis: Axis, detector: str | None, waiver: Waiver
) -> list[str]:
    """Add the waiver to the cells' records, and return the lines to print. If one is invalid, nothing is written."""
    today = Policy().today
    if not waiver.holds(today):
        raise UsageError(f"--expires {waiver.expires} has passed, so the waiver would accept nothing")
    with open_session(tree, domain_with(tree, names, cells, detector)) as session:
        head, path = session.snapshot(), session.domain.rate_file(axis)
        records = _records(head.domain, head.recall if axis is Axis.RECALL else head.precision, cells, detector)
        waivers = {pair: _added(record.waiver, waiver, today) for pair, record in records.items()}
        document = session.document(axis)
        for entry in document["records"]:
            if new := waivers.get(Pair(*identity(entry), axis)):
                old = entry.get("waiver") or {}
                owners_keys = {key: value for key, value in old.items() if key not in Waiver.__struct_fields__}
                entry["waiver"] = msgspec.to_builtins(new) | owners_keys
        session.store(path, dump(document))
    return [*_accepted_lines(waivers), f"wrote {path}"]


def _records(domain: Domain, result: GateResult, cells: list[str], detector: str | None) -> dict[Pair, Record]:
    if detector is None:
        recorded = sorted({v.pair.detector for v in result.verdicts if v.pair.cell_id in cells})
        if len(recorded) > 1:
            raise UsageError(f"several detectors have such a record; choose one with --detector: {some(recorded)}")
        if not recorded:
            raise RategateError(f"{some(cells)} has no {result.axis} record to waive", f"run {domain.command('roll')}")
        [detector] = recorded
    verdicts = {verdict.pair: verdict for verdict in result.verdicts}
    records = {}
    for cell in cells:
        pair = Pair(detector, cell, result.axis)
        if pair in result.rates:
            records[pair] = result.rates[pair].record
        elif verdict := verdicts.get(pair):
            raise RategateError(f"the record of {cell} is {verdict.status}, which no waiver lifts", verdict.fix)
        else:
            what = f"{cell} has no {result.axis} record of {detector} to waive"
            raise RategateError(what, how_to_measure(domain, domain.detectors[detector]))
    return records


def _added(old: Waiver | None, new: Waiver, today: date) -> Waiver:
    """Combine a record's old waiver with a new one.

    An old waiver of the other kind is kept with its reason, and the earlier expiry then holds for both.
    If the old waiver already has both kinds, this is a renewal, and the new expiry holds.
    """
    if old is None or not old.holds(today):
        return new
    floor = floor_reason(new) or floor_reason(old)
    drop = drop_reason(new) or drop_reason(old)
    if not floor or not drop:
        return new
    if old.below_floor_ok and old.regression_ok:
        return joined(floor, drop, new.expires or old.expires)
    expires = min(filter(None, [old.expires, new.expires]), default=None)
    return joined(floor, drop, expires)


def _accepted_lines(waivers: dict[Pair, Waiver]) -> Iterator[str]:
    for pair, waiver in waivers.items():
        accepts = []
        if waiver.regression_ok:
            accepts.append("its drop")
        if waiver.below_floor_ok:
            accepts.append("a rate below the floor")
        until = f" until {waiver.expires}" if waiver.expires else ""
        yield f"{pair.cell_id} ({pair.detector}, {pair.axis}): accepted {' and '.join(accepts)}{until}: {waiver.reason}"
