"""The parts of the verification record, which the notebook shows. Its data comes from `rategate.load`."""

from typing import NoReturn

from rategate.gate.errors import RategateError
from rategate.report.drill import run_drill
from rategate.report.figures import coverage_map, intervals, pictures, trade_off
from rategate.report.header import verdict
from rategate.report.sections import caveats, comments, comparison, ranking, recheck, scenes, the_judge
from rategate.report.tables import detectors, drill, gates, inputs, ledger, pending, table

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
