"""`rategate report`: write the verification record, or check that it is up to date.

Writing fails when the page is red. `--check` asks only whether the page is up to date, so a red page can pass it.
"""

import os
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rategate.cli import console, options
from rategate.compare.check import Check, run_gates
from rategate.compare.rechecks import failed_rechecks
from rategate.gate import limits
from rategate.gate.tree import Tree, read_file
from rategate.gate.verdicts import Policy
from rategate.history.writing import write_file
from rategate.report.record import BUILT_IN, NOTEBOOK, is_current, record_of
from rategate.report.reservations import reservations


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--output", metavar="FILE", type=Path, help="default: docs/validation/<domain>.html")
    options.floor(parser)
    parser.add_argument("--base", metavar="REF", help="also show before and after, against the merge base with REF")
    parser.add_argument("--notebook", metavar="PATH", type=Path, help="run this notebook in place of the built-in one")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if the page is out of date")


def run(tree: Tree, args: Namespace) -> int:
    passed = True
    for one in [tree.pick_one(args.domain)] if args.output else tree.pick(args.domain):
        name = str(args.output or f"docs/validation/{one}.html")
        path = args.output or Path(tree.locate(name))
        check = run_gates(tree, one, Policy(args.floor), args.base)
        if args.check:
            fine, line = _verify(check, args.notebook, path, name)
        else:
            page, fine = record_of(tree, one, args.floor, args.base, args.notebook)
            write_file(path, page, name)
            line = f"wrote {name}: green" if fine else f"wrote {name}: RED; its first lines say why"
        console.say([line, *(_beside_green(check) if fine and check.passed else ())])
        passed &= fine
    own = tree.root / NOTEBOOK
    if own.exists() and not args.check and not own.samefile(args.notebook or BUILT_IN):
        console.say([f"{NOTEBOOK} was not run; to publish its cells, run {_again(own)}"])
    return int(not passed)


def _again(notebook: Path | None) -> str:
    """Return the command that writes the page with this notebook."""
    return f"`rategate report --notebook {shlex.quote(os.path.relpath(notebook))}`" if notebook else "`rategate report`"


def _verify(check: Check, notebook: Path | None, path: Path, name: str) -> tuple[bool, str]:
    if not path.exists():
        return False, f"{name} is missing; run {_again(notebook)}"
    if not is_current(read_file(path, limits.PAGE_BYTES, name), check, notebook):
        return False, f"{name} is out of date; run {_again(notebook)}"
    return True, f"{name} is up to date" if check.passed else f"{name} is up to date, and says RED"


def _beside_green(check: Check) -> list[str]:
    """Return what the page's banner sets beside a green verdict, so that the terminal claims no more than the page."""
    warnings = [f"warning: {failure}" for failure in failed_rechecks(check.snapshot)]
    return [f"  {line}" for line in (*warnings, *reservations(check))]
