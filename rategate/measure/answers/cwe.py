"""The CWE numbers that a finding names."""

import re
from typing import Any

NAMED = re.compile(r"(?i)(?<![a-z])cwe[-_: ]{0,2}([0-9]{1,9})(?![0-9]|\.[0-9])")
BARE = re.compile(r"(?:^|[,;])\s*([0-9]{1,9})(?![0-9]|\.[0-9])")
KEY = re.compile(r"(?i)(issue|primary|related)?_?cwes?[-_ ]?(ids?|numbers?)?")


def in_text(text: str) -> set[int]:
    """The numbers in `CWE-89`, `cwe_89` or `external/cwe/cwe-089`."""
    return set(map(int, NAMED.findall(text)))


def in_fields(fields: dict[str, Any]) -> set[int]:
    """The numbers under `cwe`, `cwe_ids` and the like, at any depth. `cwe_confidence` is no such key."""
    numbers = set()
    for key, value in fields.items():
        if KEY.fullmatch(key):
            numbers |= _in_value(value)
        elif isinstance(value, dict):
            numbers |= in_fields(value)
    return numbers


def _in_value(value: Any) -> set[int]:
    if isinstance(value, dict):
        return _in_value(value.get("id"))
    if isinstance(value, list):
        return set().union(*map(_in_value, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return in_text(str(value)) | set(map(int, BARE.findall(str(value))))
