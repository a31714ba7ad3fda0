"""`rategate recheck`: roll again, apart from the records, and compare."""

from argparse import ArgumentParser

from rategate.cli import console, options, values
from rategate.measure.adapters.cost import Budget
from rategate.measure.calls import Effort
from rategate.recheck import RECHECK_ALPHA, foresee_recheck, recheck, recheck_plans
from rategate.render.ci.diff import comment_markdown
from rategate.render.json.diff import recheck_data
from rategate.render.terminal.recheck import rechecked_lines
from rategate.render.terminal.spending import estimate_lines
from rategate.storage.tree import Tree
from rategate.wording import plural


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--detector", metavar="ID", help="recheck this detector alone")
    options.alpha(parser, RECHECK_ALPHA)
    values.effort(parser)
    parser.add_argument("--dry-run", action="store_true", help="only say how many calls it would make")
    options.forms(parser)


def run(
    *,
    root: str | None,
    domain: str | None,
    detector: str | None,
    alpha: float,
    jobs: int,
    budget: float | None,
    dry_run: bool,
    md: bool,
    json: bool,
) -> int:
    tree = Tree.find(root)
    planned = recheck_plans(tree, tree.pick(domain), detector)
    if dry_run:
        for head, chosen in planned:
            calls = f"would make {plural(sum(job.missing for job in chosen), 'call')}"
            console.say([f"== {head.domain.name} ==", calls, *estimate_lines(foresee_recheck(head, chosen))])
        return 0
    effort = Effort(console.complain, jobs, Budget(budget) if budget else None)
    done = {head.domain.name: recheck(head, chosen, effort, alpha) for head, chosen in planned}
    diffs = {name: one.diff for name, one in done.items()}
    if json:
        console.write_json({name: recheck_data(diff) for name, diff in diffs.items()})
    elif md:
        console.write(comment_markdown(diffs, {name: one.account for name, one in done.items()}))
    else:
        for one in done.values():
            console.say(rechecked_lines(one))
    return int(not all(diff.passed for diff in diffs.values()))
