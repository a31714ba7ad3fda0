"""All that the notebook takes from the library, besides `rategate.load`. Users copy it, so these names only grow."""

from rategate.drill import run_drill
from rategate.render.record.figures import coverage_map, intervals, trade_off
from rategate.render.record.html import pictures, table
from rategate.render.record.page import caveats, comments, comparison, ranking, verdict
from rategate.render.record.tables import detectors, drill, gates, inputs, ledger, pending

__all__ = [
    "caveats",
    "comments",
    "comparison",
    "coverage_map",
    "detectors",
    "drill",
    "gates",
    "inputs",
    "intervals",
    "ledger",
    "pending",
    "pictures",
    "ranking",
    "run_drill",
    "table",
    "trade_off",
    "verdict",
]
