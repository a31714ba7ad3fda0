"""A finding, and whether it raises a cell's canonical."""

import re

from msgspec import Struct

from rategate.domain.manifests import Match


class Finding(Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that a detector reported, cut down to what a cell's rule can ask about."""

    text: str
    rule: str = ""
    cwe: tuple[int, ...] = ()


def cwes(text: str) -> tuple[int, ...]:
    """The numbers in `CWE-89`, `cwe_89` or `external/cwe/cwe-089`."""
    return tuple(sorted({int(number) for number in re.findall(r"(?i)cwe[-_: ]{0,2}([0-9]{1,9})", text)}))


def raises(finding: Finding, rule: Match | str) -> bool:
    if isinstance(rule, str):
        return rule.casefold() in finding.text.casefold()
    if rule.patterns and not any(re.search(pattern, finding.text, re.IGNORECASE) for pattern in rule.patterns):
        return False
    # Semgrep puts its configuration's path before a rule's id, with dots.
    if rule.rules and not any(f".{finding.rule}".lower().endswith(f".{name}".lower()) for name in rule.rules):
        return False
    return not rule.cwe or any(int(re.sub(r"\D", "", str(entry))) in finding.cwe for entry in rule.cwe)
