"""The one way to write to a domain: lock it, load it, change it, and rebuild its rate files.

Every command that writes does so inside `open_session`, so none acts on files that another has changed since
they were read. The session counts the evidence when first asked, and again only after something was written.
Progress goes to the logger "rategate", to which the command line listens.
"""

import shlex
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from rategate.gate import limits
from rategate.gate.errors import FileError, GitError, RategateError, UsageError
from rategate.gate.evidence import Evidence
from rategate.gate.loading import load_domain
from rategate.gate.model import Detector, Domain
from rategate.gate.parsing import digest, dump, parse
from rategate.gate.records import identity, read_document
from rategate.gate.snapshot import Snapshot, validate
from rategate.gate.tally import Counts, count
from rategate.gate.terms import Axis, Pair, some
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy
from rategate.history import git
from rategate.history.locks import writer_lock
from rategate.history.rebuild import conflict_stages, empty_document, merge_conflict, refreshed
from rategate.history.writing import store_file


@contextmanager
def open_session(
    tree: Tree,
    name: str,
    *,
    base: str | None = None,
    shard: tuple[int, int] | None = None,
    dry_run: bool = False,
    may_be_empty: bool = False,
    checked: bool = True,
) -> Iterator["Session"]:
    """Lock and load a domain for writing. An unreadable file stops it before any call or write.

    A dry run writes nothing, so it takes no lock. `rebuild` passes `checked=False`, as it must open the very rate
    files that it is there to mend.
    """
    with nullcontext() if dry_run else writer_lock(tree, name, shard):
        session = Session(replace(sound_domain(tree, name, may_be_empty), base=base))
        if checked:
            session.refuse_unreadable()
        yield session
        if not dry_run:
            _refuse_ignored(session.domain)


def _refuse_ignored(domain: Domain) -> None:
    """Raise an error if git ignores evidence, a rate file or a prompt: the gate would be green here, and red in CI.

    It comes after the writing, so no paid call is lost. A pinned prompt, or a whole domain, may be ignored.
    """
    unpinned = [detector for detector in domain.detectors.values() if not detector.manifest.prompt_sha256]
    prompts = [detector.prompt_path for detector in unpinned if detector.prompt_path]
    folders = [f"{domain.folder}/{name}" for name in ("rolls", "judgements", "overrulings", "recall")]
    listing = "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"
    try:
        ignored = git.names(domain.tree.root, *listing, *folders, *prompts)
    except RategateError:  # there is no git, or no repository
        return
    lacking = [name for name in ignored if name in prompts or name.endswith((".json", ".jsonl"))]
    if lacking and not _is_ignored(domain):
        fix = f"change the rule that `git check-ignore -v {shlex.quote(lacking[0])}` names; all your work is stored"
        raise RategateError(f"git ignores {some(lacking, 3)}, so CI will lack them", fix)


def _is_ignored(domain: Domain) -> bool:
    with suppress(GitError):
        return bool(git.run(domain.tree.root, "--no-literal-pathspecs", "check-ignore", "--", domain.folder))
    return False


