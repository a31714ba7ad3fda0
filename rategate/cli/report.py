"""`rategate report`: write the verification record, or see that it is current."""

from argparse import ArgumentParser
from fractions import Fraction
from pathlib import Path

from rategate.cli import console, options
from rategate.gate.tree import Tree
from rategate.report.record import verify_record, write_record

SAYINGS = {  # by state, and whether the page is green
    ("written", True): "wrote {}: green",
    ("written", False): "wrote {}: RED; its first lines say why",
    ("up to date", True): "{} is up to date",
    ("up to date", False): "{} is up to date, and says RED",
    ("out of date", False): "{} is out of date; run `rategate report`",
    ("missing", False): "{} is missing; run `rategate report`",
}


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--output", metavar="FILE", type=Path, help="default: docs/validation/<domain>.html")
    options.floor(parser)
    parser.add_argument("--base", metavar="REF", help="also show before and after, against the merge base with REF")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if the record is out of date")


def run(
    *, root: str | Path | None, domain: str | None, output: Path | None, floor: Fraction, base: str | None, check: bool
) -> int:
    tree = Tree.find(root)
    names = [tree.pick_one(domain)] if output else tree.pick(domain)
    step = verify_record if check else write_record
    passed = []
    for name in names:
        page = step(tree, name, floor, base, output)
        console.say([SAYINGS[page.state, page.green].format(page.name)])
        passed.append(page.green or page.state == "up to date")
    return int(not all(passed))
