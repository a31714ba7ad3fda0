"""The ledger's table."""

from rategate.gate.grades import rows_of
from rategate.gate.ledger import Ledger
from rategate.terms import Grid
from rategate.wording import some


def ledger_table(ledger: Ledger) -> Grid:
    table = [["class", "n_cells", "sample", "coverage", "discrim", "detectors", "recall", "pending", "resolution"]]
    for row in rows_of(ledger):
        precision = " ".join(filter(None, [row.discriminator_tested, row.discriminator_rate]))
        recall = row.recall + (" (waived)" if row.recall_waived else "") + _failed(row.recall_failed)
        pending = f"{row.pending} of {row.routed_pairs}{_failed(row.failed)}"
        detectors = some(row.detectors, 3) or "-"
        table.append([row.class_id, str(row.n_cells), row.sample, row.coverage, precision, detectors])
        table[-1] += [recall, pending, row.resolution]
    return table


def _failed(count: int) -> str:
    return f" ({count} failed)" if count else ""
