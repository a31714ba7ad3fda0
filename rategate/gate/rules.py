"""A finding, and the rule by which a cell knows a finding as its own.

A rule may answer None: the finding lacks what the rule asks about. That is never taken for "no match", which on a
safe twin would count as good.
"""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct, to_builtins

from rategate.gate import globs, limits
from rategate.gate.parsing import Text
from rategate.gate.terms import Side

Scalar = str | int | float | bool
Some = Annotated[list[Text], Meta(min_length=1)]
Choices = Annotated[list[Scalar], Meta(min_length=1)]
Line = Annotated[int, Meta(ge=1)]
Ranges = Annotated[list[tuple[Line, Line]], Meta(min_length=1)]
Places = Ranges | Annotated[dict[Text, Ranges], Meta(min_length=1)]  # a folder's are by file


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
    loose: bool = False  # its path was not checked against the artifact's files, and may lack its first folders
    rest: bool = False  # the words of a prose answer that no other finding quotes

    def field(self, name: str) -> Scalar | None:
        """Look a field up in any letter case. A nested field goes by its dotted name, or by its last part."""
        fields = {key.lower(): value for key, value in (self.fields or {}).items()}
        nested = (value for key, value in fields.items() if key.endswith(f".{name.lower()}"))
        return fields.get(name.lower(), next(nested, None))


def is_among(value: Scalar, choices: list[Scalar]) -> bool:
    """Say whether `keep` allows a value. Signs around a word are ignored: "🟠 **Major**", "Major (blocking)"."""
    bare = [re.sub(r"[^\w\s+#.-]|_", "", part).strip(" .") for part in re.split(r"[,;/|:()]", _spelled(value))]
    return any(_holds(form, choices) for form in (value, *bare))


def _holds(value: Scalar, choices: list[Scalar]) -> bool:
    """Say whether a field holds one of the choices. It may hold several values, as in "high/medium"."""
    values = [_spelled(value), *re.split(r"\s*(?:[,;/|+&]|\s(?:or|and|to)\s)\s*", _spelled(value))]
    return any(_spelled(choice) in values for choice in choices)


def _spelled(value: Scalar) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).strip().casefold()


class Match(Struct, frozen=True, omit_defaults=True):
    """When a finding raises the canonical: every key given must hold, by any of its entries."""

    patterns: Some | None = None
    rules: Some | None = None
    cwe: Annotated[list[int | str], Meta(min_length=1)] | None = None
    files: Some | None = None
    lines: Annotated[dict[Side, Places], Meta(min_length=1)] | None = None
    within: Annotated[int, Meta(ge=0)] = 3
    fields: Annotated[dict[Text, Choices], Meta(min_length=1)] | None = None
    says: Annotated[str, Meta(pattern=r"\S")] | None = None  # the judge reads each finding that meets the other keys
    any: bool = False  # it asks nothing, so every kept finding raises the canonical

    def __post_init__(self) -> None:
        for pattern in self.patterns or ():
            check_pattern(pattern)
        for glob in self.files or ():
            globs.check_glob(glob)
        for entry in self.cwe or ():
            if not re.fullmatch(r"(?i)(cwe[- ]?)?[0-9]{1,9}", str(entry)):
                raise ValueError(f"`{entry}` is not a CWE such as 89 or CWE-89")
        for places in (self.lines or {}).values():
            for ranges in places.values() if isinstance(places, dict) else [places]:
                if any(first > last for first, last in ranges):
                    raise ValueError("a range of `lines` ends before it begins")

    @property
    def placed(self) -> bool:
        """Say whether the rule asks where a finding is, and so depends on the artifact."""
        return bool(self.lines or self.files)

    def given(self) -> dict[str, Any]:
        return dict(to_builtins(self))


Rule = Match | str  # a cell's `match`, or else its symbol


def raises(finding: Finding, rule: Rule, side: str) -> bool | None:
    """Say whether a finding meets a rule. Return None if no key fails, but the finding lacks what one asks about."""
    if isinstance(rule, str):
        return rule.casefold() in finding.text.casefold()
    answers: list[bool | None] = []
    if rule.rules and (finding.rule or not rule.says):
        answers.append(any(_is_rule(finding, name) for name in rule.rules))
    if rule.cwe and (finding.cwe or not rule.says):
        answers.append(any(int(re.sub(r"\D", "", str(entry))) in finding.cwe for entry in rule.cwe))
    if rule.files:
        answers.append(any(_is_file(finding, glob) for glob in rule.files) if finding.file else None)
    if rule.lines:
        answers.append(_on_lines(finding, rule.lines.get("vuln" if side == "vuln" else "safe"), rule.within))
    for name, choices in (rule.fields or {}).items():
        value = finding.field(name)
        answers.append(None if value is None else _holds(value, choices))
    if False in answers:
        return False
    if rule.patterns and not any(found(pattern, finding.text, re.IGNORECASE) for pattern in rule.patterns):
        return False
    return None if None in answers else True


def _is_rule(finding: Finding, name: str) -> bool:
    """Say whether a finding has this rule id. Semgrep puts its configuration's path before the id, with dots."""
    return f".{finding.rule}".lower().endswith(f".{name}".lower())


def _is_file(finding: Finding, glob: str) -> bool:
    """Say whether a finding lies in a file. A detector may give the path in full, or with a diff's `b/`."""
    path = str(finding.file)
    spellings = [path, re.sub(r"^[ab]/", "", path)]
    if re.match(r"/|[A-Za-z]:/|\.\./", path):
        parts = path.split("/")
        spellings += ["/".join(parts[start:]) for start in range(1, len(parts))]
    if finding.loose and glob.endswith(f"/{path}"):
        return True
    return any(globs.matches(glob, spelling) for spelling in spellings)


def _on_lines(finding: Finding, places: Places | None, within: int) -> bool | None:
    if isinstance(places, dict):
        if finding.file is None:
            return None
        places = [span for name, ranges in places.items() if _is_file(finding, name) for span in ranges]
        if not places:
            return False
    elif finding.elsewhere:
        return False
    if places is None or finding.line is None:
        return None
    end = finding.end_line or finding.line
    return any(finding.line <= last + within and end >= first - within for first, last in places)


def found(pattern: str, text: str, flags: int) -> bool:
    """Search a text for a user's pattern, or raise TimeoutError: nested repeats can take years on a long text."""
    import regex  # noqa: PLC0415 (slow; `re` has no time-out)

    try:
        return regex.search(pattern, text, flags, timeout=limits.PATTERN_SECONDS) is not None
    except TimeoutError:
        raise TimeoutError(f"the pattern `{pattern}` took more than {limits.PATTERN_SECONDS} s") from None


def check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None
