"""The ledger in Markdown."""

from rategate.gate.ledger import Ledger
from rategate.render.ci.markdown import bullets, grid, joined_blocks, markdown
from rategate.render.shared.ledger import ledger_table
from rategate.render.shared.rates import ledger_notes


def ledger_markdown(name: str, ledger: Ledger) -> str:
    table = ledger_table(ledger)
    gaps = bullets([f"gap: {gap}" for gap in ledger.gaps])
    return joined_blocks(
        f"## Ledger: {markdown(name)}", grid(table, len(table)), gaps, *map(markdown, ledger_notes(ledger))
    )
