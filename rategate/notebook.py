"""All that the notebook takes from the library, besides `rategate.load`. Users copy it, so these names only grow."""

from typing import NoReturn

from rategate.drill import run_drill
from rategate.errors import RategateError
from rategate.render.record.figures import coverage_map, intervals, trade_off
from rategate.render.record.header import verdict
from rategate.render.record.html import pictures, table
from rategate.render.record.judge import the_judge
from rategate.render.record.page import caveats, comments, comparison, ranking
from rategate.render.record.recheck import recheck
from rategate.render.record.scenes import scenes
from rategate.render.record.tables import detectors, drill, gates, inputs, ledger, pending

__all__ = [
    "NOT_LOADED",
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
    "recheck",
    "run_drill",
    "scenes",
    "table",
    "the_judge",
    "trade_off",
    "verdict",
]


class _NotLoaded:
    """Stands in for the analysis while a new one loads, so that a load which fails leaves no old one to be shown."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise RategateError("nothing is loaded", "mend what the cell with `rategate.load` says, and run it again")


NOT_LOADED = _NotLoaded()
