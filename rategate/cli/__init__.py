"""The `rategate` command. Each file here holds one command: `flags(parser)` declares it, and `run(tree, args)` runs it.

Only the file of the command that was asked for is imported, so `check` never waits for what `roll` needs.
"""

import logging
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from rategate import __version__
from rategate.cli import console, options
from rategate.gate.tree import Tree

COMMANDS = {
    "check": "run all five gates; needs no model, key or network",
    "gate": "give every record its status",
    "ledger": "show by class what is measured and what is pending",
    "diff": "test whether a change made either axis worse",
    "show": "show a cell's rolls, why each counted, and what changed",
    "report": "write the HTML verification record",
    "init": "make a working domain; overwrites nothing",
    "add": "make a cell or a scene from a commit that fixed a flaw",
    "roll": "call the detectors for the missing rolls, then rebuild",
    "judge": "have the judge read the stored answers that it has not read, then rebuild",
    "recheck": "roll again, apart from the records, to see whether the model has changed",
    "import": "take in rolls made elsewhere, then rebuild",
    "rebuild": "write the rate files from the evidence; calls nothing",
    "overrule": "correct how one roll was counted, then rebuild",
    "waive": "accept a drop, a low rate, more noise or a missed margin, and say why",
    "skip": "take a detector off cells that it cannot be measured on",
    "prune": "delete the stored rolls that no record needs, if git can restore them",
}


class _Progress(logging.Handler):
    """Prints the library's progress messages, such as that it is waiting for a lock or a server."""

    def emit(self, record: logging.LogRecord) -> None:
        console.complain(record.getMessage())


PROGRESS = _Progress()


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    log = logging.getLogger("rategate")
    log.setLevel(logging.INFO)
    log.addHandler(PROGRESS)
    words = list(sys.argv[1:] if argv is None else argv)
    return console.exit_code(lambda: _run(words))


def _run(words: list[str]) -> int:
    args = _parser(words).parse_args(words)
    return int(_command(args.command).run(Tree.find(args.root), args))


def _command(name: str) -> ModuleType:
    return import_module("rategate.cli.import_" if name == "import" else f"rategate.cli.{name}")


def _parser(words: list[str]) -> ArgumentParser:
    top = ArgumentParser(
        prog="rategate",
        description="Keep an LLM detector's rates, on the flaw and on its safe twin, bound to its prompt.",
        epilog="exit codes: 0 green, 1 red or bad data, 2 wrong usage, 130 interrupted",
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"rategate {__version__}")
    options.where(top, None)
    parsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, text in COMMANDS.items():
        parser = parsers.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False)
        if name in words:
            _command(name).flags(parser)
        options.where(parser, SUPPRESS)
    return top
