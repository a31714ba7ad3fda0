"""Open a domain for writing, and write its rate files.

Which domain and detector a command means, and the writing of that detector's manifest.
"""

from collections.abc import Callable, Set
from functools import partial
from typing import Any

from msgspec import Struct, field

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError, UsageError
from rategate.gate.loading import load_domain
from rategate.gate.model import Detector, Domain
from rategate.gate.parsing import digest, dump, parse
from rategate.gate.records import identity, read_document
from rategate.gate.snapshot import validate
from rategate.gate.tally import Counts, count
from rategate.gate.terms import Axis, Pair, some
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy
from rategate.history.locks import writer_lock
from rategate.history.rebuild import conflict_stages, empty_document, merge_conflict, refreshed
from rategate.history.writing import store_file


class Rebuilt(Struct, frozen=True):
    written: list[str]
    warnings: list[str]
    merged: list[str] = field(default_factory=list)  # from the two sides of a conflict
    unmended: list[RategateError] = field(default_factory=list)  # what still fails the gate


def rebuild(tree: Tree, name: str, notify: Callable[[str], None], orphans: bool = False) -> Rebuilt:
    """With `orphans`, also drop the records that nothing can renew."""
    with writer_lock(tree.root / "domains" / name, notify):
        domain = sound_domain(tree, name)
        counts = sound_counts(domain)
        merged = _mend_conflicts(domain, counts)
        rebuilt = write_records(domain, counts)
        rebuilt.merged.extend(merged)
        if orphans:
            dropped = drop_orphans(domain, counts, lambda pair: True)
            rebuilt.written.extend(name for name in dropped.written if name not in rebuilt.written)
            rebuilt.warnings.extend(dropped.warnings)
        for result in validate(domain, counts, Policy()).results:
            rebuilt.unmended.extend(result.causes())
    return rebuilt


def open_for_writing(tree: Tree, name: str, *, may_be_empty: bool = False) -> tuple[Domain, Counts]:
    """Load a domain, and stop before any call or write if a file of it cannot be read."""
    domain = sound_domain(tree, name, may_be_empty)
    counts = sound_counts(domain)
    for axis in Axis:
        document_of(domain, axis)
        if conflict_stages(tree, domain.rate_file(axis)):
            fix = f"run {domain.command('rebuild')}, which merges both sides, and then `git add` it"
            raise FileError(domain.rate_file(axis), "holds one side of a merge that git has not finished", fix)
    return domain, counts


def sound_domain(tree: Tree, name: str, may_be_empty: bool = False) -> Domain:
    domain = load_domain(tree, name)
    for problem in domain.blockers:
        if not (may_be_empty and problem.kind == "empty_corpus"):
            raise problem
    return domain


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
        new = refreshed(old, domain, tallies, axis, just_imported)
        if not _same(old, new) or not domain.tree.exists(name):
            drafts[name] = dump(document | {"records": new})
            if len(drafts[name]) > limits.RATE_FILE_BYTES:
                raise FileError(name, "would pass the size limit", "split the domain in two")
    for name, data in drafts.items():
        store_file(domain.tree, name, data)
    return Rebuilt(list(drafts), list(counts.warnings))


def drop_orphans(domain: Domain, counts: Counts, chosen: Callable[[Pair], bool]) -> Rebuilt:
    """Delete the failing records of pairs that nobody is asked to measure."""
    dropped = Rebuilt([], [])
    for result in validate(domain, counts, Policy()).results:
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


def _mend_conflicts(domain: Domain, counts: Counts) -> list[str]:
    drafts = {}
    for axis in Axis:
        name = domain.rate_file(axis)
        if stages := conflict_stages(domain.tree, name):
            refresh = partial(refreshed, domain=domain, tallies=counts.speaking(), axis=axis)
            drafts[name] = dump(merge_conflict(name, stages, refresh))
    for name, data in drafts.items():
        store_file(domain.tree, name, data)
    return list(drafts)


def _same(old: list[Any], new: list[Any]) -> bool:
    """To Python, 3.0 equals 3 and true equals 1. To the gate they do not."""
    return old == new and digest(old) == digest(new)


def domain_with(tree: Tree, names: list[str], cells: list[str], detector: str | None) -> str:
    domains = [sound_domain(tree, name) for name in names]
    for cell in cells:
        domains = [domain for domain in domains if cell in domain.cells]
        if not domains:
            raise UsageError(f"no cell is named {cell}")
    domains = [domain for domain in domains if detector is None or detector in domain.detectors]
    if not domains:
        raise UsageError(f"no detector is named {detector}")
    if len(domains) > 1:
        raise UsageError(f"several domains have {some(cells) or detector or 'a detector'}; choose one with --domain")
    return domains[0].name


def detector_in(domain: Domain, name: str | None) -> Detector:
    if name is None and len(domain.rated) != 1:
        raise UsageError(f"choose the detector with --detector: {some(domain.rated)}")
    return domain.detectors[name or domain.rated[0]]


def set_key(tree: Tree, detector: Detector, key: str, value: dict[str, str]) -> str:
    """Write one key of its manifest, and return the path. A key of the owner's is never written over."""
    path = f"{detector.folder}/detector.json"
    manifest = parse(tree.read(path, limits.MANIFEST_BYTES))
    if not isinstance(manifest.get(key) or {}, dict):
        raise FileError(path, f"has a `{key}` of your own, which this would replace", "give yours another name")
    store_file(tree, path, dump(manifest | {key: value}))
    return path
