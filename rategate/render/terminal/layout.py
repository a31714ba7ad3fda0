"""What all terminal output shares."""

from collections.abc import Sequence

from rategate.errors import RategateError
from rategate.render.escape import clip
from rategate.terms import Grid

MOST = 20  # lines of one kind
FEW = 5
INDENT = " " * 7


def capped(lines: Sequence[str], most: int = MOST, what: str = "more") -> list[str]:
    return [*lines[:most], *rest(len(lines) - most, what)]


def rest(count: int, what: str = "more") -> list[str]:
    return [f"{INDENT}... and {count} {what}"] if count > 0 else []


def columns(table: Grid, most: int = MOST) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table[: most + 1], strict=True)]
    return capped(["  ".join(map(str.ljust, row, widths)).rstrip() for row in table], most + 1)


def failures(causes: list[RategateError]) -> list[str]:
    return capped([f"[FAIL] {clip(str(cause), 2000)}" for cause in causes], 2 * FEW)


def new_failures(causes: list[RategateError], told: set[RategateError]) -> list[str]:
    """A cause that fails several gates is told under the first, and added to `told`."""
    new = [cause for cause in causes if cause not in told]
    told.update(new)
    return failures(new) if new or not causes else ["[FAIL] for the cause above"]


def pass_or_fail(name: str, passed: bool) -> str:
    return f"{'PASS' if passed else 'FAIL'}: {name}"
