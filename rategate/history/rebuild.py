"""What a rate file should hold: the counts that the evidence backs, and all that people wrote beside them.

A record's count belongs to the evidence, and is written anew. Its note, waiver and unknown keys belong to people,
and survive both a new count and a merge conflict, which is mended here from git's three stages.
One waiver may accept both a low rate and a drop. Its two reasons are kept apart, since only the drop's expires
with the measurement. This file writes nothing; the session does.
"""

import json
from collections.abc import Callable, Mapping, Set
from datetime import date
from typing import Any, NamedTuple

import msgspec

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.model import Domain
from rategate.gate.parsing import convert
from rategate.gate.records import SCHEMA, Record, Waiver, identity, read_document
from rategate.gate.settings import settings_parts
from rategate.gate.tally import Tally
from rategate.gate.terms import Axis, Pair, some
from rategate.gate.tree import Tree
from rategate.history import git

HASHES = ("measured_against", "artifact_sha256", "settings_sha256")
MEASURED = set(Record.__struct_fields__) - {"report_ref", "note", "waiver"}  # all other fields are people's
Entry = dict[str, Any]
JOINT = " / "
Document = dict[str, Any]


def refreshed(
    entries: list[Any],
    domain: Domain,
    tallies: Mapping[Pair, Tally],
    axis: Axis,
    just_imported: Set[Pair] = frozenset(),
) -> list[Any]:
    """Return a rate file's records, recounted for each pair that has current evidence. Other records stay."""
    backed: dict[Pair, list[Entry]] = {pair: [] for pair in tallies if pair.axis is axis and tallies[pair].makes_record}
    records = []
    for entry in entries:
        pair = Pair(*identity(entry), axis)
        if pair in backed:
            backed[pair].append(entry)
        else:
            records.append(entry)
    for pair, copies in backed.items():
        tally, old = tallies[pair], _as_one(copies)
        detector = domain.detectors[pair.detector]
        if pair in just_imported or tally.may_replace(old.get("provenance"), old.get("measured_against"), detector):
            records.append(_carry_over(old, _measured(pair, tally, domain)))
        else:
            records += copies
    return sorted(records, key=identity)


def _as_one(copies: list[Entry]) -> Entry:
    """Join a pair's records into one, keeping every note. A merge of two branches may have left two."""
    record = {key: value for entry in copies for key, value in entry.items()}
    if notes := [entry["note"] for entry in copies if isinstance(entry.get("note"), str)]:
        record["note"] = JOINT.join(dict.fromkeys(notes))
    return record


def _measured(pair: Pair, tally: Tally, domain: Domain) -> Entry:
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
    """Return the new record with what people wrote in the old one.

    A report's reference and a waiver for a drop spoke only of the old measurement, so they go with it.
    """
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
    """Return the part of a waiver that accepts a low rate."""
    part = {name: value for name, value in waiver.items() if not name.startswith("regression_")}
    if isinstance(part.get("reason"), str):
        part["reason"] = part["reason"].removesuffix(f"{JOINT}{waiver.get('regression_reason')}")
    return part


def _same_hashes(old: Entry, new: Entry) -> bool:
    return all(str(old.get(name)).lower() == str(new.get(name)).lower() for name in HASHES)


def empty_document() -> dict[str, Any]:
    return {"schema": SCHEMA, "records": []}


def drop_reason(waiver: Waiver) -> str | None:
    """Return a waiver's reason for a drop alone, so that accepting a low rate cannot make it look new."""
    return (waiver.regression_reason or waiver.reason) if waiver.regression_ok else None


def floor_reason(waiver: Waiver) -> str | None:
    return waiver.reason.removesuffix(f"{JOINT}{waiver.regression_reason}") if waiver.below_floor_ok else None


def joined(floor: str | None, drop: str | None, expires: date | None) -> Waiver:
    """Make one waiver from the reason for a low rate, the reason for a drop, or both."""
    reason = JOINT.join(filter(None, [floor, drop]))
    return Waiver(reason, bool(floor), bool(drop), expires, drop if floor else None)


class Stages(NamedTuple):
    base: Document
    ours: Document
    theirs: Document
    chosen: str | None  # the side that the user checked out, which settles any true conflict


def conflict_stages(tree: Tree, name: str) -> Stages | None:
    """Return the three versions of an unmerged rate file, or None if it is merged or was mended by hand."""
    if not tree.exists(name):
        return None
    try:
        entries = git.names(tree.root, "ls-files", "--unmerged", "-z", "--", name)
    except RategateError:  # no repository, or no git
        entries = []
    blobs = {entry.split()[2]: git.run(tree.root, "cat-file", "blob", entry.split()[1]) for entry in entries}
    now = tree.read(name, limits.RATE_FILE_BYTES)
    marked = now.startswith(b"<<<<<<<") or b"\n<<<<<<<" in now
    if "2" not in blobs or "3" not in blobs:
        if marked:
            fix = f"bring them back with `git checkout --merge {name}`; if it is committed, take out the markers"
            raise FileError(name, "holds a merge conflict, whose sides git no longer has", fix)
        return None
    chosen = {_lines(blobs["2"]): "ours", _lines(blobs["3"]): "theirs"}.get(_lines(now))
    if not chosen and not marked:
        return None
    base = read_document(name, blobs["1"]) if "1" in blobs else empty_document()
    return Stages(base, read_document(name, blobs["2"]), read_document(name, blobs["3"]), chosen)


