"""`rategate diff`: compare with a base, or two detectors.

Only `--md` reads the answers of the cells that fell, since a pull request's reader cannot run `show`.
"""

from argparse import ArgumentParser, Namespace

from rategate.cli import console, options
from rategate.compare.diff import in_each_domain, take_and_compare
from rategate.gate.snapshot import take
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy
from rategate.report.comparison import comment_markdown, diff_lines, net_line
from rategate.report.document import pass_or_fail
from rategate.report.explain import of_drops
from rategate.report.json_forms import diff_data


def flags(parser: ArgumentParser) -> None:
    sides = parser.add_mutually_exclusive_group(required=True)
    sides.add_argument("--base", metavar="REF", help="compare the working tree with its merge base with REF")
    sides.add_argument("--detectors", nargs=2, metavar=("A", "B"), help="compare B with A on the cells of both")
    options.alpha(parser)
    options.forms(parser)


def run(tree: Tree, args: Namespace) -> int:
    if args.detectors:
        heads = [take(tree, name, Policy()) for name in tree.pick(args.domain)]
        first, second = args.detectors
        diffs = in_each_domain(heads, first, second, args.alpha)
    else:
        diffs = {one: take_and_compare(tree, one, Policy(), args.base, args.alpha)[1] for one in tree.pick(args.domain)}
    if args.json:
        console.write_json({name: diff_data(diff) for name, diff in diffs.items()})
    elif args.md:
        console.write(comment_markdown(diffs, {name: of_drops(diff) for name, diff in diffs.items()}))
    else:
        for name, diff in diffs.items():
            if net := net_line(diff):
                console.say([net])
            console.say([f"== {name} ==", *diff_lines(diff), pass_or_fail("diff", diff.passed)])
    return int(not all(diff.passed for diff in diffs.values()))
