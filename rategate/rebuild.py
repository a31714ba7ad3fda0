"""Write the rate files from the evidence. Every writer of records ends here."""

from collections.abc import Set
from typing import Any

from msgspec import Struct

from rategate import limits
from rategate.domain.evidence import Evidence, load_evidence
from rategate.domain.loading import load_domain
from rategate.domain.model import Domain
from rategate.domain.records import Record, empty_document, identity, load_rate_file
from rategate.gate import tally
from rategate.gate.drift import settings_parts
from rategate.gate.tally import Tally
from rategate.storage.parsing import dump
from rategate.storage.tree import Tree
from rategate.terms import Axis, Pair, Problem, RategateError

HASHES = ("measured_against", "artifact_sha256", "settings_sha256")
OWNED_BY_PEOPLE = {"report_ref", "note", "waiver"}


class Rebuilt(Struct, frozen=True):
    tallies: dict[Pair, Tally]
    written: list[str]
    warnings: list[str]


def open_for_writing(tree: Tree, name: str, *, may_be_empty: bool = False) -> tuple[Domain, Evidence]:
    """Load a domain, and stop before any call or write if a file of it cannot be read."""
    domain = load_domain(tree, tree.domain(name))
    evidence = load_evidence(domain)
    for problem in domain.blockers + evidence.problems:
        if not (may_be_empty and problem.kind == "empty_corpus"):
            raise problem
    for axis in Axis:
        _document(domain, axis)
    return domain, evidence


def rebuild(domain: Domain, evidence: Evidence, just_imported: Set[Pair] = frozenset()) -> Rebuilt:
    """The rate files are read again here, so a waiver added during a long run is kept."""
    tallies = tally.current(domain, evidence)
    drafts = {}
    for axis in Axis:
        path, document = domain.rate_file(axis), _document(domain, axis)
        records = _merge(document["records"], domain, tallies, axis, just_imported)
        if records != sorted(document["records"], key=identity) or not path.exists():
            drafts[path] = dump(document | {"records": records})
            if len(drafts[path]) > limits.RATE_FILE_BYTES:
                raise Problem(domain.tree.name(path), "would pass the size limit; split the domain in two")
    for path, data in drafts.items():
        domain.tree.write(path, data)
    return Rebuilt(tallies, [domain.tree.name(path) for path in drafts], evidence.warnings)


def _merge(
    entries: list[Any], domain: Domain, tallies: dict[Pair, Tally], axis: Axis, just_imported: Set[Pair]
) -> list[Any]:
    """Current evidence replaces its pair's record; every other record stays."""
    old: dict[Pair, list[Any]] = {pair: [] for pair in tallies if pair.axis is axis and tallies[pair].makes_record}
    records: list[Any] = []
    for entry in entries:
        old.get(Pair(*identity(entry), axis), records).append(entry)
    for pair, copies in old.items():
        found, before = tallies[pair], _joined(copies)
        claim = before.get("provenance"), before.get("measured_against")
        if pair in just_imported or found.may_replace(*claim, domain.detectors[pair.detector]):
            records.append(_carry_over(before, _measured(pair, found, domain)))
        else:
            records += copies
    return sorted(records, key=identity)


def _joined(copies: list[dict[str, Any]]) -> dict[str, Any]:
    """A merge of two branches may have left two records, each with its own note."""
    joined = {name: value for entry in copies for name, value in entry.items()}
    notes = dict.fromkeys(entry["note"] for entry in copies if isinstance(entry.get("note"), str))
    return joined | {"note": " / ".join(notes)} if len(notes) > 1 else joined


def _document(domain: Domain, axis: Axis) -> dict[str, Any]:
    path = domain.rate_file(axis)
    if not domain.tree.exists(path):
        return empty_document()
    file = load_rate_file(domain.tree, path)
    if file.problem:
        raise file.problem
    return file.document


def _measured(pair: Pair, found: Tally, domain: Domain) -> dict[str, Any]:
    if found.k > limits.K:
        raise RategateError(f"{pair.cell_id} has {found.k} rolls of {pair.detector}; the limit of k is {limits.K}")
    detector, rolled = domain.detectors[pair.detector], found.provenance == "rolled"
    record = {
        "cell_id": pair.cell_id,
        "detector": pair.detector,
        "catches": found.catches,
        "k": found.k,
        "metric": pair.axis.metric,
        "measured_against": detector.prompt_sha256,
        "provenance": found.provenance,
        "errors": len(found.errors),
        "measured_when": max(roll.time or "" for roll in found.rolls)[:10] or None,
        "artifact_sha256": domain.cells[pair.cell_id].artifact_sha256(pair.axis) if rolled else None,
        "settings_sha256": detector.settings_sha256 if rolled else None,
        "settings_parts": settings_parts(detector) if rolled else None,
    }
    return {name: value for name, value in record.items() if value is not None}


def _carry_over(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Keep what people wrote, except what spoke only of the replaced measurement."""
    kept = {k: v for k, v in old.items() if k in OWNED_BY_PEOPLE or k not in Record.__struct_fields__}
    if old.get("provenance", "transcribed") == "transcribed":
        kept.pop("report_ref", None)
    waiver = kept.get("waiver")
    same_hashes = all(str(old.get(name)).lower() == str(new.get(name)).lower() for name in HASHES)
    if isinstance(waiver, dict) and waiver.get("regression_ok") and not same_hashes:
        kept["waiver"] = {name: value for name, value in waiver.items() if name != "regression_ok"}
        if not waiver.get("below_floor_ok"):
            del kept["waiver"]
    return new | kept
