"""The ledger as JSON."""

import msgspec

from rategate.gate.grades import rows_of
from rategate.gate.ledger import Ledger
from rategate.render.json.parts import Data, error_data
from rategate.wording import MUTANT_NOTE


def ledger_data(ledger: Ledger) -> Data:
    rows = rows_of(ledger)
    return {
        "classes": msgspec.to_builtins(rows),
        "gaps": [{"kind": gap.kind} | error_data(gap) for gap in ledger.gaps],
        "summary": {
            "n_classes": len(rows),
            "n_cells": sum(row.n_cells for row in rows),
            "pending": sum(row.pending for row in rows),
            "routed_pairs": sum(row.routed_pairs for row in rows),
            "pinned": ledger.pinned,
            "overruled": ledger.overruled,
            "unmatched": ledger.unmatched,
            "discriminator_mutant": MUTANT_NOTE,
        },
    }
