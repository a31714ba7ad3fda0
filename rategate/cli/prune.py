"""`rategate prune`: delete the stored rolls and judgements that nothing needs.

Rolls were paid for, so a file goes only if the last commit holds it byte for byte, and git can give it back.
A file stays whole if any roll in it is current, stands behind a record, or is needed at the base.
Each detector's last recheck stays too, and so do the current judge's answers about the rolls that stay.
"""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct, field

from rategate.cli import console
from rategate.compare.base import refuse_hidden
from rategate.compare.before import Before, before_at
from rategate.compare.rechecks import is_since, summaries
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Evidence, Roll, Wanted, is_behind
from rategate.gate.model import Domain, Judgement, short_hash
from rategate.gate.outcome import findings_of
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import current_for, of_records
from rategate.gate.terms import plural, some
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.commit import Commit, holds_blob
from rategate.history.session import open_session
from rategate.history.writing import delete
from rategate.report.document import capped


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REF", help="also keep what is current at the merge base with REF")
    parser.add_argument("--dry-run", action="store_true", help="only say what it would delete")


def run(tree: Tree, args: Namespace) -> int:
    for name in tree.pick(args.domain):
        console.say([f"== {name} ==", *pruned_lines(prune(tree, name, args.base, args.dry_run), args.dry_run)])
    return 0


class Pruned(Struct):
    deleted: list[str] = field(default_factory=list)
    size: int = 0  # of the deleted files, in bytes
    needed: int = 0
    uncommitted: list[str] = field(default_factory=list)  # not needed, but git could not give them back

    def sort(self, files: dict[str, bool], tree: Tree, commit: Commit) -> None:
        for file, needed in files.items():
            path = tree.locate(file)
            if needed:
                self.needed += 1
            elif path in commit.objects and holds_blob(path, commit.objects[path]):
                self.deleted.append(file)
                self.size += Path(path).stat().st_size
            else:
                self.uncommitted.append(file)


def prune(tree: Tree, name: str, base: str | None, dry_run: bool) -> Pruned:
    sha = git.commit(tree.root, "HEAD")
    if sha is None:
        raise RategateError("there is no commit here, so git could give nothing back", "commit the evidence first")
    refuse_hidden(tree.root)
    commit = Commit(git.toplevel(tree.root), sha)
    pruned = Pruned()
    with open_session(tree, name) as session:
        head = session.snapshot()
        before = before_at(head, base)
        files = _rolls(head, before) | _rechecks(head.domain)
        pruned.sort(files, tree, commit)
        pruned.sort(_judgements(head.domain, files, set(pruned.deleted), before), tree, commit)
        if not dry_run:
            for file in pruned.deleted:
                delete(tree, file)
    return pruned


def _rolls(head: Snapshot, before: Before | None) -> dict[str, bool]:
    """Map each evidence file to whether one of its rolls is needed."""
    domain = head.domain
    records = of_records({pair: verdict.record for pair, verdict in head.verdicts().items() if verdict.record})
    reading = Evidence(domain)
    files = {}
    for detector in domain.tree.folders(f"{domain.folder}/rolls"):
        tests = [is_behind(records, detector)]
        if detector in domain.detectors:
            tests.append(current_for(domain, detector))
        if before:
            tests += _at_the_base(before, detector)
        for file in reading.files(detector):
            files[file] = _has_wanted_roll(reading, detector, file, tests)
    if reading.problems:
        raise reading.problems[0]
    return files


def _at_the_base(before: Before, detector: str) -> list[Wanted]:
    bound = before.bound(list(before.pairs))
    tests = [is_behind(before.later, detector)]
    for old in before.yardstick.detectors:
        if detector in (old, before.past.names.detector(old)):
            tests += [current_for(before.yardstick, old), is_behind(bound, old)]
    return tests


def _has_wanted_roll(reading: Evidence, detector: str, file: str, tests: list[Wanted]) -> bool:
    needed = reading.rolls(detector, lambda roll: any(test(roll) for test in tests), [file])
    return next(needed, None) is not None


def _rechecks(domain: Domain) -> dict[str, bool]:
    """Map each recheck file to whether it is needed: only a detector's last summary and its rolls are."""
    folder, concluded = f"{domain.folder}/rechecks", summaries(domain)
    last = {files[-1] for files in concluded.values()}
    needed = {file: file in last for files in concluded.values() for file in files}
    for detector in domain.tree.folders(folder):
        for file in Evidence(domain).below(f"{folder}/{detector}"):
            needed[file] = is_since(file, concluded[detector][:-1])
    return needed


def _judgements(domain: Domain, files: Iterable[str], going: set[str], before: Before | None) -> dict[str, bool]:
    """Map each file of judgements to whether it is needed.

    The judge's controls belong to no roll, and must stay. So a split is deleted only along with its roll, and a
    match only if it is about nothing but findings that no remaining roll has.
    """
    reading = Evidence(domain)
    staying: set[str] = set()
    leaving: set[str] = set()
    for file in files if domain.judge else ():
        if file.endswith(".jsonl"):
            (leaving if file in going else staying).update(_judged_by(reading.lines(file, Roll), domain))
    for rolls in before.rolls(list(before.pairs)).values() if before else ():
        staying.update(_judged_by(rolls, domain))
    judges = domain.judge.hashes.values() if domain.judge else ()

    def is_needed(line: Judgement) -> bool:
        if line.prose:
            return line.prose in staying or line.prose not in leaving
        return any(key in staying or not re.fullmatch("[0-9a-f]{32}", key) for key in line.findings)

    needed = {}
    for file in domain.judgements.files:
        lines = reading.lines(file, Judgement)
        needed[file] = any(line.judge in judges and is_needed(line) for line in lines)
    return needed


def _judged_by(rolls: Iterable[Roll], domain: Domain) -> Iterator[str]:
    """Yield the hashes under which the judge's answers about these rolls are stored."""
    for roll in rolls:
        yield roll.prose or ""
        yield from (short_hash(finding.text) for finding in findings_of(roll, domain.judgements))


def pruned_lines(done: Pruned, dry_run: bool) -> Iterator[str]:
    verb = "would delete" if dry_run else "deleted"
    yield from capped([f"{verb} {name}" for name in done.deleted], 100)
    yield f"{verb} {plural(len(done.deleted), 'file')}, {done.size / 1000:,.0f} kB; {done.needed} still needed"
    if done.uncommitted:
        yield f"kept, since git does not hold them as they are: {some(done.uncommitted)}"
