"""What all terminal output shares."""

from collections.abc import Sequence

from rategate.render.escape import clip
from rategate.terms import Cause

MOST = 20  # lines of one kind
FEW = 5
INDENT = " " * 7


def capped(lines: Sequence[str], most: int = MOST, what: str = "more") -> list[str]:
    return [*lines[:most], f"{INDENT}... and {len(lines) - most} {what}"] if len(lines) > most else list(lines)


def failures(causes: list[Cause]) -> list[str]:
    return capped([f"[FAIL] {clip(cause.message, 1000)}" for cause in causes], 2 * FEW)


def outcome(name: str, passed: bool) -> str:
    return f"{'PASS' if passed else 'FAIL'}: {name}"
