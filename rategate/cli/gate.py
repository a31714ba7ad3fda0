"""`rategate gate`: judge the rate files."""

from argparse import ArgumentParser
from fractions import Fraction
from pathlib import Path

from rategate.cli import console, options
from rategate.domain.loading import load_domain
from rategate.domain.model import Domain
from rategate.errors import UsageError
from rategate.gate.snapshot import judge_file, take
from rategate.gate.verdicts import GateResult, Policy
from rategate.storage.tree import Tree
from rategate.terms import Axis


def flags(parser: ArgumentParser) -> None:
    options.axis(parser, "judge this axis alone (default: both)")
    parser.add_argument("--records", metavar="FILE", type=Path, help="judge this rate file instead")
    options.policy(parser)


def run(
    *,
    root: str | Path | None,
    domain: str | None,
    axis: str | None,
    records: Path | None,
    floor: Fraction,
    strict_floor: bool,
    json: bool,
    require_measured: bool = False,
) -> int:
    tree = Tree.find(root)
    policy = Policy(floor, strict_floor, require_measured)
    if records:
        for other in Axis:
            if records.name == other.filename and axis not in (None, other):
                raise UsageError(f"{records} is not a {axis} file")
        judged = [gate_file(tree, records, domain, policy)]
    else:
        heads = [take(tree, name, policy) for name in tree.pick(domain)]
        judged = [(head.domain, result) for head in heads for result in head.results if axis in (None, result.axis)]
    if json:
        from rategate.render.json.gate import gate_data, gates_data

        console.write_json(gate_data(judged[0][1], judged[0][0]) if records else gates_data(judged))
    else:
        from rategate.render.terminal.gate import gates_lines

        console.say(gates_lines(judged))
    return int(not all(result.passed for _, result in judged))


def gate_file(tree: Tree, path: Path, name: str | None, policy: Policy) -> tuple[Domain, GateResult]:
    """Judge a rate file against the domain that holds it, or else against the only one."""
    for known in tree.pick(name):
        if path.resolve().is_relative_to(tree.root / "domains" / known):
            name = known
    domain = load_domain(tree, tree.pick_one(name))
    return domain, judge_file(path, domain, policy)
