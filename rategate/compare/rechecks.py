"""What stored rechecks concluded, and which of their failures are not cured yet.

This is apart from `measure/recheck.py`, which makes them, since `report --check` must read them in a light install.
"""

from collections import defaultdict
from typing import Annotated

from msgspec import Meta, Struct

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.model import Domain
from rategate.gate.parsing import convert, digest, parse
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import restore, some

NEW_MODEL = "if the model has changed, raise the adapter's `version` and run"


class Recheck(Struct, frozen=True):
    """rechecks/<time>.json. Earlier releases wrote one for all the detectors of a run, and named no cells."""

    time: str
    passed: bool
    verdict: str
    pairs: int
    prompts: Annotated[dict[str, str], Meta(min_length=1)]  # by detector: the hash of its prompt and settings
    cells: list[str] = []  # the cells that it failed on, or else the cells that fell
    finished: bool = True  # if it is not, the next recheck goes on from its rolls


class Rechecks(Struct, frozen=True):
    """What a domain's concluded rechecks say."""

    by_file: dict[str, Recheck]  # oldest first
    unreadable: list[RategateError]

    @property
    def last(self) -> dict[str, Recheck]:
        return {detector: one for one in self.by_file.values() for detector in one.prompts}


def stored_rechecks(domain: Domain) -> Rechecks:
    folder, by_file, unreadable = f"{domain.folder}/rechecks", {}, []
    try:
        files = [f"{folder}/{name}" for name in domain.tree.entries(folder) if name.endswith(".json")]
    except FileError as error:
        return Rechecks({}, [error])
    for file in files:
        try:
            by_file[file] = convert(parse(domain.tree.read(file, limits.MANIFEST_BYTES)), Recheck)
        except (ValueError, FileError) as error:
            why = error.what if isinstance(error, FileError) else error
            fix = f"run {restore(file)}, or delete it and run {domain.command('recheck')}"
            unreadable.append(RategateError(f"A recheck is unreadable, in `{file}`: {why}", fix, file))
    return Rechecks(by_file, unreadable)


def summaries(domain: Domain) -> dict[str, list[str]]:
    """List the files of each detector's concluded rechecks, oldest first."""
    found = defaultdict(list)
    for file, one in stored_rechecks(domain).by_file.items():
        for detector in one.prompts:
            found[detector].append(file)
    return found


def still_applies(one: Recheck, name: str, head: Snapshot) -> bool:
    """Whether a recheck still speaks for this detector.

    A pass says nothing of another prompt or settings. A failure stays until the records that it doubts are gone.
    """
    records = [verdict.record for pair, verdict in head.verdicts().items() if pair.detector == name]
    bindings: set[tuple[str | None, str | None]] = set()
    if not one.passed:
        bindings = {(record.measured_against, record.settings_sha256) for record in records if record}
    if detector := head.domain.detectors.get(name):
        bindings.add((detector.prompt_sha256, detector.settings_sha256))
    return one.prompts[name] in {hash_of(*binding) for binding in bindings}


def hash_of(prompt: str | None, settings: str | None) -> str:
    return digest([prompt, settings])[:16]


def failed_rechecks(head: Snapshot) -> list[RategateError]:
    """List each failed recheck that is not cured yet. A file that cannot be read is no pass."""
    domain, stored, failures = head.domain, stored_rechecks(head.domain), []
    for name, one in stored.last.items():
        if one.passed or not still_applies(one, name, head):
            continue
        cells = f", on {some(one.cells)}" if one.cells else ""
        shared = f" (one result for {some(list(one.prompts))})" if len(one.prompts) > 1 else ""
        what = f"The recheck of {name} failed on {one.time[:10]}: {one.verdict}{cells}{shared}"
        roll, again = (domain.command(verb, "--detector", name) for verb in ("roll", "recheck"))
        failures.append(RategateError(what, f"{NEW_MODEL} {roll}; if it has not, run {again}"))
    return failures + stored.unreadable


def is_since(file: str, earlier: list[str]) -> bool:
    """Whether a file is newer than all of these. A file's name begins with its time."""
    return all(file.rpartition("/")[2] > other.rpartition("/")[2] for other in earlier)
