"""What a changed rule does by itself. Both sides are counted with today's, so the test cannot see it."""

from msgspec import Struct
from msgspec.structs import replace

from rategate.diff.changes import Entry
from rategate.diff.sides import Before, Was, among, count_again
from rategate.domain.evidence import stored_rolls
from rategate.domain.model import Domain
from rategate.domain.rolls import Roll
from rategate.gate.outcome import outcome
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Tally, current_for
from rategate.terms import Axis, Pair


class RuleEffects(Struct, frozen=True):
    recounted: list[Entry]
    broken: list[Pair]


def rule_effects(before: Before, head: Snapshot) -> RuleEffects:
    old_cells, new_cells = before.past.domain.cells, before.yardstick.cells
    changed = {name for name, cell in old_cells.items() if cell is not new_cells[name]}
    affected = {pair: was for pair, was in before.pairs.items() if was.pair.cell_id in changed}
    by_old_rules = count_again(before.past.domain, list(affected.values()))
    by_new_rules = count_again(before.yardstick, list(affected.values()))
    recounted = []
    for pair, was in affected.items():
        old, new = (tallies.get(was.pair, Tally("rolled")).counts for tallies in (by_old_rules, by_new_rules))
        if old != new:
            recounted.append(Entry(pair, f"the base's rolls count {old} by the old rule, and {new} by today's"))
    on_vuln = {pair: was for pair, was in affected.items() if pair.axis is Axis.RECALL}
    return RuleEffects(recounted, _broken(on_vuln, before, head.domain))


def _broken(pairs: dict[Pair, Was], before: Before, today: Domain) -> list[Pair]:
    """The old rule matched a finding of the pair on `vuln`. Today's matches none, old or new."""
    broken = []
    for detector in sorted({pair.detector for pair in pairs} & today.detectors.keys()):
        own = [was for pair, was in pairs.items() if pair.detector == detector]
        old_name = own[0].pair.detector
        names = {before.past.names.cell(was.pair.cell_id): was.pair.cell_id for was in own}
        rolls = list(stored_rolls(before.yardstick, old_name, Roll, among(own)))
        for roll in stored_rolls(today, detector, Roll, current_for(today, detector)):
            if roll.artifact == "vuln" and roll.cell_id in names:
                rolls.append(replace(roll, cell_id=names[roll.cell_id]))
        lost = _matched(rolls, before.past.domain) - _matched(rolls, before.yardstick)
        broken += [Pair(detector, cell, Axis.RECALL) for cell, old in names.items() if old in lost]
    return broken


def _matched(rolls: list[Roll], domain: Domain) -> set[str]:
    return {roll.cell_id for roll in rolls if outcome(roll, domain.cells[roll.cell_id].rule).matched}
