"""`prune`: delete the evidence that backs nothing, and that git can give back."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from rategate.diff import sides
from rategate.diff.base import open_base, refuse_hidden
from rategate.domain.evidence import Reading
from rategate.domain.rolls import Roll
from rategate.errors import RategateError
from rategate.gate.snapshot import Snapshot, judge_domain
from rategate.gate.tally import current_for
from rategate.gate.verdicts import Policy
from rategate.rebuild.records import open_for_writing
from rategate.recount.bound import behind, of_records
from rategate.repository import git, lock
from rategate.repository.commit import Commit, holds_blob
from rategate.storage.tree import Tree
from rategate.writing import delete

Test = Callable[[Roll], bool]


class Pruned(Struct):
    deleted: list[str] = field(default_factory=list)
    size: int = 0  # of those, in bytes
    needed: int = 0
    uncommitted: list[str] = field(default_factory=list)  # not needed, but git could not give them back


def prune(tree: Tree, name: str, base: str | None, dry_run: bool, notify: Callable[[str], None]) -> Pruned:
    sha = git.commit(tree.root, "HEAD")
    if sha is None:
        raise RategateError("there is no commit here, so git could give nothing back", "commit the evidence first")
    refuse_hidden(tree.root)
    commit = Commit(git.toplevel(tree.root), sha)
    pruned = Pruned()
    with lock.writer(tree.root / "domains" / name, notify):
        head = judge_domain(*open_for_writing(tree, name), Policy())
        for file, needed in _files(head, base).items():
            path = tree.locate(file)
            if needed:
                pruned.needed += 1
            elif path in commit.objects and holds_blob(path, commit.objects[path]):
                pruned.deleted.append(file)
                pruned.size += Path(path).stat().st_size
            else:
                pruned.uncommitted.append(file)
        if not dry_run:
            for file in pruned.deleted:
                delete(tree, file)
    return pruned


def _files(head: Snapshot, base: str | None) -> dict[str, bool]:
    """Each evidence file, and whether a roll in it is needed."""
    domain = head.domain
    records = of_records({pair: verdict.record for pair, verdict in head.verdicts().items() if verdict.record})
    past = None if base is None else open_base(head, base).past
    before = sides.before(past, head) if past else None
    reading = Reading(domain)
    files = {}
    for detector in domain.tree.folders(f"{domain.folder}/rolls"):
        tests = [behind(records, detector)]
        if detector in domain.detectors:
            tests.append(current_for(domain, detector))
        if before:
            tests += _at_the_base(before, detector)
        for file in reading.files(detector):
            files[file] = _holds(reading, file, tests)
    if reading.problems:
        raise reading.problems[0]
    return files


def _at_the_base(before: sides.Before, detector: str) -> list[Test]:
    bound = before.bound(list(before.pairs))
    tests = [behind(before.bound_today(before.later), detector)]
    for old in before.yardstick.detectors:
        if detector in (old, before.past.names.detector(old)):
            tests += [current_for(before.yardstick, old), behind(bound, old)]
    return tests


def _holds(reading: Reading, file: str, tests: list[Test]) -> bool:
    needed = reading.rolls([file], Roll, lambda roll: any(test(roll) for test in tests))
    return next(needed, None) is not None
