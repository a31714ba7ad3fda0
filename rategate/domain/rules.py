"""A finding, and the rule by which a cell knows one as its own."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct, to_builtins

from rategate import limits
from rategate.storage.parsing import Text

Some = Annotated[list[Text], Meta(min_length=1)]


class Finding(Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that a detector reported, cut down to what a cell's rule can ask about."""

    text: str
    rule: str = ""
    cwe: tuple[int, ...] = ()


class Match(Struct, frozen=True, omit_defaults=True):
    """When a finding raises the canonical: every key given must hold, by any of its entries."""

    patterns: Some | None = None
    rules: Some | None = None
    cwe: Annotated[list[int | str], Meta(min_length=1)] | None = None

    def __post_init__(self) -> None:
        for pattern in self.patterns or ():
            check_pattern(pattern)
        for entry in self.cwe or ():
            if not re.fullmatch(r"(?i)(cwe[- ]?)?[0-9]{1,9}", str(entry)):
                raise ValueError(f"`{entry}` is not a CWE such as 89 or CWE-89")

    def given(self) -> dict[str, Any]:
        return dict(to_builtins(self))


Rule = Match | str  # a cell's `match`, or else its symbol


def raises(finding: Finding, rule: Rule) -> bool:
    if isinstance(rule, str):
        return rule.casefold() in finding.text.casefold()
    if rule.rules and not any(_is_rule(finding, name) for name in rule.rules):
        return False
    if rule.cwe and not any(_has_cwe(finding, entry) for entry in rule.cwe):
        return False
    return not rule.patterns or any(found(pattern, finding.text, re.IGNORECASE) for pattern in rule.patterns)


def _is_rule(finding: Finding, name: str) -> bool:
    """Semgrep puts its configuration's path before a rule's id, with dots."""
    return f".{finding.rule}".lower().endswith(f".{name}".lower())


def _has_cwe(finding: Finding, entry: int | str) -> bool:
    return int(re.sub(r"\D", "", str(entry))) in finding.cwe


def found(pattern: str, text: str, flags: int) -> bool:
    """Raises TimeoutError: a pattern such as `(\\w+\\s?)+ x` can take years on one long finding."""
    import regex  # `re` has no time-out

    try:
        return regex.search(pattern, text, flags, timeout=limits.PATTERN_SECONDS) is not None
    except TimeoutError:
        raise TimeoutError(f"the pattern `{pattern}` took more than {limits.PATTERN_SECONDS} s") from None


def check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None