def _lines(data: bytes) -> tuple[bytes, ...]:
    """Return a file's lines without their ends, which a checkout may have changed."""
    return tuple(data.splitlines())


def merge_conflict(name: str, found: Stages, refresh: Callable[[list[Any]], list[Any]]) -> Document:
    """Merge both sides of a rate file, or raise an error that names what they changed differently.

    `refresh` writes each side's counts from the merged evidence, so only what people wrote can still differ.
    """
    merger = _Merger(found.chosen)
    documents = found.base, found.ours, found.theirs
    base, ours, theirs = ({identity(entry): entry for entry in refresh(side["records"])} for side in documents)
    records = []
    for key in sorted(ours.keys() | theirs.keys()):
        record = merger.record(f"{key[1]} ({key[0]})", base.get(key), ours.get(key), theirs.get(key))
        if record is not None:
            records.append(record)
    merged = merger.fields("the file", *(side | {"records": records} for side in documents))
    if merger.conflicts:
        fix = f"choose a side for these with `git checkout --ours {name}` or `--theirs`, then run `rategate rebuild`"
        what = f"both sides changed the same thing: {some(merger.conflicts)}"
        raise FileError(name, what, f"{fix}; all else is kept from both")
    return merged


class _Merger:
    """A three-way merge, which collects what both sides changed differently."""

    def __init__(self, chosen: str | None) -> None:
        self.chosen = chosen
        self.conflicts: list[str] = []

    def record(self, label: str, base: Any, ours: Any, theirs: Any) -> Any:
        if not isinstance(ours, dict) or not isinstance(theirs, dict):
            return self._value(label, "the record", base, ours, theirs)
        (base_count, base_words), (our_count, our_words), (their_count, their_words) = map(_split, (base, ours, theirs))
        if "provenance" in ours and "provenance" in theirs and our_count != base_count:
            their_count = base_count  # both are STALE, and the evidence of each is kept
        count = self._value(label, "the count", base_count, our_count, their_count)
        return count | self.fields(label, base_words, our_words, their_words)

    def fields(self, label: str, base: Document, ours: Document, theirs: Document) -> Document:
        merged = {key: self._value(label, key, base.get(key), ours.get(key), theirs.get(key)) for key in ours | theirs}
        return {key: value for key, value in merged.items() if value is not None}

    def _value(self, label: str, key: str, base: Any, ours: Any, theirs: Any) -> Any:
        if theirs in (base, ours):
            return ours
        if ours == base:
            return theirs
        if key in ("note", "_comment") and isinstance(ours, str) and isinstance(theirs, str):
            return f"{ours} / {theirs}"
        if key == "waiver" and (both := _both_waivers(ours, theirs)):
            return both
        if not self.chosen:
            self.conflicts.append(f"{key} of {label} is {_brief(ours)} in ours and {_brief(theirs)} in theirs")
        return theirs if self.chosen == "theirs" else ours


def _split(record: Any) -> tuple[Document, Document]:
    """Divide a record into its measurement, which merges as a whole, and the fields that merge one by one."""
    fields = record if isinstance(record, dict) else {}
    count = {key: value for key, value in fields.items() if key in MEASURED}
    words = {key: value for key, value in fields.items() if key not in MEASURED}
    return count, words


def _both_waivers(ours: Any, theirs: Any) -> Document | None:
    """Return a waiver with the reasons of both sides, or None if the two cannot be joined."""
    try:
        both = convert([ours, theirs], list[Waiver])
        if both[0].expires != both[1].expires:
            return None
        floor = JOINT.join(dict.fromkeys(filter(None, map(floor_reason, both))))
        drop = JOINT.join(dict.fromkeys(filter(None, map(drop_reason, both))))
        merged = msgspec.to_builtins(joined(floor or None, drop or None, both[0].expires))
    except ValueError:  # one was deleted, or is no waiver
        return None
    return {key: value for key, value in (theirs | ours).items() if key not in Waiver.__struct_fields__} | dict(merged)


def _brief(value: Any) -> str:
    if isinstance(value, dict) and "catches" in value:
        return f"{value['catches']}/{value.get('k')}"
    return "deleted" if value is None else json.dumps(value, ensure_ascii=False)[:100]
