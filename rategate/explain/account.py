"""Why does a pair have its count? Its rolls with their outcomes, now and at the base."""

from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.domain.findings import Finding
from rategate.domain.lines import RollLine
from rategate.domain.model import Domain
from rategate.explain.edits import Edit, edit_between
from rategate.gate.outcome import Outcome
from rategate.gate.snapshot import Snapshot
from rategate.gate.verdicts import Verdict
from rategate.recount.bound import bound_rolls, judge_roll, of_records
from rategate.recount.envelopes import answer_of
from rategate.recount.noise import noise_in
from rategate.recount.reasons import Reasons, findings_of
from rategate.recount.tallies import Marked
from rategate.terms import UNMEASURED, Pair, Status

if TYPE_CHECKING:
    from rategate.diff.changes import Diff
    from rategate.diff.sides import Before


class Judged(Struct, frozen=True):
    roll: RollLine
    outcome: Outcome
    current: bool
    answer: str | None  # out of its envelope
    findings: list[tuple[Finding, str | None]]  # each with the judge's reason
    noise: int | None

    @property
    def envelope(self) -> str | None:
        return self.roll.envelope or (self.roll.answer if self.roll.answer != self.answer else None)


class Story(Struct, frozen=True):
    """One pair: its rolls now, and at the base."""

    pair: Pair
    verdict: Verdict | None  # None if it has no record
    rolls: list[Judged]
    was: Marked | None = None
    before: list[Judged] = field(default_factory=list)

    @property
    def status(self) -> str:
        return self.verdict.status.value if self.verdict else UNMEASURED

    def contrast(self) -> tuple[Judged | None, Judged | None]:
        """The two rolls that best show a drop: a good one before, and a bad one after."""
        return self.before[-1] if self.before else None, self.rolls[0] if self.rolls else None


class Account(Struct, frozen=True):
    stories: list[Story] = field(default_factory=list)
    edits: dict[str, Edit] = field(default_factory=dict)


def of_drops(head: Snapshot, diff: "Diff", most: int) -> Account:
    """The pairs that fell furthest, and every edit of a detector."""
    if diff.before is None:
        return Account()
    found = account(head, diff.before, [change.pair for change in diff.changes if change.drop > 0][:most])
    for name, (old, new) in diff.before.versions.items():
        if (old.prompt_sha256, old.settings_sha256) != (new.prompt_sha256, new.settings_sha256):
            found.edits[name] = edit_between(old, new)
    return found


def _rolls_now(
    head: Snapshot, pairs: list[Pair], verdicts: dict[Pair, Verdict], reasons: Reasons
) -> dict[Pair, list[Judged]]:
    """The current rolls, and those of a STALE record."""
    domain, tallies = head.domain, head.counts.speaking()
    current, stale = {}, {}
    for pair in pairs:
        if tally := tallies.get(pair):
            binding = domain.detectors[pair.detector].binding(domain.cells[pair.cell_id], pair.axis, tally.provenance)
            current[pair] = tally.provenance, binding
        verdict = verdicts.get(pair)
        if verdict and verdict.record and verdict.status is Status.STALE:
            stale[pair] = verdict.record
    new, old = bound_rolls(domain, current, RollLine), bound_rolls(domain, of_records(stale), RollLine)
    rolls = {pair: told(new[pair], domain, pair, reasons, current=True) for pair in pairs}
    for pair in stale:
        rolls[pair] += told(old[pair], domain, pair, reasons, current=False)
    return rolls


def account(head: Snapshot, before: "Before | None", pairs: list[Pair]) -> Account:
    verdicts, reasons = head.verdicts(), Reasons(head.domain)
    now = _rolls_now(head, pairs, verdicts, reasons)
    if before is None:
        return Account([Story(pair, verdicts.get(pair), now[pair]) for pair in pairs])
    then = before.rolls(pairs, RollLine)
    found = Account()
    for pair in pairs:
        story = Story(pair, verdicts.get(pair), now[pair])
        if was := before.pairs.get(pair):
            rolls = [replace(roll, cell_id=was.pair.cell_id) for roll in then[pair]]
            story = replace(story, was=was.tally, before=told(rolls, before.yardstick, was.pair, reasons, False))
        found.stories.append(story)
    for name in sorted({pair.detector for pair in pairs} & before.versions.keys()):
        found.edits[name] = edit_between(*before.versions[name])
    return found


def told(rolls: list[RollLine], domain: Domain, pair: Pair, reasons: Reasons, current: bool) -> list[Judged]:
    """With all that is known of each, the worst first."""
    detector, cell = domain.detectors.get(pair.detector), domain.cells.get(pair.cell_id)
    judged = []
    for roll in rolls:
        findings = [
            (finding, reasons.of(cell.rule if cell else None, finding))
            for finding in findings_of(roll, domain.judgements)
        ]
        answer, noise = answer_of(roll, detector.adapter if detector else None), noise_in(roll, pair.detector, domain)
        size = None if noise is None else len(noise)
        judged.append(Judged(roll, judge_roll(roll, domain), current, answer, findings, size))
    return sorted(judged, key=lambda one: ["bad", "error", "unjudged", "good"].index(one.outcome.kind))
