"""What one roll comes to, and why. Whatever counts or shows a roll asks here.

It is a pure function of the stored roll and the cell's rule of today, so a mended rule needs no new call. An error
that the answer caused is a bad roll in every comparison; otherwise a prompt could pass by failing to answer.
"""

import re
from enum import StrEnum
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rategate.gate.evidence import Roll
from rategate.gate.manifests import Overruling
from rategate.gate.model import CONTROLS, PLACE_CONTROL, SPLIT_CONTROL, Domain, Judgements, Weight, Worth, short_hash
from rategate.gate.rules import Finding, Match, Rule, raises
from rategate.gate.terms import AXIS_OF, Cause

Kind = Literal["good", "bad", "error", "unjudged"]
# To raise the canonical is good on the flaw, and bad on its safe twin.
KINDS: dict[str, dict[bool, Kind]] = {"vuln": {True: "good", False: "bad"}, "safe": {True: "bad", False: "good"}}
LACKING = "a finding cannot be judged: it lacks the file, line or field that the cell's rule asks about"
NO_RULE = "the cell has no `canonical_symbol` or `match` to judge findings by"
# These three read the errors that were stored with no `cause`, and so must never change.
TRANSPORT = (
    r"timed? ?out\b|\btimeout|\bconnect(ion)?\b.{0,20}(error|refused|reset|closed|failed|broke)|cannot connect|econn\w+"
    r"|network (error|is)|rate.?limit|too many requests|overloaded|service unavailable|bad gateway|server error"
    r"|(http|status|code|error)\W{1,4}(408|429|5\d\d)\b"
)
ON_THE_WAY = re.compile(
    r"HTTP (?!400|413|422)|timed out|the connection broke|the response is not an answer|the server reports an error"
    r"|the answer is not known to be finished: \w+ is error$|the cell has no|the pattern `"
    rf"|(exit code|the detector reports its own failure)(?is:.*({TRANSPORT}))"
)
# Another tool's errors are mostly those of a call or a grader, so there it is the answer's that are listed.
IMPORTED_ANSWER = re.compile(
    r"(?i)^the answer|^a finding|refus(al|ed)|\bempty\b|cut.off|truncated|unreadable|unpars|(invalid|not valid|no) json"
    r"|content.filter|max.tokens"
)


class Doubt(StrEnum):
    """Why a roll is unjudged."""

    UNSPLIT = "the judge has not split its prose"
    UNCONTROLLED = "the judge has not had its controls for this sentence"
    UNMATCHED = "the judge has not seen all its findings"
    FAILS_SPLIT = "the judge fails a control: it does not split a review into its three findings"
    FAILS_PLACE = f"the judge fails a control: it does not match {PLACE_CONTROL}"
    FAILS_OFF_TOPIC = "the judge fails a control: it matches an off-topic remark"
    FAILS_ITSELF = "the judge fails a control: it does not match the sentence itself"
    FAILS_DENIAL = "the judge fails a control: it matches a denial of the flaw"

    @property
    def is_failed_control(self) -> bool:
        """Whether the judge answered wrongly. Otherwise it has only not been asked yet."""
        return self not in (Doubt.UNSPLIT, Doubt.UNCONTROLLED, Doubt.UNMATCHED)


# The doubt that a wrong answer to each of a sentence's controls leaves.
FAILED = dict(zip(CONTROLS, (Doubt.FAILS_OFF_TOPIC, Doubt.FAILS_ITSELF, Doubt.FAILS_DENIAL), strict=True))


class Outcome(Struct, frozen=True, gc=False, cache_hash=True):
    kind: Kind
    why: str
    matched: tuple[int, ...] = ()  # the positions of the findings that raise the canonical
    others: tuple[int, ...] = ()  # those of the other findings that are kept; if it is unjudged, of those that wait
    overruled: bool = False
    judged: bool = False  # a judge found that none of its findings matches, whatever their wording
    too_slow: bool = False  # the rule is at fault, not the roll
    cause: Cause | None = None  # of an error
    doubt: Doubt | None = None  # of an unjudged roll
    worth: tuple[Worth | None, ...] = ()  # the judge's verdict on each finding; empty if it has weighed nothing

    def has_real(self, positions: tuple[int, ...]) -> bool:
        """Say whether the judge found any of these findings to be real."""
        return bool(self.worth) and any(self.worth[position] == "real" for position in positions)


@lru_cache(maxsize=4096)
def _decided(
    side: str, raised: bool, why: str, matched: tuple[int, ...] = (), others: tuple[int, ...] = (), judged: bool = False
) -> Outcome:
    """Return a good or a bad outcome. A tally keeps the outcome of every roll, so those that are alike share one."""
    return Outcome(KINDS[side][raised], why, matched, others, judged=judged)


def _unjudged(doubt: Doubt, waiting: tuple[int, ...] = ()) -> Outcome:
    return Outcome("unjudged", doubt.value, others=waiting, doubt=doubt)


