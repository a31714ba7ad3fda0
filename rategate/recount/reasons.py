"""The judge's work on a roll, for those who show it: the findings of its prose, and the reason for each verdict."""

from functools import cached_property
from itertools import chain

from rategate.domain.findings import Finding
from rategate.domain.judgements import Judgements, short_hash
from rategate.domain.lines import JudgementLine
from rategate.domain.model import Domain
from rategate.domain.rolls import Roll
from rategate.domain.rules import Match, Rule
from rategate.gate.snapshot import Snapshot
from rategate.recount.tallies import Dated, counted_as
from rategate.storage.lines import LineFiles
from rategate.terms import Pair


def findings_of(roll: Roll, judgements: Judgements) -> tuple[Finding, ...]:
    return roll.findings or judgements.splits.get(roll.prose or "") or ()


class Reasons:
    """The gate keeps only the verdicts, so the files are read again, on first use."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain

    def of(self, rule: Rule | None, finding: Finding) -> str | None:
        sentence = sentence_of(rule)
        return self._stored.get((short_hash(sentence), short_hash(finding.text))) if sentence else None

    @cached_property
    def _stored(self) -> dict[tuple[str, str], str]:
        stored: dict[tuple[str, str], str] = {}
        files, judge = LineFiles(self.domain.tree, "judgement", hashed=False), self.domain.judge
        for name in self.domain.judgements.files:
            for line in chain.from_iterable(files.batches(name, JudgementLine)):
                for finding in line.findings if judge and line.judge == judge.hashes["match"] else ():
                    stored.setdefault((line.says, finding), line.why)
        return stored


def sentence_of(rule: Rule | None) -> str | None:
    return rule.says if isinstance(rule, Match) else None


def resting_on_judge(head: Snapshot) -> set[Pair]:
    """The pairs whose rate rests on the judge's split of prose, or on its word for a sentence."""
    if head.domain.judge is None:
        return set()
    counts, pairs = counted_as(Dated, head), set()
    for pair, rate in head.rates().items():
        tally = None if rate.record.provenance == "transcribed" else counts.of(rate.record.provenance)[pair]
        if tally and (tally.has_prose or (tally.has_findings and sentence_of(head.domain.cells[pair.cell_id].rule))):
            pairs.add(pair)
    return pairs
