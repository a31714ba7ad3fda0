"""The stored rolls that wait for the judge, today's and the base's."""

from collections import defaultdict
from copy import deepcopy

from msgspec import Struct

from rategate.diff import sides
from rategate.diff.base import open_base
from rategate.domain.adapters import Adapter
from rategate.domain.findings import Finding
from rategate.domain.judgements import CONTROLS, short_hash
from rategate.domain.lines import RollLine
from rategate.domain.model import Domain
from rategate.domain.rules import Rule
from rategate.gate.outcome import UNCONTROLLED, UNMATCHED, control_doubt, outcome
from rategate.gate.snapshot import Snapshot, judge_domain
from rategate.gate.tally import Counts
from rategate.gate.verdicts import Policy
from rategate.measure.judging.asking import judge_of
from rategate.measure.judging.questions import Question, controls, question
from rategate.recount.bound import bound_rolls
from rategate.recount.reasons import findings_of, sentence_of
from rategate.recount.tallies import Dated
from rategate.terms import Pair


class Waiting(Struct, frozen=True):
    pair: Pair
    roll: RollLine
    rule: Rule | None
    adapter: Adapter | None  # its detector's


def backlog(domain: Domain, counts: Counts[Dated], base: str | None) -> list[Waiting]:
    waiting = []
    for tallies in (counts.rolled, counts.imported):
        bound = {}
        for pair, tally in tallies.items():
            if tally.unjudged:
                detector, cell = domain.detectors[pair.detector], domain.cells[pair.cell_id]
                bound[pair] = tally.provenance, detector.binding(cell, pair.axis, tally.provenance)
        for pair, rolls in bound_rolls(domain, bound, RollLine).items():
            rule, adapter = domain.cells[pair.cell_id].rule, domain.detectors[pair.detector].adapter
            waiting += [Waiting(pair, roll, rule, adapter) for roll in rolls]
    if base is not None and domain.judge:
        waiting += _at_the_base(judge_domain(domain, counts, Policy()), base)
    return [one for one in waiting if doubt_of(one, domain)]


def doubt_of(one: Waiting, domain: Domain) -> str | None:
    found = outcome(one.roll, one.rule, domain.judgements)
    return found.why if found.kind == "unjudged" else None


def questions_for(waiting: list[Waiting], domain: Domain) -> list[Question]:
    """What would be asked, if every control passed. Unsplit prose is taken as one finding."""
    prompts, known = judge_of(domain).prompts, deepcopy(domain.judgements)
    asked = []
    for one in waiting:
        roll, sentence = one.roll, sentence_of(one.rule)
        if roll.prose and roll.prose not in known.splits:
            known.splits[roll.prose] = (Finding(roll.answer or ""),)
            asked.append(question(prompts["split"], review=roll.answer or ""))
        if sentence is None:
            continue
        verdicts = known.verdicts[short_hash(sentence)]
        if control_doubt(verdicts) == UNCONTROLLED:
            verdicts.update(CONTROLS)
            asked.append(question(prompts["match"], flaw=sentence, findings=list(controls(sentence).values())))
        found = outcome(roll, one.rule, known)
        if found.why == UNMATCHED:
            findings = findings_of(roll, known)
            texts = [findings[position].text for position in found.others]
            verdicts.update(dict.fromkeys(map(short_hash, texts), False))
            asked.append(question(prompts["match"], flaw=sentence, findings=texts))
    return asked


def _at_the_base(head: Snapshot, base: str) -> list[Waiting]:
    past = open_base(head, base).past
    if past is None:
        return []
    before = sides.before(past, head)
    routed = {*head.recall.expected, *head.precision.expected}
    pairs = [pair for pair, was in before.pairs.items() if was.tally.unjudged and pair in routed]
    waiting = []
    for pair, rolls in before.rolls(pairs, RollLine).items():
        rule = before.yardstick.cells[before.pairs[pair].pair.cell_id].rule
        waiting += [Waiting(pair, roll, rule, before.adapter(pair)) for roll in rolls]
    return waiting


def still_unjudged(waiting: list[Waiting], domain: Domain) -> dict[str, list[str]]:
    left: dict[str, dict[str, None]] = defaultdict(dict)
    for one in waiting:
        if doubt := doubt_of(one, domain):
            left[doubt][one.pair.cell_id] = None
    return {doubt: list(cells) for doubt, cells in left.items()}
