"""Measure the judge: draw findings for people to label, and hold the judge against their labels."""

import random
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import chain, zip_longest

from msgspec import Struct

from rategate.domain.findings import Finding
from rategate.domain.judgements import short_hash
from rategate.domain.lines import JudgementLine
from rategate.domain.model import Domain
from rategate.domain.rolls import Roll
from rategate.domain.rules import Match, raises
from rategate.errors import RategateError
from rategate.gate.outcome import control_doubt
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.calls import Calls, Effort
from rategate.measure.judging.asking import Asker
from rategate.measure.spending import Spent
from rategate.recount.bound import stored_rolls
from rategate.recount.reasons import Reasons, findings_of, sentence_of


class Labelled(Struct, frozen=True):
    says: str
    finding: str
    match: bool


class Audit(Struct, frozen=True):
    labels: list[tuple[bool, bool]]  # the file's, and the judge's
    disagreements: list[tuple[Labelled, str]]  # with the judge's reason
    unanswered: int
    sentences: int
    failed_controls: dict[str, str]  # by sentence
    spent: Spent


def draw_sample(domain: Domain, size: int) -> list[tuple[str, str]]:
    """Sentences and stored findings, half of them matches where there are enough. The same files give the same draw."""
    groups: dict[bool, set[tuple[str, str]]] = {True: set(), False: set()}
    for detector in domain.detectors:
        for roll in stored_rolls(domain, detector, Roll, lambda roll: roll.cell_id in domain.cells):
            rule = domain.cells[roll.cell_id].rule
            sentence = sentence_of(rule)
            if rule is None or sentence is None:
                continue
            for finding in findings_of(roll, domain.judgements):
                if not finding.dropped and raises(finding, rule, roll.artifact) is not False:
                    verdict = domain.judgements.verdicts[short_hash(sentence)].get(short_hash(finding.text))
                    groups[bool(verdict)].add((sentence, finding.text))
    if not any(groups.values()):
        raise RategateError("no stored finding is of a cell with `says`", f"run {domain.command('roll')}")
    chance = random.Random(0)
    shuffled = [chance.sample(sorted(group), len(group)) for group in groups.values()]
    drawn = [row for row in chain.from_iterable(zip_longest(*shuffled)) if row][:size]
    return chance.sample(drawn, len(drawn))


def audit_judge(domain: Domain, rows: list[Labelled], effort: Effort) -> Audit:
    """Where a judgement is stored, that one is held against the label, as the gate rests on it. Nothing is written."""
    calls, said = Calls(effort), list[JudgementLine]()
    asker = Asker(domain, calls, said.append)
    if effort.budget:
        refuse_unpriced([asker.setup])
    sentences = list(dict.fromkeys(row.says for row in rows))
    asking = [partial(asker.control, sentence) for sentence in sentences]
    asking += [partial(asker.match, row.says, [row.finding]) for row in rows]
    calls.execute([partial(_once, ask) for ask in asking], [asker.setup], "call")
    reasons, verdicts = Reasons(domain), domain.judgements.verdicts
    fresh = {(line.says, line.findings[0]): line.why for line in said}
    labels, disagreements = [], []
    for row in rows:
        key = short_hash(row.says), short_hash(row.finding)
        verdict = verdicts[key[0]].get(key[1])
        if verdict is not None:
            labels.append((row.match, verdict))
        if verdict not in (None, row.match):
            disagreements.append((row, fresh.get(key) or reasons.of(Match(says=row.says), Finding(row.finding)) or ""))
    doubts = {sentence: control_doubt(verdicts[short_hash(sentence)]) for sentence in sentences}
    failed = {sentence: doubt for sentence, doubt in doubts.items() if doubt}
    return Audit(labels, disagreements, len(rows) - len(labels), len(sentences), failed, calls.spent)


async def _once(ask: Callable[[], Awaitable[None]]) -> bool:
    await ask()
    return False
