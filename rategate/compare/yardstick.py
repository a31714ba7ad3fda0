"""What changed in the way that rolls are counted: the cells' rules, the judge and the overrulings.

Both sides are counted in today's way, so no other test can see such a change. A looser rule could hide a worse prompt.
"""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import to_builtins

from rategate.compare.before import Before
from rategate.compare.results import Diff, Result
from rategate.gate.evidence import Roll
from rategate.gate.model import Cell, Domain, Judge, Judgements, short_hash
from rategate.gate.outcome import outcome, sentence_of
from rategate.gate.parsing import sha256
from rategate.gate.tally import Tally, count
from rategate.gate.terms import Axis, Pair, plural


def changed_rules(_: Diff, before: Before) -> Iterator[Result]:
    """Show each rule that changed, and the judge if it did, with the old and the new."""
    then = before.past.domain
    for name, cell in then.cells.items():
        if cell.rule != (rule := before.yardstick.cells[name].rule):
            yield _changed(f"the rule of {name}", cell.rule, rule)
    old, new = _judge_facts(then.judge), _judge_facts(before.today.judge)
    if changed := [key for key in old | new if old.get(key) != new.get(key)]:
        was, now = ({key: facts[key] for key in changed if key in facts} for facts in (old, new))
        yield _changed("the judge", was, now)


def _changed(what: str, was: object, now: object) -> Result:
    old, new = (json.dumps(to_builtins(value), ensure_ascii=False) if value else "none" for value in (was, now))
    row = {"what": what, "old": old, "new": new}
    return Result("coverage", "noted", text=f"{what} changed: {old} -> {new}", data={"changed_rules": [row]})


def _judge_facts(judge: Judge | None) -> dict[str, Any]:
    if judge is None:
        return {}
    hashes = {"prompt": sha256(judge.prompts["match"])[:12], "hash": judge.hashes["match"][:12]}
    return judge.adapter.settings() | hashes


def new_overrulings(then: Domain | None, today: Domain) -> Iterator[Result]:
    old = then.overrulings if then else {}
    new = [overruling for roll, overruling in today.overrulings.items() if old.get(roll) != overruling]
    for one in new:
        text = f"new overruling: roll {one.roll} ({one.cell_id}, {one.detector}) as {one.decision}: {one.reason}"
        headline, data = plural(len(new), "new overruling"), {"overrulings": [to_builtins(one)]}
        yield Result("coverage", "noted", text=text, headline=headline, data=data)


def recounts(before: Before) -> Iterator[tuple[Pair, str, str]]:
    """Yield each pair whose old rolls count differently today, with the base's count and today's."""
    then, now = before.past.domain, before.yardstick
    affected = _reruled(before)
    if then.overrulings != now.overrulings:
        once = {overruling.cell_id for overruling in then.overrulings.values()}
        affected += [pair for pair, was in before.pairs.items() if was.tally.overruled or was.pair.cell_id in once]
    bound = before.bound(affected)
    old_tallies, new_tallies = count(then, bound).speaking(), count(now, bound).speaking()
    for pair in bound:
        old, new = (tallies.get(pair, Tally("rolled")).counts for tallies in (old_tallies, new_tallies))
        if old != new:
            yield before.past.names.pair(pair), old, new


def broken_rules(before: Before) -> Iterator[Pair]:
    """Yield each pair whose old rule matched a finding on `vuln`, where today's rule matches none of the base's.

    A rule for a new prompt's wording may well match no old finding. Such a rule passes if it keeps the pair's rate.
    """
    pairs = [pair for pair in _reruled(before) if pair.axis is Axis.RECALL and pair in before.records]
    old_rolls, new_rolls = before.rolls(pairs), before.rolls_after(pairs)
    then, now = before.past.domain.judgements, before.today.judgements
    for pair in pairs:
        old_cell = before.past.domain.cells[before.pairs[pair].pair.cell_id]
        unmatched = not _matched_share(before.yardstick.cells[old_cell.id], old_rolls[pair], now)
        was = max(_matched_share(old_cell, old_rolls[pair], then), _matched_share(old_cell, new_rolls[pair], now))
        if unmatched and _matched_share(before.today.cells[pair.cell_id], new_rolls[pair], now) < was:
            yield pair


def _reruled(before: Before) -> list[Pair]:
    """Return the base's pairs whose cell has another rule today, or other judgements."""
    then, now = before.past.domain, before.yardstick
    cells = {
        name for name, cell in then.cells.items() if cell.rule != now.cells[name].rule or _rejudged(cell, then, now)
    }
    return [pair for pair, was in before.pairs.items() if was.pair.cell_id in cells and not was.tally.unjudged]


def _rejudged(cell: Cell, then: Domain, now: Domain) -> bool:
    """Whether a judgement of the base no longer holds, because the judge changed or the judgement was replaced."""
    key = short_hash(sentence) if (sentence := sentence_of(cell.rule)) else None
    return key is not None and not then.judgements.matches[key].items() <= now.judgements.matches[key].items()


def _matched_share(cell: Cell, rolls: list[Roll], judgements: Judgements) -> float:
    answered = [roll for roll in rolls if roll.error is None]
    return sum(bool(outcome(roll, cell.rule, judgements).matched) for roll in answered) / max(1, len(answered))
