"""`rategate import`: take in rolls made elsewhere, rebuild, and say what was taken in and what was left out."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from pathlib import Path

import msgspec

from rategate.cli import console, options
from rategate.cli.rebuild import error_lines, rebuilt_lines, still_red_lines, tally_lines
from rategate.gate.parsing import HEX_HASH
from rategate.gate.terms import MIN_K, pinned_note, plural
from rategate.gate.tree import Tree
from rategate.measure.importers.batch import Batch, Options
from rategate.measure.importers.importing import Imported, import_files, validate


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", type=Path, help="CSV, JSON Lines, promptfoo or Inspect")
    add("--detector", metavar="ID", help="the detector that made the rolls; rows of other detectors are left out")
    add("--run", metavar="NAME", help="the run's name (default: the log's id, or the file's name)")
    prompt = parser.add_mutually_exclusive_group()
    prompt.add_argument("--prompt-sha256", metavar="HASH", type=_hash, help="the hash of the rolls' prompt")
    prompt.add_argument("--assume-current", action="store_true", help="vouch that the rolls used today's prompt")
    add("--pick", metavar="N", type=options.within(1, 10**6), help="one of a log's prompts, models or scorers")
    add("--rescored", action="store_true", help="the run was scored again: replace its stored verdicts")
    add("--create", action="store_true", help="make the missing domain, cells and detectors")
    add("--one-sided", action="store_true", help="with --create: a new cell has only the sides that have rolls")
    add("--dry-run", action="store_true", help="validate and count, but write nothing")


def run(tree: Tree, args: Namespace) -> int:
    chosen = msgspec.convert(args, Options, from_attributes=True)
    if args.dry_run:
        console.say(batch_lines(validate(tree, args.domain, args.files, chosen), "would import"))
    else:
        console.say(imported_lines(import_files(tree, args.domain, args.files, chosen)))
    return 0


def _hash(text: str) -> str:
    if not re.fullmatch(HEX_HASH, text):
        raise ArgumentTypeError("must be 64 hex digits")
    return text.lower()


def batch_lines(batch: Batch, verb: str) -> Iterator[str]:
    fresh = sum(map(len, batch.fresh.values()))
    yield f"{verb} {plural(fresh, 'new roll')} into {batch.domain.name}"
    if batch.new_cells or batch.new_detectors:
        yield f"new: {plural(len(batch.new_cells), 'cell')}, {plural(len(batch.new_detectors), 'pinned detector')}"
    if replaced := sum(map(len, batch.replaced.values())):
        yield f"{replaced} of them replace a stored verdict"
    for why, count in batch.skipped.items():
        if count:
            yield f"left out, {why}: {count}"
    if batch.not_current:
        yield f"{plural(batch.not_current, 'roll')} of a prompt that is not current: kept, but they make no record"


def imported_lines(imported: Imported) -> Iterator[str]:
    yield from batch_lines(imported.batch, "imported")
    yield from tally_lines(imported.tallies)
    yield from error_lines(imported.batch.errors)
    if short := sum(not tally.is_enough for tally in imported.tallies.values()):
        yield f"{plural(short, 'pair')} with under {MIN_K} usable rolls: evidence kept, no record"
    if waiting := sum(tally.unjudged > 0 for tally in imported.tallies.values()):
        yield f"{plural(waiting, 'pair')} with unjudged rolls: run {imported.batch.domain.command('judge')}"
    if imported.outranked:
        yield f"{plural(imported.outranked, 'pair')} also rolled here: those rolls come first, and are not pooled"
    if imported.pinned:
        yield pinned_note(imported.pinned)
    yield from rebuilt_lines(imported.session)
    yield from still_red_lines(imported.session)
