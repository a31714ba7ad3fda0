"""The ledger: one row a class, saying what is measured and what is pending. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from rategate.domain.model import Cell, Detector, Domain, Solution
from rategate.gate.verdicts import GateResult, Rate
from rategate.terms import Axis, Problem, natural, plural

Grade = Literal["measured", "present", "none"]


class Row(Struct, frozen=True, rename={"class_id": "class"}):
    class_id: str
    title: str | None
    n_cells: int
    sample: Literal["none", "thin", "ok"]
    coverage: Literal["deterministic", "llm", "none"]
    discriminator_tested: Grade
    discriminator_rate: str | None
    detectors: list[str]
    recall: str
    recall_waived: bool
    pending: int
    routed_pairs: int
    resolution: Literal["tested", "none"]


class Gap(Struct, frozen=True):
    """A structural fault. A low, pending or stale rate is never one."""

    kind: str
    message: str
    path: str | None = None


class Ledger(Struct, frozen=True):
    rows: list[Row]
    gaps: list[Gap]
    pinned: list[str]


def precision_grade(rates: list[Rate], cells: list[Cell], detectors: list[Detector]) -> tuple[Grade, str | None]:
    """Grade a class from its validated precision records, its cells and the detectors that cover it."""
    if rates:
        return "measured", _worst(rates).record.counts
    if any(Axis.PRECISION in cell.artifacts for cell in cells) or any(d.ships_safe for d in detectors):
        return "present", None
    return "none", None


def solution_faults(solution: Solution, classes: list[str]) -> list[Problem]:
    unknown = [name for name in solution.covers if name not in classes]
    faults = [f"covers the unknown class {name}; correct `covers`" for name in unknown]
    if not solution.covers:
        faults.append("covers no class; name one in `covers`")
    if not solution.ships_cells:
        faults.append("ships no cells; put its examples in cells/ beside it")
    return [Problem(solution.path, fault) for fault in faults]


def build(domain: Domain, recall: GateResult, precision: GateResult) -> Ledger:
    class_of = {cell.id: cell.class_id for cell in domain.cells.values()}
    cells: dict[str, list[Cell]] = defaultdict(list)
    for cell in domain.cells.values():
        cells[cell.class_id].append(cell)
    rates: dict[tuple[str, Axis], list[Rate]] = defaultdict(list)
    for pair, rate in (recall.rates | precision.rates).items():
        rates[class_of[pair.cell_id], pair.axis].append(rate)
    routed = Counter(class_of[pair.cell_id] for pair in precision.expected)
    pending = Counter(class_of[pair.cell_id] for pair in precision.expected if pair not in precision.rates)
    known = domain.classes
    solved = {name for s in domain.solutions if not solution_faults(s, known) for name in s.covers}
    titles = {entry.id: entry.title for entry in domain.taxonomy or ()}

    def row(name: str) -> Row:
        detectors = [detector for detector in domain.detectors.values() if detector.covers_class(name)]
        grade, worst_precision = precision_grade(rates[name, Axis.PRECISION], cells[name], detectors)
        worst_recall = _worst(rates[name, Axis.RECALL]) if rates[name, Axis.RECALL] else None
        size = len(cells[name])
        return Row(
            class_id=name,
            title=titles.get(name),
            n_cells=size,
            sample="ok" if size >= 3 else "thin" if size else "none",
            coverage="deterministic" if any(d.deterministic for d in detectors) else "llm" if detectors else "none",
            discriminator_tested=grade,
            discriminator_rate=worst_precision,
            detectors=[detector.id for detector in detectors],
            recall=worst_recall.record.counts if worst_recall else "pending",
            recall_waived=bool(worst_recall and worst_recall.verdict.waived),
            pending=pending[name],
            routed_pairs=routed[name],
            resolution="tested" if name in solved else "none",
        )

    outside = sorted(cells.keys() - known, key=natural)
    rows = [row(name) for name in known + outside]
    return Ledger(rows, list(_gaps(domain, rows, outside)), precision.pinned)


def _worst(rates: list[Rate]) -> Rate:
    return min(rates, key=lambda rate: (rate.record.rate, rate.verdict.waived, rate.record.k))


def _gaps(domain: Domain, rows: list[Row], outside: list[str]) -> Iterable[Gap]:
    for problems in domain.problems.values():
        yield from (Gap(problem.kind, *problem.cause) for problem in problems)
    for name in outside:
        path = domain.tree.name(domain.folder / "taxonomy.json")
        yield Gap("unknown_class", f"class {name} is not in {path}; add it, or correct its cells", path)
    for row in rows:
        if row.n_cells and not row.detectors:
            message = f"class {row.class_id} has {plural(row.n_cells, 'cell')} and no detector"
            yield Gap("no_detector", f"{message}; add it to a detector's `covers`")
