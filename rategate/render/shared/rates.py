"""What must stand beside a rate."""

from collections.abc import Iterator

from rategate.gate.ledger import Ledger
from rategate.gate.tally import Tally
from rategate.gate.verdicts import Verdict
from rategate.wording import MUTANT_NOTE, pinned_note, plural


def flags(verdict: Verdict) -> Iterator[str]:
    """What must stand beside a rate, wherever it is shown."""
    if verdict.pinned:
        yield "pinned"
    if verdict.waived:
        yield "waived"
    yield from doubts(verdict)


def doubts(count: Verdict | Tally) -> Iterator[str]:
    if count.errors:
        yield plural(count.errors, "error")
    if count.overruled:
        yield f"{count.overruled} overruled"
    if count.unmatched:
        yield f"{count.unmatched} unmatched"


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
