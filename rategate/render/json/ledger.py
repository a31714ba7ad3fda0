"""The ledger as JSON."""

import msgspec

from rategate.gate.ledger import Ledger
from rategate.render.json.parts import Data, error_data
from rategate.wording import MUTANT_NOTE


def ledger_data(ledger: Ledger) -> Data:
    return {
        "classes": msgspec.to_builtins(ledger.rows),
        "gaps": [{"kind": gap.kind} | error_data(gap) for gap in ledger.gaps],
        "summary": {
            "n_classes": len(ledger.rows),
            "n_cells": sum(row.n_cells for row in ledger.rows),
            "pending": sum(row.pending for row in ledger.rows),
            "routed_pairs": sum(row.routed_pairs for row in ledger.rows),
            "pinned": ledger.pinned,
            "overruled": ledger.overruled,
            "unmatched": ledger.unmatched,
            "discriminator_mutant": MUTANT_NOTE,
        },
    }
