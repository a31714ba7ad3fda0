"""Open a domain for writing, and write its rate files."""

from collections.abc import Callable, Set
from functools import partial
from typing import Any

from msgspec import Struct, field

from rategate import limits
from rategate.domain.loading import load_domain
from rategate.domain.model import Domain
from rategate.domain.records import identity, read_document
from rategate.errors import FileError, RategateError
from rategate.gate.snapshot import judge_domain
from rategate.gate.tally import Counts, count
from rategate.gate.verdicts import Policy
from rategate.rebuild import conflicts
from rategate.rebuild.entries import empty_document, refreshed
from rategate.recount.tallies import Dated
from rategate.repository import lock
from rategate.storage.parsing import digest, dump
from rategate.storage.tree import Tree
from rategate.terms import Axis, Pair
from rategate.writing import store_file


class Rebuilt(Struct, frozen=True):
    written: list[str]
    warnings: list[str]
    merged: list[str] = field(default_factory=list)  # from the two sides of a conflict
    unmended: list[RategateError] = field(default_factory=list)  # what still fails the gate


def rebuild(tree: Tree, name: str, notify: Callable[[str], None], orphans: bool = False) -> Rebuilt:
    """With `orphans`, also drop the records that nothing can renew."""
    with lock.writer(tree.root / "domains" / name, notify):
        domain = sound_domain(tree, name)
        counts = sound_counts(domain)
        merged = _mend_conflicts(domain, counts)
        rebuilt = write_records(domain, counts)
        rebuilt.merged.extend(merged)
        if orphans:
            dropped = drop_orphans(domain, counts, lambda pair: True)
            rebuilt.written.extend(name for name in dropped.written if name not in rebuilt.written)
            rebuilt.warnings.extend(dropped.warnings)
        for result in judge_domain(domain, counts, Policy()).results:
            rebuilt.unmended.extend(result.causes())
    return rebuilt


def open_for_writing(tree: Tree, name: str, *, may_be_empty: bool = False) -> tuple[Domain, Counts[Dated]]:
    """Load a domain, and stop before any call or write if a file of it cannot be read."""
    domain = sound_domain(tree, name, may_be_empty)
    counts = sound_counts(domain)
    for axis in Axis:
        document_of(domain, axis)
        if conflicts.stages(tree, domain.rate_file(axis)):
            fix = f"run {domain.command('rebuild')}, which merges both sides, and then `git add` it"
            raise FileError(domain.rate_file(axis), "holds one side of a merge that git has not finished", fix)
    return domain, counts


def sound_domain(tree: Tree, name: str, may_be_empty: bool = False) -> Domain:
    domain = load_domain(tree, name)
    for problem in domain.blockers:
        if not (may_be_empty and problem.kind == "empty_corpus"):
            raise problem
    return domain


def sound_counts(domain: Domain) -> Counts[Dated]:
    counts = count(domain, Dated)
    if counts.problems:
        raise counts.problems[0]
    return counts


def write_records(domain: Domain, counts: Counts[Dated], just_imported: Set[Pair] = frozenset()) -> Rebuilt:
    """The rate files are read again here, so a waiver added during a long run is kept."""
    tallies = counts.speaking()
    drafts = {}
    for axis in Axis:
        name, document = domain.rate_file(axis), document_of(domain, axis)
        old = sorted(document["records"], key=identity)
        new = refreshed(old, domain, tallies, axis, just_imported)
        if not _same(old, new) or not domain.tree.exists(name):
            drafts[name] = dump(document | {"records": new})
            if len(drafts[name]) > limits.RATE_FILE_BYTES:
                raise FileError(name, "would pass the size limit", "split the domain in two")
    for name, data in drafts.items():
        store_file(domain.tree, name, data)
    return Rebuilt(list(drafts), list(counts.warnings))


def drop_orphans(domain: Domain, counts: Counts[Dated], chosen: Callable[[Pair], bool]) -> Rebuilt:
    """Delete the failing records of pairs that nobody is asked to measure."""
    dropped = Rebuilt([], [])
    for result in judge_domain(domain, counts, Policy()).results:
        failing = {verdict.pair for verdict in result.failing if verdict.record}
        orphans = set(filter(chosen, failing.difference(result.expected)))
        if orphans:
            document = document_of(domain, result.axis)
            records = [entry for entry in document["records"] if Pair(*identity(entry), result.axis) not in orphans]
            store_file(domain.tree, result.path, dump(document | {"records": records}))
            dropped.written.append(result.path)
        for verdict in result.failing:
            record = verdict.record
            if verdict.pair in orphans and record and (record.note or record.waiver):
                words = "; ".join(filter(None, [record.note, record.waiver.reason if record.waiver else None]))
                dropped.warnings.append(f"the note or waiver of {record.cell_id} ({record.detector}) went too: {words}")
    return dropped


def document_of(domain: Domain, axis: Axis) -> dict[str, Any]:
    name = domain.rate_file(axis)
    if not domain.tree.exists(name):
        return empty_document()
    return read_document(name, domain.tree.read(name, limits.RATE_FILE_BYTES))


def _mend_conflicts(domain: Domain, counts: Counts[Dated]) -> list[str]:
    drafts = {}
    for axis in Axis:
        name = domain.rate_file(axis)
        if stages := conflicts.stages(domain.tree, name):
            refresh = partial(refreshed, domain=domain, tallies=counts.speaking(), axis=axis)
            drafts[name] = dump(conflicts.merge(name, stages, refresh))
    for name, data in drafts.items():
        store_file(domain.tree, name, data)
    return list(drafts)


def _same(old: list[Any], new: list[Any]) -> bool:
    """To Python, 3.0 equals 3 and true equals 1. To the gate they do not."""
    return old == new and digest(old) == digest(new)
