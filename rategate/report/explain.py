"""Why a pair has its count: its rolls with their outcomes, now and at the base, and what changed in its detector.

`show`, a diff's comment, the verification record and the frames all need this, so it is gathered here, once.
Nothing is decided here: each outcome comes from the gate's own function.
"""

import difflib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.worth import others_in
from rategate.gate.evidence import Evidence, Roll
from rategate.gate.model import Cell, Detector, Domain, Weight
from rategate.gate.outcome import Outcome, findings_of, outcome_in, sentence_of, weights_of
from rategate.gate.rules import Finding, Rule
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Tally, of_records, of_tallies
from rategate.gate.terms import UNMEASURED, Pair, Status, natural, plural
from rategate.gate.verdicts import Verdict
from rategate.measure.answers.envelope import answer_of
from rategate.report.document import Block, Fold, Group, Paragraph, Quoted, shortened
from rategate.report.notes import marks_of

if TYPE_CHECKING:
    from rategate.compare.before import Before
    from rategate.compare.results import Diff

WORST_FIRST = ["bad", "error", "unjudged", "good"]
MOST_FINDINGS = 3
EXPLAINED = 5  # cells whose answers a comment shows
SHORT = 600  # characters; a longer answer is folded


class Edit(Struct, frozen=True):
    """What changed in one detector."""

    text: str  # the prompt and the bound files, as a unified diff
    settings: list[str]

    @property
    def lines(self) -> list[str]:
        return self.text.splitlines() + self.settings


