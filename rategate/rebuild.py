"""Write the rate files from the evidence. Every writer of records ends here."""

from collections.abc import Callable, Set
from typing import Any

from msgspec import Struct, field

from rategate import limits
from rategate.domain.loading import load_domain
from rategate.domain.model import Domain
from rategate.domain.records import Record, empty_document, identity, read_document
from rategate.errors import FileError, RategateError
from rategate.gate.drift import settings_parts
from rategate.gate.snapshot import judge_domain
from rategate.gate.tally import Counts, Tally, count
from rategate.gate.verdicts import Policy
from rategate.storage import lock
from rategate.storage.parsing import digest, dump
from rategate.storage.tree import Tree
from rategate.terms import Axis, Pair

HASHES = ("measured_against", "artifact_sha256", "settings_sha256")
OWNED_BY_PEOPLE = {"report_ref", "note", "waiver"}

Entry = dict[str, Any]


class Rebuilt(Struct, frozen=True):
    written: list[str]
    warnings: list[str]
    unmended: list[RategateError] = field(default_factory=list)  # what still fails the gate


def rebuild(tree: Tree, name: str, notify: Callable[[str], None]) -> Rebuilt:
    with lock.writer(tree.root / "domains" / name, notify):
        domain, counts = open_for_writing(tree, name)
        rebuilt = write_records(domain, counts)
        for result in judge_domain(domain, counts, Policy()).results:
            rebuilt.unmended.extend(result.causes())
    return rebuilt


def open_for_writing(tree: Tree, name: str, *, may_be_empty: bool = False) -> tuple[Domain, Counts]:
    """Load a domain, and stop before any call or write if a file of it cannot be read."""
    domain = load_domain(tree, name)
    for problem in domain.blockers:
        if not (may_be_empty and problem.kind == "empty_corpus"):
            raise problem
    counts = sound_counts(domain)
    for axis in Axis:
        document_of(domain, axis)
    return domain, counts


def sound_counts(domain: Domain) -> Counts:
    counts = count(domain)
    if counts.problems:
        raise counts.problems[0]
    return counts


def write_records(domain: Domain, counts: Counts, just_imported: Set[Pair] = frozenset()) -> Rebuilt:
    """The rate files are read again here, so a waiver added during a long run is kept."""
    tallies = counts.speaking()
    drafts = {}
    for axis in Axis:
        name, document = domain.rate_file(axis), document_of(domain, axis)
        old = sorted(document["records"], key=identity)
        new = _merge(old, domain, tallies, axis, just_imported)
        if not _same(old, new) or not domain.tree.exists(name):
            drafts[name] = dump(document | {"records": new})
            if len(drafts[name]) > limits.RATE_FILE_BYTES:
                raise FileError(name, "would pass the size limit", "split the domain in two")
    for name, data in drafts.items():
        domain.tree.write(name, data)
    return Rebuilt(list(drafts), counts.warnings)


def document_of(domain: Domain, axis: Axis) -> dict[str, Any]:
    name = domain.rate_file(axis)
    if not domain.tree.exists(name):
        return empty_document()
    return read_document(name, domain.tree.read(name, limits.RATE_FILE_BYTES))


def _same(old: list[Any], new: list[Any]) -> bool:
    """To Python, 3.0 equals 3 and true equals 1. To the gate they do not."""
    return old == new and digest(old) == digest(new)


def _merge(
    entries: list[Any], domain: Domain, tallies: dict[Pair, Tally], axis: Axis, just_imported: Set[Pair]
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
    if tally.day:
        record["measured_when"] = tally.day
    if tally.provenance == "rolled":
        if artifact := domain.cells[pair.cell_id].artifact_sha256(pair.axis):
            record["artifact_sha256"] = artifact
        record["settings_sha256"] = detector.settings_sha256
        record["settings_parts"] = settings_parts(detector)
    return record


def _carry_over(old: Entry, new: Entry) -> Entry:
    """Keep what people wrote, except what spoke only of the replaced measurement."""
    kept = {
        name: value for name, value in old.items() if name in OWNED_BY_PEOPLE or name not in Record.__struct_fields__
    }
    if old.get("provenance", "transcribed") == "transcribed":
        kept.pop("report_ref", None)
    waiver = kept.get("waiver")
    if isinstance(waiver, dict) and waiver.get("regression_ok") and not _same_hashes(old, new):
        kept["waiver"] = {name: value for name, value in waiver.items() if name != "regression_ok"}
        if not waiver.get("below_floor_ok"):
            del kept["waiver"]
    return new | kept


def _same_hashes(old: Entry, new: Entry) -> bool:
    return all(str(old.get(name)).lower() == str(new.get(name)).lower() for name in HASHES)
