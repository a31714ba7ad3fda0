"""`rategate gate`: judge the rate files."""

from argparse import Namespace

from rategate.cli import console
from rategate.cli.arguments import policy
from rategate.domain.loading import load_domain
from rategate.gate import snapshot
from rategate.render import data, text
from rategate.storage.tree import Tree
from rategate.terms import Axis, UsageError


def run(args: Namespace) -> int:
    if args.records:
        return _gate_of_file(args)
    tree = Tree.find(args.root)
    heads = [snapshot.take(tree, name, policy(args)) for name in tree.pick(args.domain)]
    chosen = [(head.domain, result) for head in heads for result in head.results if args.axis in (None, result.axis)]
    if args.json:
        found: data.Data = {}
        for domain, result in chosen:
            found.setdefault(domain.name, {})[result.axis.value] = data.gate_data(result, domain)
        console.write(data.as_json(found))
    else:
        console.say([line for domain, result in chosen for line in ("", *text.gate_lines(result, domain))][1:])
    return int(not all(result.passed for _, result in chosen))


def _gate_of_file(args: Namespace) -> int:
    if any(args.records.name == axis.filename for axis in Axis if args.axis not in (None, axis)):
        raise UsageError(f"{args.records} is not a {args.axis} file")
    tree = Tree.find(args.root)
    holders = [name for name in tree.pick(args.domain) if args.records.resolve().is_relative_to(tree.domain(name))]
    domain = load_domain(tree, tree.domain(holders[0] if holders else tree.pick_one(args.domain)))
    result = snapshot.judge_file(args.records, domain, policy(args))
    if args.json:
        console.write(data.as_json(data.gate_data(result, domain)))
    else:
        console.say(text.gate_lines(result, domain))
    return int(not result.passed)