class ExplainedRoll(Struct, frozen=True):
    roll: Roll
    outcome: Outcome
    current: bool
    answer: str | None  # out of its envelope
    findings: list[tuple[Finding, str | None]]  # each with the judge's reason
    weights: tuple[Weight | None, ...]  # the judge's verdict on each finding
    others: set[int] | None  # the positions of the kept findings that raise no cell, if those are known

    @property
    def noise(self) -> int | None:
        """Count the findings that raise no cell, less those that the judge found real."""
        return None if self.others is None else len(self.others) - len(list(self.real_findings()))

    def real_findings(self) -> Iterator[tuple[Finding, str]]:
        """Yield each finding that raises no cell and that the judge found real, with the judge's reason."""
        for position in sorted(self.others or ()):
            if (weight := self.weights[position]) and weight.verdict == "real":
                yield self.findings[position][0], weight.why

    @property
    def envelope(self) -> str | None:
        return self.roll.envelope or (self.roll.answer if self.roll.answer != self.answer else None)

    def finding_lines(self) -> Iterator[tuple[str, Weight | None]]:
        """Yield a line for each finding, with its mark, and the judge's verdict. Those that match come first."""
        for position, (finding, _) in self._matches_first():
            mark, weight = "[the rest]" if finding.rest else "[other]", self.weights[position]
            if position in self.outcome.others and self.others is not None and position not in self.others:
                mark = "[another cell]"
            elif weight:
                mark = f"[{weight.verdict}]"
            if finding.dropped:
                mark = "[dropped]"
            if position in self.outcome.matched:
                mark = "[MATCH]"
            yield f"{mark} {place_of(finding)}{' · '.join(filter(None, finding.text.splitlines()))}", weight

    def reason_lines(self) -> list[str]:
        """Return a line for each of the judge's reasons. The reasons for a match come first."""
        return list(dict.fromkeys(f"[the judge] {why}" for _, (_, why) in self._matches_first() if why))

    def _matches_first(self) -> list[tuple[int, tuple[Finding, str | None]]]:
        return sorted(enumerate(self.findings), key=lambda one: one[0] not in self.outcome.matched)

    def block(self, title: str, most: int) -> Block:
        """Return what decided the roll's outcome, and then at most `most` characters of its answer."""
        findings, answer = [line for line, _ in self.finding_lines()], (self.answer or "").strip()
        listed = findings[: MOST_FINDINGS if len(answer) <= most else 1]
        brief = min(most, SHORT // 2)
        said = [Paragraph(shortened(line, most // 2), "match") for line in listed[: len(self.outcome.matched)]]
        remarks = self.reason_lines()[:1] + listed[len(said) :]
        if left_out := len(findings) - len(listed):
            remarks.append(f"{plural(left_out, 'more finding')} not listed.")
        said += [Paragraph(shortened(line, brief), "said") for line in remarks]
        quoted: Block = Quoted(shortened(answer, most).splitlines())
        if min(len(answer), most) > SHORT:
            quoted = Fold(f"The stored answer, of {len(answer):,} characters", [quoted])
        heading = Paragraph(f"{title}, {self.outcome.kind}: {shortened(self.outcome.why, brief)}", "side")
        return Group([heading, *said, quoted])


class Story(Struct, frozen=True):
    """One pair: its rolls now, and at the base."""

    pair: Pair
    verdict: Verdict | None  # None if it has no record
    rolls: list[ExplainedRoll]
    was: Tally | None = None
    before: list[ExplainedRoll] = field(default_factory=list)
    control: list[ExplainedRoll] = field(default_factory=list)  # the base's prompt, on another release of the program

    @property
    def status(self) -> str:
        return self.verdict.status.value if self.verdict else UNMEASURED

    def standing(self, domain: Domain) -> str:
        verdict = self.verdict
        skipped = domain.detectors[self.pair.detector].manifest.skip.get(self.pair.cell_id)
        if verdict is None:
            now = f"SKIPPED ({skipped})" if skipped else self.status
        elif verdict.record and not verdict.hard:
            now = ", ".join([verdict.record.counts, verdict.status, verdict.record.provenance, *marks_of(verdict)])
        else:
            now = verdict.status
        return f"{self.was.in_words} -> {now}" if self.was else now

    def contrast(self) -> tuple[ExplainedRoll | None, ExplainedRoll | None]:
        """Return the two rolls that best show a drop: a good one before, and a bad one after."""
        bad = [one for one in self.rolls if one.outcome.kind == "bad" or one.outcome.cause == "answer"]
        return self.before[-1] if self.before else None, next(iter(bad or self.rolls), None)

    def side_by_side(self, most: int) -> Block:
        """Show the contrasting rolls, each with at most `most` characters of its answer. A base adds the first."""
        before, after = self.contrast()
        sides = {"Before": before, "After": after} if self.was else {"Example": after}
        blocks = []
        for title, roll in sides.items():
            blocks.append(roll.block(title, most) if roll else Paragraph(f"{title}: no stored roll", "side"))
        return Group(blocks, "two")


class Account(Struct, frozen=True):
    stories: list[Story] = field(default_factory=list)
    edits: dict[str, Edit] = field(default_factory=dict)


def account(head: Snapshot, before: "Before | None", pairs: list[Pair]) -> Account:
    stories = _stories_now(head, pairs)
    if before is None:
        return Account(list(stories.values()))
    for pair, (own, control) in rolls_before(before, pairs).items():
        was = before.pairs[pair]
        stories[pair] = replace(stories[pair], was=was.own_release or was.tally, before=own, control=control)
    detectors = sorted({pair.detector for pair in pairs} & before.versions.keys())
    return Account(list(stories.values()), {name: edit_between(*before.versions[name]) for name in detectors})


def of_drops(diff: "Diff") -> Account:
    """Explain the few pairs that fell furthest against a base."""
    fell = [change.pair for change in diff.changes if change.drop > 0]
    return account(diff.before.head, diff.before, fell[:EXPLAINED]) if diff.before else Account()


def with_bad_rolls(head: Snapshot) -> list[Pair]:
    """Return the pairs with a bad roll, the worst first. Unusable answers and transcribed counts are included."""
    shares = {pair: tally.catches / tally.answered for pair, tally in head.counts.speaking().items() if tally.answered}
    shares |= {pair: rate.record.rate for pair, rate in head.rates().items() if rate.record.provenance == "transcribed"}
    bad = [pair for pair in shares if shares[pair] < 1]
    return sorted(bad, key=lambda pair: (shares[pair], natural(pair.cell_id), pair))


def _stories_now(head: Snapshot, pairs: list[Pair]) -> dict[Pair, Story]:
    """Give each pair its current rolls, and also its old rolls if its record is STALE."""
    domain, tallies, verdicts = head.domain, head.counts.speaking(), head.verdicts()
    new = Evidence(domain).behind(of_tallies(domain, {pair: tallies[pair] for pair in pairs if pair in tallies}))
    stories, stale = {}, {}
    for pair in pairs:
        verdict = verdicts.get(pair)
        stories[pair] = Story(pair, verdict, explain_rolls(new[pair], domain, pair, current=True))
        if verdict and verdict.record and verdict.status is Status.STALE:
            stale[pair] = verdict.record
    old = Evidence(domain).behind(of_records(stale))
    for pair in stale:
        stories[pair].rolls.extend(explain_rolls(old[pair], domain, pair, current=False))
    return stories


def rolls_before(before: "Before", pairs: list[Pair]) -> dict[Pair, tuple[list[ExplainedRoll], list[ExplainedRoll]]]:
    """Return the rolls behind each pair's old count, and apart from them those that another release made."""
    explained = {}
    for pair, rolls in before.rolls([pair for pair in pairs if pair in before.pairs]).items():
        was = before.pairs[pair]
        renamed = [replace(roll, cell_id=was.pair.cell_id) for roll in rolls]
        own, control = explained[pair] = list[ExplainedRoll](), list[ExplainedRoll]()
        for one in explain_rolls(renamed, before.yardstick, was.pair, current=False):
            is_control = was.own_release and one.roll.version not in (None, *was.own_release.versions)
            (control if is_control else own).append(one)
    return explained


def explain_rolls(rolls: list[Roll], domain: Domain, pair: Pair, current: bool) -> list[ExplainedRoll]:
    """Return each roll with its outcome, answer and findings, the worst first."""
    detector, cell = domain.detectors.get(pair.detector), domain.cells.get(pair.cell_id)
    sentence, known, explained = sentence_of(cell.rule if cell else None), domain.judgements, []
    for roll in rolls:
        findings = [(finding, known.reason(sentence, finding.text)) for finding in findings_of(roll, known)]
        answer, noise = answer_of(roll, detector.adapter if detector else None), others_in(roll, pair.detector, domain)
        weights = weights_of(roll, domain)
        explained.append(ExplainedRoll(roll, outcome_in(roll, domain), current, answer, findings, weights, noise))
    return sorted(explained, key=lambda one: WORST_FIRST.index(one.outcome.kind))


def place_of(finding: Finding) -> str:
    lines = "-".join(str(line) for line in (finding.line, finding.end_line) if line)
    place = f"{finding.file}:{lines}" if finding.file and lines else finding.file or (lines and f"line {lines}")
    return f"({place}) " if place else ""


def rule_line(cell: Cell, stories: list[Story]) -> str:
    rolls = [explained.roll for story in stories for explained in story.rolls]
    unused = rolls and all(roll.raised is not None for roll in rolls)
    return describe(cell.rule) + (" (not used: these rolls are verdicts)" if unused else "")


def describe(rule: Rule | None) -> str:
    if rule is None:
        return "none, so only a `verdict` output can be counted"
    if isinstance(rule, str):
        return f'a finding raises the flaw if it holds "{rule}", in any letter case'
    if rule.given().keys() == {"says"}:
        return f'a finding raises the flaw if the judge finds that it says "{rule.says}"'
    return f"a finding raises the flaw if it meets all of {json.dumps(rule.given(), ensure_ascii=False)}"


def edit_between(old: Detector, new: Detector) -> Edit:
    lines = []
    if old.prompt is not None and new.prompt is not None:
        lines += unified(str(new.prompt_path).rpartition("/")[2], old.prompt, new.prompt)
    for name in sorted(old.binds.keys() | new.binds.keys()):
        lines += unified(name.lstrip("/"), old.binds.get(name, b""), new.binds.get(name, b""))
    before, after = (_settings(detector) for detector in (old, new))
    if old.pinned or new.pinned:
        before["prompt_sha256"], after["prompt_sha256"] = str(old.prompt_sha256), str(new.prompt_sha256)
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    settings = [f"{key}: {before.get(key, 'unset')} -> {after.get(key, 'unset')}" for key in changed]
    return Edit("".join(f"{line}\n" for line in lines), settings)


def unified(name: str, old: bytes, new: bytes) -> list[str]:
    before, after = (data.decode(errors="backslashreplace").splitlines() for data in (old, new))
    if before == after and old != new:
        return [f"{name}: only its line ends or its encoding changed"]
    return list(difflib.unified_diff(before, after, f"before/{name}", f"after/{name}", lineterm=""))


def _settings(detector: Detector) -> dict[str, str]:
    settings = detector.adapter.settings() if detector.adapter else {}
    return {key: json.dumps(value, ensure_ascii=False, sort_keys=True) for key, value in settings.items()}


def resting_on_judge(head: Snapshot) -> set[Pair]:
    """Return the pairs whose rate rests on the judge's split of prose, or on its word for a sentence."""
    if head.domain.judge is None:
        return set()
    counts, pairs = head.counts, set()
    for pair, rate in head.rates().items():
        tally = None if rate.record.provenance == "transcribed" else counts.of(rate.record.provenance)[pair]
        if tally and (tally.has_prose or (tally.has_findings and sentence_of(head.domain.cells[pair.cell_id].rule))):
            pairs.add(pair)
    return pairs
