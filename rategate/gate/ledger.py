"""The ledger: for each class of flaw, what is measured and what is pending. No I/O.

Only a gap fails it, and a gap is a fault of structure. A grade never is one, or a team would be punished for adding
a class that it has not measured yet.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from rategate.gate.errors import FileError, RategateError
from rategate.gate.model import Cell, Detector, Domain, Solution
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import Axis, Pair, natural, plural
from rategate.gate.verdicts import GateResult, Rate

NO_FLAWED_SIDE = "none"  # in the recall column
Grade = Literal["measured", "present", "none"]
Sample = Literal["none", "thin", "ok"]
Coverage = Literal["deterministic", "llm", "none"]
SAMPLES: dict[int, Sample] = {0: "none", 1: "thin", 2: "thin"}  # by the number of cells


class Ledger(Struct, frozen=True):
    snapshot: Snapshot
    classes: list[str]  # `rows_of` makes a row of each
    gaps: list[RategateError]  # structural faults: a low, pending or stale rate is never one
    pinned: list[str]
    overruled: int  # rolls behind its rates
    unmatched: int
    unused: list[RategateError]  # the rate files and evidence that could not be read

    @property
    def unreadable(self) -> bool:
        return any(gap.kind == "unreadable_manifest" for gap in self.gaps)

    @property
    def model_labelled(self) -> int:
        return sum(cell.labelled == "model" for cell in self.snapshot.domain.cells.values())


def ledger_of(snapshot: Snapshot) -> Ledger:
    domain = snapshot.domain
    sizes = Counter(cell.class_id for cell in domain.cells.values())
    outside = sorted(sizes.keys() - domain.classes, key=natural)
    unused = [problem for problem in snapshot.problems if problem not in domain.blockers]
    verdicts = snapshot.recall.verdicts + snapshot.precision.verdicts
    overruled, unmatched = sum(one.overruled for one in verdicts), sum(one.unmatched for one in verdicts)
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


class Row(Struct, frozen=True, rename={"class_id": "class"}):
    class_id: str
    title: str | None
    n_cells: int
    sample: Sample
    coverage: Coverage
    discriminator_tested: Grade
    discriminator_rate: str | None
    detectors: list[str]
    recall: str
    recall_waived: bool
    pending: int  # the routed pairs with no valid precision record
    routed_pairs: int
    resolution: Literal["tested", "none"]
    failed: int  # of the pending pairs, those that have a record, which fails
    recall_failed: int
    recall_rate: float | None  # `recall` and `discriminator_rate`, as numbers
    precision_rate: float | None


class _ByClass:
    """One axis of the gate's result, sorted into the classes of its cells."""

    def __init__(self, result: GateResult, cells: dict[str, Cell]) -> None:
        def counted(pairs: Iterable[Pair]) -> Counter[str]:
            return Counter(cells[pair.cell_id].class_id for pair in pairs)

        self.routed = counted(result.expected)
        self.pending = counted(result.without_rate)
        self.failed = counted(result.failed)
        self.rates: dict[str, list[Rate]] = defaultdict(list)
        for pair, rate in result.rates.items():
            self.rates[cells[pair.cell_id].class_id].append(rate)


def rows_of(ledger: Ledger) -> list[Row]:
    domain = ledger.snapshot.domain
    recall, precision = (_ByClass(result, domain.cells) for result in ledger.snapshot.results)
    titles = {entry.id: entry.title for entry in domain.taxonomy or ()}
    cells = defaultdict(list)
    for cell in domain.cells.values():
        cells[cell.class_id].append(cell)
    return [_row(name, titles.get(name), cells[name], recall, precision, domain) for name in ledger.classes]


def precision_grade(rates: list[Rate], cells: list[Cell], detectors: list[Detector]) -> tuple[Grade, str | None]:
    """Grade a class from its validated precision records, its cells and the detectors that cover it."""
    if rates:
        return "measured", _worst(rates).record.counts
    if any(Axis.PRECISION in cell.artifacts for cell in cells) or any(d.ships_safe for d in detectors):
        return "present", None
    return "none", None


def _row(name: str, title: str | None, cells: list[Cell], recall: _ByClass, precision: _ByClass, domain: Domain) -> Row:
    detectors = [detector for detector in domain.detectors.values() if detector.covers_class(name)]
    solutions = [solution for solution in domain.solutions if name in solution.covers]
    solved = any(not any(solution_faults(solution, domain.classes)) for solution in solutions)
    grade, worst_precision = precision_grade(precision.rates[name], cells, detectors)
    worst = _worst(recall.rates[name]) if recall.rates[name] else None
    only_safe = cells and not any(cell.counts_on(Axis.RECALL) for cell in cells)
    no_rate = NO_FLAWED_SIDE if only_safe else "pending"
    coverage: Coverage = "llm" if detectors else "none"
    if any(detector.deterministic for detector in detectors):
        coverage = "deterministic"
    return Row(
        class_id=name,
        title=title,
        n_cells=len(cells),
        sample=SAMPLES.get(len(cells), "ok"),
        coverage=coverage,
        discriminator_tested=grade,
        discriminator_rate=worst_precision,
        detectors=[detector.id for detector in detectors],
        recall=worst.record.counts if worst else no_rate,
        recall_waived=worst is not None and worst.verdict.waived,
        pending=precision.pending[name],
        routed_pairs=precision.routed[name],
        resolution="tested" if solved else "none",
        failed=precision.failed[name],
        recall_failed=recall.failed[name],
        recall_rate=worst.record.rate if worst else None,
        precision_rate=_worst(precision.rates[name]).record.rate if precision.rates[name] else None,
    )


def _worst(rates: list[Rate]) -> Rate:
    return min(rates, key=lambda rate: (rate.record.rate, rate.verdict.waived, rate.record.k))
