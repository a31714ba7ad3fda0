"""`rategate roll`: make the missing rolls, then rebuild."""

from argparse import Namespace
from contextlib import ExitStack

from rategate.cli import console
from rategate.domain.evidence import load_evidence
from rategate.domain.model import Domain
from rategate.gate import tally
from rategate.measure.plan import Plan, Selection, plan
from rategate.measure.roll import doubts, execute
from rategate.rebuild import open_for_writing, rebuild
from rategate.render.summary import rebuilt_lines, tally_lines
from rategate.storage import files
from rategate.storage.tree import Tree
from rategate.terms import MIN_K, RategateError, UsageError, plural, some


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    selection = Selection(args.k, args.detector, args.cell, args.shard)
    with ExitStack() as locks:
        work = []
        for name in tree.pick(args.domain):
            if not args.dry_run:  # shards write no shared file, so each locks only its own part
                locks.enter_context(files.lock(tree.domain(name), "-of-".join(map(str, args.shard or ()))))
            domain, evidence = open_for_writing(tree, name)
            work.append((domain, plan(domain, evidence, selection)))
        _refuse_empty(work, selection)
        return max(_roll_domain(domain, todo, args) for domain, todo in work)


def _refuse_empty(work: list[tuple[Domain, Plan]], selection: Selection) -> None:
    if selection.detector and not any(selection.detector in domain.detectors for domain, _ in work):
        raise UsageError(f"no detector is named {selection.detector}")
    if unknown := [cell for cell in selection.cells or () if not any(cell in domain.cells for domain, _ in work)]:
        raise UsageError(f"no cell is named {some(unknown)}")
    if not any(todo.rollable for _, todo in work):
        why = [warning for _, todo in work for warning in todo.warnings]
        raise RategateError(f"nothing can be rolled: {'; '.join(why) or 'no detector with a prompt is routed there'}")


def _roll_domain(domain: Domain, todo: Plan, args: Namespace) -> int:
    console.say([f"== {domain.name} ==", *(f"warning: {warning}" for warning in todo.warnings)])
    size = f"{plural(todo.calls, 'call')} for {plural(len(todo.jobs), 'pair')} at k={args.k}"
    if args.dry_run:
        console.say([f"would make {size} (at most {todo.most_calls}, if some fail)"])
        return 0
    console.say([f"making {size}"])
    if not todo.jobs:
        return 0
    spent = execute(domain, todo, args.jobs)
    evidence = load_evidence(domain)
    if evidence.problems:
        raise evidence.problems[0]
    tallies, pairs = tally.count(domain, evidence, "rolled"), [job.pair for job in todo.jobs]
    console.say(tally_lines(pairs, tallies))
    tokens = f"{spent.tokens_in} tokens in, {spent.tokens_out} out"
    console.say([f"{plural(spent.calls, 'call')}, {plural(spent.errors, 'error')}, {tokens}"])
    console.say(f"warning: {doubt}" for doubt in doubts(spent))
    if args.shard:
        console.say(["wrote evidence only; once every shard's is here, run `rategate rebuild`"])
    else:
        console.say(rebuilt_lines(rebuild(domain, evidence)))
    usable = [tallies[pair].k if pair in tallies else 0 for pair in pairs]
    if short := sum(MIN_K <= k < args.k for k in usable):
        console.say([f"warning: {plural(short, 'pair')} ended below k={args.k}; roll again to top up"])
    if failed := sum(k < MIN_K for k in usable):
        console.say(
            [f"FAIL: {plural(failed, 'pair')} ended below {MIN_K} usable rolls; mend the errors and roll again"]
        )
    return int(bool(failed))
