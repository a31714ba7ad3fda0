"""The parts of the verification record, which the notebook shows. Its data comes from `rategate.load`."""

# ruff: noqa: F401 (the notebook uses these names)

from typing import NoReturn

from rategate.gate.errors import RategateError
from rategate.report.bill import cost
from rategate.report.cells import cells
from rategate.report.drill import run_drill
from rategate.report.figures import coverage_map, intervals, pictures, trade_off
from rategate.report.header import verdict
from rategate.report.sections import caveats, comments, comparison, ranking, recheck, scenes, the_judge
from rategate.report.tables import drill, gates, inputs, ledger, other_domains, table


class _NotLoaded:
    """This stands in for the analysis during a load. If the load fails, no cell can show the previous analysis."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise RategateError("nothing is loaded", "mend what the cell with `rategate.load` says, and run it again")


NOT_LOADED = _NotLoaded()
