"""All that tasks.py takes from the library. Users copy that file, so these names only grow."""

from rategate.cli.check import run as run_check
from rategate.cli.console import exit_code
from rategate.cli.gate import run as run_gate
from rategate.cli.ledger import run as run_ledger
from rategate.cli.report import run as run_report
from rategate.domain.schemas import all_schemas
from rategate.stats.rates import share
from rategate.storage.parsing import dump
from rategate.terms import DEFAULT_FLOOR

__all__ = [
    "DEFAULT_FLOOR",
    "all_schemas",
    "dump",
    "exit_code",
    "run_check",
    "run_gate",
    "run_ledger",
    "run_report",
    "share",
]
