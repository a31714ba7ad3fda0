"""`rategate report`: write the verification record, or check that it is up to date.

Writing fails when the page is red. `--check` asks only whether the page is up to date, so a red page can pass it.
"""

from argparse import ArgumentParser, Namespace
from fractions import Fraction
from pathlib import Path

from rategate.cli import console, options
from rategate.compare.check import run_gates
from rategate.gate import limits
from rategate.gate.tree import Tree, read_file
from rategate.gate.verdicts import Policy
from rategate.report.record import is_current, write_record


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--output", metavar="FILE", type=Path, help="default: docs/validation/<domain>.html")
    options.floor(parser)
    parser.add_argument("--base", metavar="REF", help="also show before and after, against the merge base with REF")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if the page is out of date")


def run(tree: Tree, args: Namespace) -> int:
    passed = True
    for one in [tree.pick_one(args.domain)] if args.output else tree.pick(args.domain):
        name = str(args.output or f"docs/validation/{one}.html")
        path = args.output or Path(tree.locate(name))
        if args.check:
            fine, line = _verify(tree, one, args.floor, args.base, path, name)
        else:
            fine = write_record(tree, one, args.floor, args.base, path, name)
            line = f"wrote {name}: green" if fine else f"wrote {name}: RED; its first lines say why"
        console.say([line])
        passed &= fine
    return int(not passed)


def _verify(tree: Tree, domain: str, floor: Fraction, base: str | None, path: Path, name: str) -> tuple[bool, str]:
    if not path.exists():
        return False, f"{name} is missing; run `rategate report`"
    page = read_file(path, limits.PAGE_BYTES, name)
    check = run_gates(tree, domain, Policy(floor), base)
    if not is_current(page, check):
        return False, f"{name} is out of date; run `rategate report`"
    return True, f"{name} is up to date" if check.passed else f"{name} is up to date, and says RED"
