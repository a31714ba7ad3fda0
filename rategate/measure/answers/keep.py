"""`keep`: the filter that production applies. A finding that lacks the field is kept."""

from collections.abc import Iterable

from msgspec.structs import replace

from rategate.domain.adapters import Adapter, Bounds
from rategate.domain.findings import Finding, Scalar, is_among


def filtered(findings: Iterable[Finding], adapter: Adapter) -> tuple[Finding, ...]:
    return tuple(replace(finding, dropped=not _keeps(finding, adapter)) for finding in findings)


def _keeps(finding: Finding, adapter: Adapter) -> bool:
    for name, wanted in (adapter.keep or {}).items():
        value = finding.field(name)
        if value is not None and not (
            _within(value, wanted) if isinstance(wanted, Bounds) else is_among(value, wanted)
        ):
            return False
    return True


def _within(value: Scalar, bounds: Bounds) -> bool:
    """What is no number cannot be told to lie outside."""
    try:
        number = float(str(value).removesuffix("%")) / (100 if str(value).endswith("%") else 1)
    except ValueError:
        return True
    return not (bounds.min is not None and number < bounds.min) and not (bounds.max is not None and number > bounds.max)
