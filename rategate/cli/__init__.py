"""The `rategate` command. Each file here holds one command: its flags, its call and its words.

Only the file of the command that was asked for is imported, so `check` never waits for what `roll` needs.
"""

import logging
import sys
from argparse import SUPPRESS, ArgumentParser, HelpFormatter
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from rategate import __version__
from rategate.cli import console, options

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
    "judge": "have the judge read what is stored and unjudged, then rebuild",
    "recheck": "roll again, apart from the records, to see whether the model has changed",
    "import": "take in rolls made elsewhere, then rebuild",
    "rebuild": "write the rate files from the evidence; calls nothing",
    "overrule": "correct how one roll was counted, then rebuild",
    "waive": "accept a drop, a low rate, more noise or a missed margin, for a reason",
    "skip": "take a detector off cells that it cannot be measured on",
    "prune": "delete the evidence that backs nothing, and that git holds",
}
# A fixed width spares every start the import of what measures the terminal.
STYLE: dict[str, Any] = {"allow_abbrev": False, "formatter_class": partial(HelpFormatter, width=100)}


class _Progress(logging.Handler):
    """Shows what the library says on its way, such as that it waits for a lock or a server."""

    def emit(self, record: logging.LogRecord) -> None:
        console.complain(record.getMessage())


PROGRESS = _Progress()


def main(argv: Sequence[str] | None = None, *, failed_before: Sequence[str] = ()) -> int:
    """Run one command. `failed_before` is kept for users' copies of the first tasks.py."""
    log = logging.getLogger("rategate")
    log.setLevel(logging.INFO)
    log.addHandler(PROGRESS)
    words = list(sys.argv[1:] if argv is None else argv)
    return console.exit_code(lambda: _run(words, failed_before))


def _run(words: list[str], failed_before: Sequence[str]) -> int:
    values = vars(_parser(words).parse_args(words))
    if failed_before:
        values["outside"] = dict.fromkeys(failed_before, False)
    return int(_command(values.pop("command")).run(**values))


def _command(name: str) -> ModuleType:
    return import_module("rategate.cli.import_" if name == "import" else f"rategate.cli.{name}")


def _parser(words: list[str]) -> ArgumentParser:
    top = ArgumentParser(
        prog="rategate",
        description="Keep an LLM detector's rates, on the flaw and on its safe twin, bound to its prompt.",
        epilog="exit codes: 0 green, 1 red or bad data, 2 wrong usage, 130 interrupted",
        **STYLE,
    )
    top.add_argument("--version", action="version", version=f"rategate {__version__}")
    options.where(top, None)
    parsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    names = words[:1] if words and words[0] in COMMANDS else COMMANDS  # the others would only slow the start
    for name in names:
        text = COMMANDS[name]
        parser = parsers.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", **STYLE)
        if name in words:
            _command(name).flags(parser)
        options.where(parser, SUPPRESS)
    return top
