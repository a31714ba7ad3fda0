"""`rategate diff`: compare with a base, or two detectors."""

from argparse import Namespace

from rategate.cli import console
from rategate.diff.compare import between_detectors
from rategate.diff.history import compare
from rategate.gate import snapshot
from rategate.gate.verdicts import Policy
from rategate.render import data
from rategate.render.columns import diff_lines
from rategate.render.lines import outcome
from rategate.render.markdown import diff_markdown
from rategate.storage.tree import Tree
from rategate.terms import UsageError, some


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    heads = {name: snapshot.take(tree, name, Policy()) for name in tree.pick(args.domain)}
    if args.detectors:
        first, second = args.detectors
        if first == second:
            raise UsageError("--detectors needs two different detectors")
        both = {name: head for name, head in heads.items() if {first, second} <= head.domain.detectors.keys()}
        if not both:
            for head in heads.values():
                if head.problems:
                    raise head.problems[0]
            known = sorted({name for head in heads.values() for name in head.domain.detectors})
            raise UsageError(f"no domain has both {first} and {second}; the detectors are {some(known, 20)}")
        diffs = {name: between_detectors(head, first, second, args.alpha) for name, head in both.items()}
    else:
        diffs = {name: compare(head, args.base, args.alpha) for name, head in heads.items()}
    if args.json:
        console.write(data.as_json({name: data.diff_data(one) for name, one in diffs.items()}))
    elif args.md:
        worst_first = sorted(diffs.items(), key=lambda item: item[1].passed)
        console.write("\n".join(diff_markdown(name, one) for name, one in worst_first))
    else:
        for name, one in diffs.items():
            console.say([f"== {name} ==", *diff_lines(one), outcome("diff", one.passed)])
    return int(not all(one.passed for one in diffs.values()))
