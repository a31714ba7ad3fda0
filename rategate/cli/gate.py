"""`rategate gate`: judge the rate files."""

from argparse import ArgumentParser
from fractions import Fraction
from pathlib import Path

from rategate.check import gate_file
from rategate.cli import console, options
from rategate.errors import UsageError
from rategate.gate.snapshot import take
from rategate.gate.verdicts import Policy
from rategate.render import data, text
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
    if not json:
        console.say(text.gates_lines(judged))
    elif records:
        [(holder, result)] = judged
        console.write(data.as_json(data.gate_data(result, holder)))
    else:
        console.write(data.as_json(data.gates_data(judged)))
    return int(not all(result.passed for _, result in judged))
