"""The ledger's table and notes."""

from rategate.gate.ledger import Ledger
from rategate.terms import Grid
from rategate.wording import MUTANT_NOTE, pinned_note, plural, some


def ledger_table(ledger: Ledger) -> Grid:
    table = [["class", "n_cells", "sample", "coverage", "discrim", "detectors", "recall", "pending", "resolution"]]
    for row in ledger.rows:
        precision = " ".join(filter(None, [row.discriminator_tested, row.discriminator_rate]))
        recall = row.recall + (" (waived)" if row.recall_waived else "") + _failed(row.recall_failed)
        pending = f"{row.pending} of {row.routed_pairs}{_failed(row.failed)}"
        detectors = some(row.detectors, 3) or "-"
        table.append([row.class_id, str(row.n_cells), row.sample, row.coverage, precision, detectors])
        table[-1] += [recall, pending, row.resolution]
    return table


def _failed(count: int) -> str:
    return f" ({count} failed)" if count else ""


def ledger_notes(ledger: Ledger) -> list[str]:
    """What must stand beside its rates."""
    notes = []
    if ledger.overruled:
        notes.append(f"overruled: {plural(ledger.overruled, 'roll')} behind these rates, by a person's word.")
    if ledger.unmatched:
        notes.append(
            f"unmatched: {plural(ledger.unmatched, 'good roll')} on safe twins had findings that no rule matched."
        )
    if ledger.pinned:
        notes.append(pinned_note(ledger.pinned))
    return [*notes, MUTANT_NOTE]
