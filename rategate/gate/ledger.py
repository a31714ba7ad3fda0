"""The ledger of a domain: its classes, its gaps, and what must stand beside its rates. No I/O."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from rategate.domain.model import Domain, Solution
from rategate.errors import FileError, RategateError
from rategate.gate.snapshot import Snapshot
from rategate.wording import natural, plural


class Ledger(Struct, frozen=True):
    snapshot: Snapshot
    classes: list[str]  # `grades.py` makes a row of each
    gaps: list[RategateError]  # structural faults: a low, pending or stale rate is never one
    pinned: list[str]
    overruled: int  # rolls behind its rates
    unmatched: int
    unused: list[RategateError]  # the rate files and evidence that could not be read

    @property
    def unreadable(self) -> bool:
        return any(gap.kind == "unreadable_manifest" for gap in self.gaps)


def build(snapshot: Snapshot) -> Ledger:
    domain = snapshot.domain
    sizes = Counter(cell.class_id for cell in domain.cells.values())
    outside = sorted(sizes.keys() - domain.classes, key=natural)
    unused = [problem for problem in snapshot.problems if problem not in domain.blockers]
    overruled = unmatched = 0
    for verdict in snapshot.recall.verdicts + snapshot.precision.verdicts:
        overruled += verdict.overruled
        unmatched += verdict.unmatched
    gaps = list(_gaps(domain, sizes, outside))
    return Ledger(snapshot, domain.classes + outside, gaps, snapshot.precision.pinned, overruled, unmatched, unused)


def _gaps(domain: Domain, sizes: Counter[str], outside: list[str]) -> Iterator[RategateError]:
    for problems in domain.problems.values():
        yield from problems
    path = f"{domain.folder}/taxonomy.json"
    for name in outside:
        yield RategateError(f"class {name} is not in {path}", "add it, or correct its cells", path, "unknown_class")
    for name in () if domain.problems["detectors"] else domain.classes + outside:
        if sizes[name] and not any(detector.covers_class(name) for detector in domain.detectors.values()):
            what = f"class {name} has {plural(sizes[name], 'cell')} and no detector"
            yield RategateError(what, "add it to a detector's `covers`", kind="no_detector")


def solution_faults(solution: Solution, classes: list[str]) -> Iterator[FileError]:
    path = f"{solution.folder}/solution.json"
    for name in solution.covers:
        if name not in classes:
            yield FileError(path, f"covers the unknown class {name}", "correct `covers`")
    if not solution.covers:
        yield FileError(path, "covers no class", "name one in `covers`")
    if not solution.ships_cells:
        yield FileError(path, "ships no cells", "put its examples in cells/ beside it")
