"""A waiver may accept both a low rate and a drop. Its two reasons are kept apart."""

from datetime import date

from rategate.domain.records import Waiver

JOINT = " / "


def drop_reason(waiver: Waiver) -> str | None:
    """By itself, so that accepting a low rate cannot make an old `regression_ok` look new."""
    return (waiver.regression_reason or waiver.reason) if waiver.regression_ok else None


def floor_reason(waiver: Waiver) -> str | None:
    return waiver.reason.removesuffix(f"{JOINT}{waiver.regression_reason}") if waiver.below_floor_ok else None


def joined(floor: str | None, drop: str | None, expires: date | None) -> Waiver:
    """From the reason for a low rate, the reason for a drop, or both."""
    reason = JOINT.join(filter(None, [floor, drop]))
    return Waiver(reason, bool(floor), bool(drop), expires, drop if floor else None)
