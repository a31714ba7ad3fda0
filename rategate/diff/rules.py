"""What a changed rule does by itself. Both sides are counted with today's, so the test cannot see it."""

from msgspec import Struct

from rategate.diff.changes import Entry
from rategate.diff.sides import Before
from rategate.domain.judgements import Judgements, short_hash
from rategate.domain.model import Cell, Domain
from rategate.domain.overrulings import Overruling
from rategate.domain.rolls import Roll
from rategate.gate.outcome import outcome
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Tally
from rategate.recount.bound import bound_rolls, bound_tallies, of_records
from rategate.recount.reasons import sentence_of
from rategate.terms import Axis, Pair


class RuleEffects(Struct, frozen=True):
    recounted: list[Entry]
    broken: list[Pair]


def rule_effects(before: Before, head: Snapshot) -> RuleEffects:
    then, now = before.past.domain, before.yardstick
    reruled = {name for name, cell in then.cells.items() if cell is not now.cells[name]}
    reruled |= {name for name, cell in then.cells.items() if _rejudged(cell, then, now)}
    affected = [pair for pair, was in before.pairs.items() if was.pair.cell_id in reruled and not was.tally.unjudged]
    broken = _broken([pair for pair in affected if pair.axis is Axis.RECALL], before, head)
    if then.overrulings != now.overrulings:
        once = {overruling.cell_id for overruling in then.overrulings.values()}
        affected += [pair for pair, was in before.pairs.items() if was.tally.overruled or was.pair.cell_id in once]
    bound = before.bound(affected)
    old_tallies, new_tallies = bound_tallies(then, bound), bound_tallies(now, bound)
    recounted = []
    for pair in bound:
        old, new = (tallies.get(pair, Tally("rolled")).counts for tallies in (old_tallies, new_tallies))
        if old != new:
            reason = f"the base's rolls count {old} by its own rule, judge and overrulings, and {new} by today's"
            recounted.append(Entry(before.past.names.pair(pair), reason))
    return RuleEffects(recounted, broken)


def new_overrulings(then: Domain | None, today: Domain) -> list[Overruling]:
    old = then.overrulings if then else {}
    return [overruling for roll, overruling in today.overrulings.items() if old.get(roll) != overruling]


def _rejudged(cell: Cell, then: Domain, now: Domain) -> bool:
    """By another judge, or because a judgement was edited or put before it."""
    key = short_hash(sentence) if (sentence := sentence_of(cell.rule)) else None
    return key is not None and not then.judgements.verdicts[key].items() <= now.judgements.verdicts[key].items()


def _broken(pairs: list[Pair], before: Before, head: Snapshot) -> list[Pair]:
    """The old rule matched a finding of the pair on `vuln`. Today's matches none.

    A rule for a new prompt's wording may well match no old finding. It passes if it keeps the pair's rate.
    """
    records = {pair: head.recall.rates[pair].record for pair in pairs if pair in head.recall.rates}
    old_rolls = before.rolls(list(records), Roll)
    new_rolls = bound_rolls(head.domain, of_records(records), Roll)
    then, now = before.past.domain.judgements, head.domain.judgements
    broken = []
    for pair in records:
        old_cell = before.past.domain.cells[before.pairs[pair].pair.cell_id]
        cell = head.domain.cells[pair.cell_id]
        unmatched = not _matched_share(before.yardstick.cells[old_cell.id], old_rolls[pair], now)
        was = max(_matched_share(old_cell, old_rolls[pair], then), _matched_share(old_cell, new_rolls[pair], now))
        if unmatched and _matched_share(cell, new_rolls[pair], now) < was:
            broken.append(pair)
    return broken


def _matched_share(cell: Cell, rolls: list[Roll], judgements: Judgements) -> float:
    answered = [roll for roll in rolls if roll.error is None]
    return sum(bool(outcome(roll, cell.rule, judgements).matched) for roll in answered) / max(1, len(answered))
