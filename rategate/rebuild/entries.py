"""One rate file's entries, with each count that the evidence backs written anew. No I/O."""

from collections.abc import Mapping, Set
from typing import Any

from rategate import limits
from rategate.domain.model import Domain
from rategate.domain.records import SCHEMA, Record, identity
from rategate.errors import RategateError
from rategate.gate.drift import settings_parts
from rategate.recount.tallies import Dated
from rategate.recount.waivers import JOINT
from rategate.terms import Axis, Pair

HASHES = ("measured_against", "artifact_sha256", "settings_sha256")
MEASURED = set(Record.__struct_fields__) - {"report_ref", "note", "waiver"}  # all other fields are people's

Entry = dict[str, Any]


def refreshed(
    entries: list[Any],
    domain: Domain,
    tallies: Mapping[Pair, Dated],
    axis: Axis,
    just_imported: Set[Pair] = frozenset(),
) -> list[Any]:
    """Current evidence replaces its pair's record; every other record stays."""
    backed: dict[Pair, list[Entry]] = {}
    for pair, tally in tallies.items():
        if pair.axis is axis and tally.makes_record:
            backed[pair] = []
    records = []
    for entry in entries:
        pair = Pair(*identity(entry), axis)
        if pair in backed:
            backed[pair].append(entry)
        else:
            records.append(entry)
    for pair, copies in backed.items():
        tally, old = tallies[pair], _joined(copies)
        detector = domain.detectors[pair.detector]
        if pair in just_imported or tally.may_replace(old.get("provenance"), old.get("measured_against"), detector):
            records.append(_carry_over(old, _measured(pair, tally, domain)))
        else:
            records += copies
    return sorted(records, key=identity)


def _joined(copies: list[Entry]) -> Entry:
    """A merge of two branches may have left two records, each with its own note."""
    joined: Entry = {}
    notes = []
    for entry in copies:
        joined |= entry
        if isinstance(entry.get("note"), str) and entry["note"] not in notes:
            notes.append(entry["note"])
    if notes:
        joined["note"] = " / ".join(notes)
    return joined


def _measured(pair: Pair, tally: Dated, domain: Domain) -> Entry:
    if tally.k > limits.K:
        raise RategateError(f"{pair.cell_id} has {tally.k} rolls of {pair.detector}; the limit of k is {limits.K}")
    detector = domain.detectors[pair.detector]
    record: Entry = {
        "cell_id": pair.cell_id,
        "detector": pair.detector,
        "catches": tally.catches,
        "k": tally.k,
        "metric": pair.axis.metric,
        "measured_against": detector.prompt_sha256,
        "provenance": tally.provenance,
        "errors": tally.errors,
    }
    if tally.overruled:
        record["overruled"] = tally.overruled
    if tally.latest[:10]:
        record["measured_when"] = tally.latest[:10]
    if tally.provenance == "rolled":
        if artifact := domain.cells[pair.cell_id].artifact_sha256(pair.axis):
            record["artifact_sha256"] = artifact
        record["settings_sha256"] = detector.settings_sha256
        record["settings_parts"] = settings_parts(detector)
    return record


def _carry_over(old: Entry, new: Entry) -> Entry:
    """Keep what people wrote, except what spoke only of the replaced measurement."""
    kept = {name: value for name, value in old.items() if name not in MEASURED}
    if old.get("provenance", "transcribed") == "transcribed":
        kept.pop("report_ref", None)
    waiver = kept.get("waiver")
    if isinstance(waiver, dict) and waiver.get("regression_ok") and not _same_hashes(old, new):
        del kept["waiver"]
        if waiver.get("below_floor_ok"):
            kept["waiver"] = _floor_part(waiver)
    return new | kept


def _floor_part(waiver: Entry) -> Entry:
    part = {name: value for name, value in waiver.items() if not name.startswith("regression_")}
    if isinstance(part.get("reason"), str):
        part["reason"] = part["reason"].removesuffix(f"{JOINT}{waiver.get('regression_reason')}")
    return part


def _same_hashes(old: Entry, new: Entry) -> bool:
    return all(str(old.get(name)).lower() == str(new.get(name)).lower() for name in HASHES)


def empty_document() -> dict[str, Any]:
    return {"schema": SCHEMA, "records": []}