def outcome(roll: Roll, rule: Rule | None, judgements: Judgements, overruling: Overruling | None = None) -> Outcome:
    if overruling:
        return _overruled(outcome(roll, rule, judgements), overruling, roll.artifact)
    if roll.error is not None:
        return Outcome("error", roll.error, cause=roll.cause or cause_by_words(roll.error, roll.provenance))
    if roll.raised is not None:
        why = "its verdict raises the flaw" if roll.raised else "its verdict is clear"
        return _decided(roll.artifact, roll.raised, why)
    if rule is None:
        return Outcome("error", NO_RULE, cause="setup")
    findings = roll.findings
    if findings is None:
        if judgements.passed(SPLIT_CONTROL) is False:
            return _unjudged(Doubt.FAILS_SPLIT)
        if roll.prose not in judgements.splits:
            return _unjudged(Doubt.UNSPLIT)
        if (findings := judgements.splits[roll.prose]) is None:
            return Outcome("error", "the answer is no finished review, as the judge reads it", cause="answer")
    matches = None
    if sentence := sentence_of(rule):
        matches = judgements.matches[short_hash(sentence)]
        if doubt := control_doubt(matches, judgements):
            return _unjudged(doubt)
    if not findings:
        return _decided(roll.artifact, False, "it has no findings")
    try:
        return _by_findings(findings, rule, roll.artifact, matches)
    except TimeoutError as error:
        return Outcome("error", str(error), too_slow=True, cause="setup")


def control_doubt(matches: dict[str, bool], judgements: Judgements) -> Doubt | None:
    """Return why the judge's word on a sentence does not count, or None if it has passed every control."""
    if judgements.passed(PLACE_CONTROL) is False:
        return Doubt.FAILS_PLACE
    for name, right in CONTROLS.items():
        if matches.get(name) != right:
            return FAILED[name] if name in matches else Doubt.UNCONTROLLED
    return None


def _overruled(found: Outcome, overruling: Overruling, side: str) -> Outcome:
    """Apply a person's decision. An error can only be made void, and a verdict can only be corrected."""
    if found.kind == "error" and overruling.decision == "void":
        return replace(found, why=f"void ({overruling.reason}): {found.why}", cause="setup", overruled=True)
    if found.kind in ("error", "unjudged") or overruling.decision == "void":
        return found
    kind = KINDS[side][overruling.decision == "raised"]
    return replace(found, kind=kind, why=f"overruled as {overruling.decision}: {overruling.reason}", overruled=True)


def _by_findings(findings: tuple[Finding, ...], rule: Rule, side: str, matches: dict[str, bool] | None) -> Outcome:
    """Decide a roll by its findings. If the rule has a sentence, `matches` holds the judge's answers."""
    matched: tuple[int, ...] = ()
    others: tuple[int, ...] = ()
    unknown: tuple[int, ...] = ()
    for position, finding in enumerate(findings):
        if finding.dropped or (finding.rest and matches is None):
            continue
        answer = raises(finding, rule, side)
        if matches is not None and answer is not False:
            answer = matches.get(short_hash(finding.text))
        if answer:
            matched += (position,)
        elif not finding.rest:
            others += (position,)
        if answer is None:
            unknown += (position,)
    if unknown and matches is not None:
        return _unjudged(Doubt.UNMATCHED, unknown)
    if matched:
        return _decided(side, True, "a finding matches the cell's rule", matched, others)
    if unknown:
        return Outcome("error", LACKING, cause="answer")
    filtered = all(finding.dropped and not finding.elsewhere for finding in findings)
    why = "`keep` drops all its findings" if filtered else "no finding matches the cell's rule"
    return _decided(side, False, why, (), others, matches is not None)


def cause_by_words(error: str, provenance: str) -> Cause:
    """Work out whose fault an error is from its text, for a roll that was imported or stored with no `cause`."""
    if provenance == "rolled":
        return "transport" if ON_THE_WAY.match(error) else "answer"
    if re.search(f"(?i)grader|{TRANSPORT}", error):
        return "transport"
    return "answer" if IMPORTED_ANSWER.search(error) else "transport"


def outcome_in(roll: Roll, domain: Domain) -> Outcome:
    """Return the outcome of any stored roll, by this domain's rules."""
    cell = domain.cells.get(roll.cell_id)
    found = outcome(roll, cell.rule if cell else None, domain.judgements, domain.overrulings.get(roll.name))
    if not domain.judgements.weights:
        return found
    return replace(found, worth=tuple(weight.verdict if weight else None for weight in weights_of(roll, domain)))


def weights_of(roll: Roll, domain: Domain) -> tuple[Weight | None, ...]:
    """Return the judge's verdict on each of a roll's findings, or None for a finding that is not weighed."""
    artifact, judgements = artifact_of(roll, domain), domain.judgements
    return tuple(judgements.weight(artifact, finding.text) for finding in findings_of(roll, judgements))


def artifact_of(roll: Roll, domain: Domain) -> str | None:
    """Return the hash of the code that a roll reviewed. An imported roll does not say, so its cell's is taken."""
    if roll.provenance == "rolled":
        return roll.artifact_sha256
    cell = domain.cells.get(roll.cell_id)
    return cell.artifact_sha256(AXIS_OF[roll.artifact]) if cell else None


def findings_of(roll: Roll, judgements: Judgements) -> tuple[Finding, ...]:
    return roll.findings or judgements.splits.get(roll.prose or "") or ()


def sentence_of(rule: Rule | None) -> str | None:
    return rule.says if isinstance(rule, Match) else None
