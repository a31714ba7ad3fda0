"""`rategate roll`: make the missing rolls, then rebuild."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from rategate import limits
from rategate.check import run_gates
from rategate.cli import console, options, values
from rategate.gate.verdicts import Policy
from rategate.measure.adapters.cost import Budget
from rategate.measure.against import Against
from rategate.measure.calls import Effort
from rategate.measure.dry_run import foresee
from rategate.measure.plan import Plan, Selection
from rategate.measure.roll import plans, roll
from rategate.render.terminal.roll import dry_run_lines, foreseen_lines, plan_lines, rolled_lines
from rategate.storage.tree import Tree
from rategate.terms import MIN_K


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--detector", metavar="ID", help="roll this detector alone")
    add("--cell", dest="cells", metavar="ID", action="append", help="roll this cell or scene alone; may be repeated")
    add("--k", type=values.within(MIN_K, limits.K), help="usable rolls a pair (default: the detector's, or 3)")
    add("--base", metavar="REF", help="then roll the pairs that look worse than at REF, on both prompts, until settled")
    options.alpha(parser)
    values.effort(parser)
    add("--shard", metavar="I/N", type=_shard, help="roll part I (from 1) of N; write evidence only")
    add("--dry-run", action="store_true", help="only say how many calls it would make, and roughly at what cost")


def run(
    *,
    root: str | None,
    domain: str | None,
    base: str | None,
    alpha: float,
    jobs: int,
    budget: float | None,
    dry_run: bool,
    **chosen: Any,
) -> int:
    tree = Tree.find(root)
    names, selection = tree.pick(domain), Selection(**chosen)
    against = None if base is None else Against(base, alpha)
    if dry_run:
        for plan in plans(tree, names, selection, against):
            console.say(dry_run_lines(foresee(plan, against)))
        return 0
    passed = True
    effort = Effort(console.complain, jobs, Budget(budget) if budget else None)
    for step in roll(tree, names, selection, effort, against):
        if isinstance(step, Plan):
            console.say(plan_lines(step))
        else:
            console.say(rolled_lines(step))
            passed &= step.passed
    if base is not None:
        console.say(foreseen_lines([run_gates(tree, name, Policy(), base, alpha) for name in names], base))
    return int(not passed)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ArgumentTypeError("must be I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])
