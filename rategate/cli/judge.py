"""`rategate judge`: judge what is stored and unjudged; or measure the judge."""

from argparse import ArgumentParser
from pathlib import Path

from rategate.cli import console, values
from rategate.domain.model import Domain
from rategate.errors import UsageError
from rategate.importers.labels import read_labels
from rategate.measure.adapters.cost import Budget
from rategate.measure.calls import Effort
from rategate.measure.judge import foresee_judging, judge
from rategate.measure.judging.audit import audit_judge, draw_sample
from rategate.rebuild.records import sound_domain
from rategate.render.json.audit import audit_data
from rategate.render.terminal.judge import audit_lines, judged_lines, sample_csv
from rategate.render.terminal.spending import estimate_lines
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--base", metavar="REF", help="also judge the rolls at the merge base with REF")
    values.effort(parser)
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--dry-run", action="store_true", help="only say how many calls it would make")
    one.add_argument("--sample", metavar="N", type=values.within(1, 10**6), help="print a CSV of N findings to label")
    one.add_argument("--audit", metavar="FILE", type=Path, help="hold the judge against the labels in such a CSV")
    add("--json", action="store_true", help="with --audit: print JSON alone")


def run(
    *,
    root: str | None,
    domain: str | None,
    base: str | None,
    jobs: int,
    budget: float | None,
    dry_run: bool,
    sample: int | None,
    audit: Path | None,
    json: bool,
) -> int:
    if (json and not audit) or (base is not None and (sample or audit)):
        raise UsageError("--json goes only with --audit, and --base with neither --audit nor --sample")
    tree, effort = Tree.find(root), Effort(console.complain, jobs, Budget(budget) if budget else None)
    if sample:
        console.write(sample_csv(draw_sample(sound_domain(tree, tree.pick_one(domain)), sample)))
        return 0
    if audit:
        return _audit(sound_domain(tree, tree.pick_one(domain), may_be_empty=True), audit, effort, json)
    passed = True
    for name in tree.pick(domain):
        if dry_run:
            found = foresee_judging(tree, name, base)
            console.say([f"== {name} ==", *(estimate_lines(found) if found.judge_calls else ["would make 0 calls"])])
            continue
        done = judge(tree, name, effort, base)
        console.say(judged_lines(done))
        if done.spent.halt:
            raise done.spent.halt
        passed &= not done.left
    return int(not passed)


def _audit(domain: Domain, path: Path, effort: Effort, json: bool) -> int:
    rows, unlabelled = read_labels(path)
    found = audit_judge(domain, rows, effort)
    if json:
        console.write_json(audit_data(found))
    else:
        console.say(audit_lines(found, unlabelled))
    if stop := found.spent.halt or found.spent.judge_failure:
        raise stop
    return int(found.unanswered > 0)
