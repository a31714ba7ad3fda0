"""The CWE numbers that a finding names."""

import re


def cwes(text: str) -> tuple[int, ...]:
    """The numbers in `CWE-89`, `cwe_89` or `external/cwe/cwe-089`."""
    return tuple(sorted({int(number) for number in re.findall(r"(?i)cwe[-_: ]{0,2}([0-9]{1,9})", text)}))
