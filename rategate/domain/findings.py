"""One thing that a detector reported, cut down to what a cell's rule can ask about."""

import re

from msgspec import Struct

Scalar = str | int | float | bool


class Finding(Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that a detector reported."""

    text: str
    rule: str = ""
    cwe: tuple[int, ...] = ()
    file: str | None = None
    line: int | None = None
    end_line: int | None = None
    fields: dict[str, Scalar] | None = None
    dropped: bool = False  # by the adapter's `keep`, or as it lies in a bound file
    elsewhere: bool = False  # it names a file that the artifact does not have
    loose: bool = False  # its path was never held against the artifact's files, and may be only the end of one
    rest: bool = False  # the words of a prose answer that no other finding quotes

    def field(self, name: str) -> Scalar | None:
        """In any letter case. A nested field goes by its dotted name, or by its last part."""
        fields = {key.lower(): value for key, value in (self.fields or {}).items()}
        nested = (value for key, value in fields.items() if key.endswith(f".{name.lower()}"))
        return fields.get(name.lower(), next(nested, None))


def is_among(value: Scalar, choices: list[Scalar]) -> bool:
    """A field may hold several values, as in "high/medium"."""
    values = [_spelled(value), *re.split(r"\s*(?:[,;/|+&]|\s(?:or|and|to)\s)\s*", _spelled(value))]
    return any(_spelled(choice) in values for choice in choices)


def _spelled(value: Scalar) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).strip().casefold()
