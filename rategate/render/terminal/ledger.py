"""The ledger in a terminal."""

from collections.abc import Iterator

from rategate.gate.ledger import Ledger
from rategate.render.shared.ledger import ledger_table
from rategate.render.shared.rates import ledger_notes
from rategate.render.terminal.layout import MOST, capped, columns


def ledger_lines(name: str, ledger: Ledger) -> Iterator[str]:
    yield f"== {name} =="
    yield from capped([f"[ gap] {gap.kind}: {gap}" for gap in ledger.gaps])
    yield from columns(ledger_table(ledger), 5 * MOST)
    yield from ledger_notes(ledger)
