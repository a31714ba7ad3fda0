"""What a detector's manifest asks of a diff. Where the base and today differ, the tighter holds."""

from rategate.domain.model import Detector


def tighter(old: float | None, new: float | None) -> float | None:
    return min((limit for limit in (old, new) if limit is not None), default=None)


def new_waiver(old: Detector, new: Detector, key: str) -> str | None:
    """It accepts one change, so it must be new since the base, or give a new reason."""
    reason = new.manifest.waivers.get(key)
    return None if reason == old.manifest.waivers.get(key) else reason


def spent_waiver(new: Detector, key: str) -> str:
    """What to add to a failure that its waiver did not lift."""
    return ". Its waiver repeats the base's reason, so it accepts nothing new" if key in new.manifest.waivers else ""
