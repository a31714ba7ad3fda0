"""`rategate import`: take in rolls made elsewhere, then rebuild."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from rategate.cli import console, values
from rategate.importers.batch import Options
from rategate.importers.importing import import_files, validate
from rategate.render.terminal.imports import batch_lines, imported_lines
from rategate.storage.parsing import HEX_HASH
from rategate.storage.tree import Tree


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", type=Path, help="CSV, JSON Lines, promptfoo or Inspect")
    add("--detector", metavar="ID", help="whose rolls these are; rows of others are left out")
    add("--run", metavar="NAME", help="the run's name (default: the log's id, or the file's name)")
    prompt = parser.add_mutually_exclusive_group()
    prompt.add_argument("--prompt-sha256", metavar="HASH", type=_hash, help="the prompt that they were made with")
    prompt.add_argument("--assume-current", action="store_true", help="vouch that it was the current prompt")
    add("--pick", metavar="N", type=values.within(1, 10**6), help="one of a log's prompts, models or scorers")
    add("--rescored", action="store_true", help="the run was scored again: replace its stored verdicts")
    add("--create", action="store_true", help="make the missing domain, cells and detectors")
    add("--one-sided", action="store_true", help="with --create: a new cell has only the sides that have rolls")
    add("--dry-run", action="store_true", help="validate and count, but write nothing")


def run(*, root: str | None, domain: str | None, files: list[Path], dry_run: bool, **chosen: Any) -> int:
    tree = Tree.find(root)
    if dry_run:
        console.say(batch_lines(validate(tree, domain, files, Options(**chosen)), "would import"))
    else:
        console.say(imported_lines(import_files(tree, domain, files, Options(**chosen), console.complain)))
    return 0


def _hash(text: str) -> str:
    if not re.fullmatch(HEX_HASH, text):
        raise ArgumentTypeError("must be 64 hex digits")
    return text.lower()
