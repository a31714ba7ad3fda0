"""What a failed comparison tells its reader to run, in words that all the tests share."""

import textwrap
from collections import defaultdict
from itertools import chain

from rategate.compare.before import Before
from rategate.gate.outcome import outcome_in
from rategate.gate.terms import Pair, some

MOST_CELLS, MOST_IDS, MOST_KINDS = 20, 30, 3  # in one fix


def command(before: Before, *words: str) -> str:
    return before.today.command(*words, "--base", before.past.ref)


def show(before: Before, pair: Pair) -> str:
    return command(before, "show", pair.cell_id, "--detector", pair.detector, "--axis", pair.axis)


def accept(before: Before, pairs: list[Pair]) -> str:
    return "accept it with " + before.today.waive_command(pairs[:MOST_CELLS], "--regression")


def void(before: Before, pairs: list[Pair]) -> str:
    """Return a sentence for each kind of unusable answer in these pairs, with the command that voids those rolls."""
    rolls = before.rolls_after([pair for pair in pairs if before.after[pair].unusable])
    ids_by_reason: dict[str, list[str]] = defaultdict(list)
    for roll in chain.from_iterable(rolls.values()):
        if (found := outcome_in(roll, before.today)).cause == "answer":
            ids = ids_by_reason[textwrap.shorten(found.why, 100, placeholder="...")]
            if roll.id[:12] not in ids:
                ids.append(roll.id[:12])
    fix = ""
    for why, ids in sorted(ids_by_reason.items(), key=lambda kind: -len(kind[1]))[:MOST_KINDS]:
        overrule = before.today.command("overrule", *ids[:MOST_IDS], "--as", "void", "--reason", "WHY")
        fix += f'. If "{why}" was nobody\'s answer, as after a broken wrapper, run {overrule}'
    return fix


def spent_waivers(before: Before, pairs: list[Pair]) -> str:
    """Return a sentence that says why these pairs' waivers did not lift their failure, if they have any."""
    cells = [pair.cell_id for pair in pairs if before.drop_waivers.get(pair, "") is None]
    if not cells:
        return ""
    return f". The waiver of {some(cells)} repeats the base's reason, so it accepts no new drop: give a new reason"


def spent_waiver(before: Before, detector: str, limit: str) -> str:
    """Return a sentence that says why a detector's waiver of this limit did not lift its failure, if it has one."""
    spent = limit in before.today.detectors[detector].manifest.waivers
    return ". Its waiver repeats the base's reason, so it accepts nothing new" if spent else ""
