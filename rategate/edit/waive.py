"""`waive`: accept a drop or a low rate, for a reason."""

from collections.abc import Callable
from datetime import date

import msgspec
from msgspec import Struct

from rategate.domain.model import Domain
from rategate.domain.records import Record, Waiver, identity
from rategate.edit.targets import detector_in, domain_with, set_key
from rategate.errors import RategateError, UsageError
from rategate.gate.snapshot import judge_domain
from rategate.gate.status import how_to_measure
from rategate.gate.verdicts import GateResult, Policy
from rategate.rebuild.records import document_of, open_for_writing, sound_domain
from rategate.recount.waivers import drop_reason, floor_reason, joined
from rategate.repository import lock
from rategate.storage.parsing import dump
from rategate.storage.tree import Tree
from rategate.terms import Axis, Pair
from rategate.wording import some
from rategate.writing import store_file


class Waived(Struct, frozen=True):
    path: str
    waivers: dict[Pair, Waiver]


def waive(
    tree: Tree,
    names: list[str],
    cells: list[str],
    axis: Axis,
    detector: str | None,
    waiver: Waiver,
    notify: Callable[[str], None],
) -> Waived:
    """`waiver` is of one kind. Nothing is written unless every cell has a valid record."""
    policy = Policy()
    if not waiver.holds(policy.today):
        raise UsageError(f"--expires {waiver.expires} has passed, so the waiver would accept nothing")
    name = domain_with(tree, names, cells, detector)
    with lock.writer(tree.root / "domains" / name, notify):
        domain, counts = open_for_writing(tree, name)
        head = judge_domain(domain, counts, policy)
        records = _records(domain, head.recall if axis is Axis.RECALL else head.precision, cells, detector)
        waivers = {pair: _added(record.waiver, waiver, policy.today) for pair, record in records.items()}
        document = document_of(domain, axis)
        for entry in document["records"]:
            if new := waivers.get(Pair(*identity(entry), axis)):
                owners = {k: v for k, v in (entry.get("waiver") or {}).items() if k not in Waiver.__struct_fields__}
                entry["waiver"] = msgspec.to_builtins(new) | owners
        store_file(tree, domain.rate_file(axis), dump(document))
    return Waived(domain.rate_file(axis), waivers)


def waive_detector(
    tree: Tree, names: list[str], detector: str | None, key: str, reason: str, notify: Callable[[str], None]
) -> str:
    """Accept what one key of its manifest would refuse. Returns the manifest's path."""
    name = domain_with(tree, names, [], detector)
    with lock.writer(tree.root / "domains" / name, notify):
        chosen = detector_in(sound_domain(tree, name), detector)
        return set_key(tree, chosen, "waivers", chosen.manifest.waivers | {key: reason})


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
    """A waiver of the other kind stays, with its reason. The earlier of two last days holds for both."""
    if old is None or not old.holds(today):
        return new
    floor = floor_reason(new) or floor_reason(old)
    drop = drop_reason(new) or drop_reason(old)
    if not floor or not drop:
        return new
    expires = min(filter(None, [old.expires, new.expires]), default=None)
    return joined(floor, drop, expires)