class Session:
    """A domain that is open for writing, and an account of what was written to it."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.tree = domain, domain.tree
        self.written: list[str] = []
        self.merged: list[str] = []  # the rate files that were made from the two sides of a conflict
        self.warnings: list[str] = []
        self._counts: Counts | None = None

    @property
    def counts(self) -> Counts:
        if self._counts is None:
            self._counts = count(self.domain)
        if self._counts.problems:
            raise self._counts.problems[0]
        return self._counts

    def snapshot(self) -> Snapshot:
        """Return what the gate says of the rate files as they are now."""
        return validate(self.domain, Policy(), self.counts)

    def document(self, axis: Axis) -> dict[str, Any]:
        """Read a rate file from disk, so that a waiver that was added by hand during a long run is kept."""
        name = self.domain.rate_file(axis)
        if not self.tree.exists(name):
            return empty_document()
        return read_document(name, self.tree.read(name, limits.RATE_FILE_BYTES))

    def refuse_unreadable(self) -> None:
        _ = self.counts
        for axis in Axis:
            self.document(axis)
            name = self.domain.rate_file(axis)
            if conflict_stages(self.tree, name):
                fix = f"run {self.domain.command('rebuild')}, which merges both sides, and then `git add` it"
                raise FileError(name, "holds one side of a merge that git has not finished", fix)

    def evidence_changed(self) -> None:
        """Forget the counts. Call this after storing a roll or a judgement."""
        self._counts = None

    def reload(self) -> None:
        """Load the domain again. Call this after storing a manifest or an overruling."""
        self.domain = replace(sound_domain(self.tree, self.domain.name, may_be_empty=True), base=self.domain.base)
        self._counts = None

    def store(self, name: str, data: bytes) -> None:
        store_file(self.tree, name, data)
        if name not in self.written:
            self.written.append(name)

    def set_key(self, detector: Detector, key: str, value: object) -> None:
        """Write one key of a detector's manifest, or remove the key if its value is None."""
        path = f"{detector.folder}/detector.json"
        manifest = parse(self.tree.read(path, limits.MANIFEST_BYTES))
        manifest[key] = value
        if value is None:
            del manifest[key]
        self.store(path, dump(manifest))

    def set_aside_waiver(self, name: str) -> None:
        """Go by a detector's instruction files of today, as if no edit of them were waived. Nothing is written."""
        detector = self.domain.detectors[name]
        if detector.carried:
            self.domain = replace(self.domain, detectors=self.domain.detectors | {name: detector.without_waiver()})
            self._counts = None

    def has_rolled_today(self, detector: Detector) -> bool:
        """Say whether a stored roll has answered under the detector's prompt and instruction files of today."""
        today = detector.prompt_sha256, detector.without_waiver().settings_sha256
        rolls = Evidence(self.domain).rolls(detector.id, lambda roll: roll.error is None or roll.cause == "answer")
        return any((roll.prompt_sha256, roll.settings_sha256) == today for roll in rolls)

    def rebuild(self, just_imported: Set[Pair] = frozenset()) -> None:
        """Write the rate files that differ from the evidence. Both are drafted before either is written."""
        for detector in list(self.domain.detectors.values()):
            if detector.manifest.carried and self.has_rolled_today(detector):  # a measurement ends a waiver
                self.set_aside_waiver(detector.id)
                self.set_key(detector, "carried", None)
        tallies = self.counts.speaking()
        drafts = {}
        for axis in Axis:
            name, document = self.domain.rate_file(axis), self.document(axis)
            old = sorted(document["records"], key=identity)
            new = refreshed(old, self.domain, tallies, axis, just_imported)
            if not _same(old, new) or not self.tree.exists(name):
                drafts[name] = dump(document | {"records": new})
                if len(drafts[name]) > limits.RATE_FILE_BYTES:
                    raise FileError(name, "would pass the size limit", "split the domain in two")
        for name, data in drafts.items():
            self.store(name, data)
        self.warnings = list(self.counts.warnings)

    def mend_conflicts(self) -> None:
        """Write each rate file that git has as unmerged again, from both of its sides."""
        tallies = self.counts.speaking()
        drafts = {}
        for axis in Axis:
            name = self.domain.rate_file(axis)
            if stages := conflict_stages(self.tree, name):
                refresh = partial(refreshed, domain=self.domain, tallies=tallies, axis=axis)
                drafts[name] = dump(merge_conflict(name, stages, refresh))
        for name, data in drafts.items():
            store_file(self.tree, name, data)
            self.merged.append(name)

    def drop_orphans(self, chosen: Callable[[Pair], bool] = lambda _: True) -> None:
        """Delete the failing records of pairs that nobody is asked to measure, as no roll will renew them."""
        for result in self.snapshot().results:
            failing = {verdict.pair for verdict in result.failing if verdict.record}
            orphans = set(filter(chosen, failing.difference(result.expected)))
            if orphans:
                document = self.document(result.axis)
                kept = [entry for entry in document["records"] if Pair(*identity(entry), result.axis) not in orphans]
                self.store(result.path, dump(document | {"records": kept}))
            for verdict in result.failing:
                record = verdict.record
                if verdict.pair in orphans and record and (record.note or record.waiver):
                    words = "; ".join(filter(None, [record.note, record.waiver.reason if record.waiver else None]))
                    lost = f"the note or waiver of {record.cell_id} ({record.detector})"
                    self.warnings.append(f"{lost} went too: {words}")


def _same(old: list[Any], new: list[Any]) -> bool:
    """Compare records as the gate does. To Python, 3.0 equals 3 and true equals 1; to the gate they do not."""
    return old == new and digest(old) == digest(new)


def sound_domain(tree: Tree, name: str, may_be_empty: bool = False) -> Domain:
    """Load a domain, and raise its first fault."""
    domain = load_domain(tree, name)
    for problem in domain.blockers:
        if not (may_be_empty and problem.kind == "empty_corpus"):
            raise problem
    return domain


def domain_with(tree: Tree, names: list[str], cells: list[str], detector: str | None) -> str:
    """Return the name of the one domain that has these cells and this detector."""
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
