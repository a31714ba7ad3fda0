"""What each cell is, for a reader of the verification record: its fix, its files and its sentence."""

from collections import defaultdict
from statistics import fmean

from rategate.compare.check import Check
from rategate.gate.model import Cell, Domain
from rategate.gate.records import Record
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import some
from rategate.report.about import about
from rategate.report.document import BAD, Block, Fold, Heading, Html, Items, Quoted, alarm, aside, page, shortened
from rategate.report.explain import describe
from rategate.report.notes import incomplete

ABOUT = "Each is one known flaw. Those that were never caught come first, and then the least often caught."
LISTED, MOST = 12, 1000
ROOM = 300_000  # characters, for all the fixes together


def never_caught(head: Snapshot) -> list[str]:
    """Return the measured cells whose flaw no roll of any detector has raised."""
    return [cell for cell, records in _recall(head).items() if not any(record.catches for record in records)]


def named(cell: Cell) -> str:
    return f"{cell.id}: {cell.title}" if cell.title else cell.id


def _recall(head: Snapshot) -> dict[str, list[Record]]:
    records = defaultdict(list)
    for pair, rate in head.recall.rates.items():
        records[pair.cell_id].append(rate.record)
    return dict(records)


def cells(check: Check) -> Html:
    domain, recall = check.domain, _recall(check.snapshot)
    means = {cell: fmean(record.rate for record in records) for cell, records in recall.items()}
    in_order = sorted(domain.cells.values(), key=lambda cell: (cell.id not in means, means.get(cell.id)))
    folds = [_fold(cell, domain, recall.get(cell.id, []), ROOM // len(in_order)) for cell in in_order[:MOST]]
    if in_order[MOST:]:
        folds.append(aside(f"{len(in_order) - MOST} more are left out for room. `rategate show CELL` has each."))
    if later := folds[LISTED:]:
        folds[LISTED:] = [Fold(f"{len(in_order) - LISTED} more cells", later)]
    return page(Heading("Cells"), alarm(incomplete(domain.problems["corpus"])), aside(ABOUT), *folds)


def _fold(cell: Cell, domain: Domain, records: list[Record], most: int) -> Block:
    """Return a cell's fold, with at most `most` characters of its fix."""
    known, title = about(cell, domain), named(cell)
    if records:
        caught, rolls = sum(record.catches for record in records), sum(record.k for record in records)
        title += f" · caught {caught} of {rolls}" if caught else f" · {BAD} never caught, in {rolls} rolls"
    author = ", as a model wrote it" if cell.labelled == "model" else ""
    facts = {
        f"The flaw{author}": known.says,
        "Rule": None if known.says else describe(cell.rule),
        "Fixed in the commit": known.commit,
        "Files": some(known.files, 10),
        "Scene": cell.scene.id if cell.scene else None,
    }
    remark = "This fix may also hold those of the scene's other cells." if known.shared else ""
    fix = Quoted(shortened("\n".join(known.fix), most).splitlines(), "diff")
    return Fold(title, [Items([f"{name}: {value}" for name, value in facts.items() if value]), aside(remark), fix])
