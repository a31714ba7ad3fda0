"""`rategate recheck`: roll again, apart from the records, and compare.

Its result is a diff, and is printed as one. Where a pair fell, a recorded answer is shown beside a fresh one.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from msgspec.structs import asdict, replace

from rategate.cli import console, options
from rategate.cli.show import said_lines
from rategate.cli.spending import effort_of, estimate_lines, spent_line
from rategate.gate.terms import plural
from rategate.gate.tree import Tree
from rategate.measure.estimate import estimate
from rategate.measure.plan import Plan, Selection, planned
from rategate.measure.recheck import RECHECK_ALPHA, Rechecked, recheck, to_recheck
from rategate.report.comparison import comment_markdown, diff_lines
from rategate.report.document import clip, pass_or_fail
from rategate.report.explain import EXPLAINED, Account, account, explain_rolls
from rategate.report.json_forms import recheck_data


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--detector", metavar="ID", help="recheck this detector alone")
    options.alpha(parser, RECHECK_ALPHA)
    options.effort(parser)
    parser.add_argument("--dry-run", action="store_true", help="only say how many calls it would make")
    options.forms(parser)


def run(tree: Tree, args: Namespace) -> int:
    selection = Selection(detector=args.detector, as_recorded=True)
    with planned(tree, tree.pick(args.domain), selection, args.dry_run) as plans:
        chosen = to_recheck(plans)
        if args.dry_run:
            _dry_run([due.plan for due in chosen], args.json)
            return 0
        done = recheck(chosen, effort_of(args), args.alpha)
    diffs = {name: one.diff for name, one in done.items()}
    if args.json:
        console.write_json({name: recheck_data(diff) for name, diff in diffs.items()})
    elif args.md:
        console.write(comment_markdown(diffs, {name: _contrasts(one) for name, one in done.items()}))
    else:
        for one in done.values():
            console.say(rechecked_lines(one))
    return int(not all(diff.passed for diff in diffs.values()))


def _dry_run(plans: list[Plan], json: bool) -> None:
    costs = {plan.domain.name: (plan.calls, estimate(plan.domain, plan.jobs)) for plan in plans}
    if json:
        console.write_json({name: {"calls": calls, **asdict(cost)} for name, (calls, cost) in costs.items()})
        return
    for name, (calls, cost) in costs.items():
        console.say([f"== {name} ==", f"would make {plural(calls, 'call')}", *estimate_lines(cost)])


def rechecked_lines(done: Rechecked) -> Iterator[str]:
    yield f"== {done.head.domain.name} =="
    yield spent_line(done.spent)
    yield from diff_lines(done.diff)
    for story in _contrasts(done).stories:
        yield ""
        yield f"{story.pair.cell_id} ({story.pair.detector}, {story.pair.axis})"
        for title, answer in zip(("recorded", "now"), story.contrast(), strict=True):
            if answer:
                yield f"  {title}, {answer.outcome.kind}: {clip(answer.outcome.why, 300)}"
                yield from said_lines(answer, full=False)
    yield pass_or_fail("recheck", done.diff.passed)


def _contrasts(done: Rechecked) -> Account:
    """For the first pairs that fell, set the fresh rolls beside the recorded ones."""
    head, diff, landed = done.head, done.diff, done.landed
    fell = {change.pair: change for change in diff.changes if change.drop > 0}
    stories = []
    for story in account(head, None, list(fell)[:EXPLAINED]).stories:
        fresh = explain_rolls(landed[story.pair], head.domain, story.pair, current=True)
        stories.append(replace(story, rolls=fresh, was=fell[story.pair].before, before=story.rolls))
    return Account(stories)
