"""The ledger: for each class of flaw, what is measured and what is pending. No I/O.

Only a gap fails it, and a gap is a fault of structure. A grade never is one, or a team would be punished for adding
a class that it has not measured yet.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from rategate.gate.errors import FileError, RategateError
from rategate.gate.model import Cell, Detector, Domain, Solution
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import Axis, natural, plural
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


class _Facts(Struct):
    """What is known of one class."""

    title: str | None = None
    cells: list[Cell] = field(default_factory=list)
    recall: list[Rate] = field(default_factory=list)
    precision: list[Rate] = field(default_factory=list)
    routed: int = 0
    pending: int = 0
    failed: Counter[Axis] = field(default_factory=Counter)
    solved: bool = False


def rows_of(ledger: Ledger) -> list[Row]:
    head = ledger.snapshot
    facts = _gather(head.domain, head.recall, head.precision)
    return [_row(name, facts[name], head.domain) for name in ledger.classes]


def precision_grade(rates: list[Rate], cells: list[Cell], detectors: list[Detector]) -> tuple[Grade, str | None]:
    """Grade a class from its validated precision records, its cells and the detectors that cover it."""
    if rates:
        return "measured", _worst(rates).record.counts
    if any(Axis.PRECISION in cell.artifacts for cell in cells) or any(d.ships_safe for d in detectors):
        return "present", None
    return "none", None


def _gather(domain: Domain, recall: GateResult, precision: GateResult) -> dict[str, _Facts]:
    facts: dict[str, _Facts] = defaultdict(_Facts)
    for entry in domain.taxonomy or ():
        facts[entry.id].title = entry.title
    of_cell = {cell.id: facts[cell.class_id] for cell in domain.cells.values()}
    for cell in domain.cells.values():
        of_cell[cell.id].cells.append(cell)
    for pair, rate in recall.rates.items():
        of_cell[pair.cell_id].recall.append(rate)
    for pair, rate in precision.rates.items():
        of_cell[pair.cell_id].precision.append(rate)
    for pair in precision.expected:
        of_cell[pair.cell_id].routed += 1
    for pair in precision.without_rate:
        of_cell[pair.cell_id].pending += 1
    for result in (recall, precision):
        for pair in result.failed:
            of_cell[pair.cell_id].failed[pair.axis] += 1
    for solution in domain.solutions:
        if not any(solution_faults(solution, domain.classes)):
            for name in solution.covers:
                facts[name].solved = True
    return facts


def _row(name: str, facts: _Facts, domain: Domain) -> Row:
    detectors = [detector for detector in domain.detectors.values() if detector.covers_class(name)]
    grade, worst_precision = precision_grade(facts.precision, facts.cells, detectors)
    worst = _worst(facts.recall) if facts.recall else None
    recall = worst.record.counts if worst else "pending"
    if facts.cells and not worst and not any(cell.counts_on(Axis.RECALL) for cell in facts.cells):
        recall = NO_FLAWED_SIDE
    coverage: Coverage = "llm" if detectors else "none"
    if any(detector.deterministic for detector in detectors):
        coverage = "deterministic"
    return Row(
        class_id=name,
        title=facts.title,
        n_cells=len(facts.cells),
        sample=SAMPLES.get(len(facts.cells), "ok"),
        coverage=coverage,
        discriminator_tested=grade,
        discriminator_rate=worst_precision,
        detectors=[detector.id for detector in detectors],
        recall=recall,
        recall_waived=worst is not None and worst.verdict.waived,
        pending=facts.pending,
        routed_pairs=facts.routed,
        resolution="tested" if facts.solved else "none",
        failed=facts.failed[Axis.PRECISION],
        recall_failed=facts.failed[Axis.RECALL],
        recall_rate=worst.record.rate if worst else None,
        precision_rate=_worst(facts.precision).record.rate if facts.precision else None,
    )


def _worst(rates: list[Rate]) -> Rate:
    return min(rates, key=lambda rate: (rate.record.rate, rate.verdict.waived, rate.record.k))
