"""What one roll comes to, and why. Whatever counts or shows a roll asks here."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rategate.domain.findings import Finding
from rategate.domain.overrulings import Overruling
from rategate.domain.rolls import Roll
from rategate.domain.rules import Rule, raises

Kind = Literal["good", "bad", "error"]

# To raise the canonical is good on the flaw, and bad on its safe twin.
KINDS: dict[str, dict[bool, Kind]] = {"vuln": {True: "good", False: "bad"}, "safe": {True: "bad", False: "good"}}
LACKING = "a finding cannot be judged: it lacks the file, line or field that the cell's rule asks about"
NO_RULE = "the cell has no `canonical_symbol` or `match` to judge findings by"


class Outcome(Struct, frozen=True, gc=False):
    kind: Kind
    why: str
    matched: tuple[int, ...] = ()  # the positions of the findings that raise the canonical
    others: tuple[int, ...] = ()  # those of the other findings that are kept
    overruled: bool = False
    too_slow: bool = False  # the rule is at fault, not the roll


NO_FINDINGS = {side: Outcome(kinds[False], "it has no findings") for side, kinds in KINDS.items()}
_shared = lru_cache(maxsize=4096)(Outcome)  # most rolls come to one of a few


def outcome(roll: Roll, rule: Rule | None, overruling: Overruling | None = None) -> Outcome:
    if overruling:
        return _overruled(outcome(roll, rule), overruling, roll.artifact)
    if roll.error is not None:
        return Outcome("error", roll.error)
    if roll.findings is None:
        why = "its verdict raises the flaw" if roll.raised else "its verdict is clear"
        return _shared(KINDS[roll.artifact][bool(roll.raised)], why)
    if rule is None:
        return Outcome("error", NO_RULE)
    if not roll.findings:
        return NO_FINDINGS[roll.artifact]
    try:
        return _by_findings(roll.findings, rule, roll.artifact)
    except TimeoutError as error:
        return Outcome("error", str(error), too_slow=True)


def _overruled(found: Outcome, overruling: Overruling, side: str) -> Outcome:
    if found.kind == "error":
        return found
    kind = KINDS[side][overruling.verdict == "raised"]
    return replace(found, kind=kind, why=f"overruled as {overruling.verdict}: {overruling.reason}", overruled=True)


def _by_findings(findings: tuple[Finding, ...], rule: Rule, side: str) -> Outcome:
    matched: tuple[int, ...] = ()
    others: tuple[int, ...] = ()
    lacking = False
    for position, finding in enumerate(findings):
        if finding.dropped:
            continue
        answer = raises(finding, rule, side)
        if answer:
            matched += (position,)
        else:
            others += (position,)
            lacking = lacking or answer is None
    if matched:
        return _shared(KINDS[side][True], "a finding matches the cell's rule", matched, others)
    if lacking:
        return _shared("error", LACKING)
    why = (
        "no finding matches the cell's rule"
        if others
        else "all its findings are dropped, by `keep` or as they lie in a bound file"
    )
    return _shared(KINDS[side][False], why, (), others)
