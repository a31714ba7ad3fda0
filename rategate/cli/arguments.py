"""Every command's arguments and help."""

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path

from rategate import __version__, limits
from rategate.gate.verdicts import DEFAULT_FLOOR, Policy
from rategate.stats.rates import share
from rategate.storage.parsing import HEX_HASH
from rategate.storage.tree import folder_name
from rategate.terms import DEFAULT_ALPHA, MIN_K


def parse(argv: Sequence[str]) -> Namespace:
    commands = {
        "check": (_check, "run all five gates; needs no model, key or network"),
        "gate": (_gate, "give every record its status"),
        "ledger": (_ledger, "show by class what is measured and what is pending"),
        "diff": (_diff, "test whether a change made either axis worse"),
        "report": (_report, "write the HTML verification record"),
        "init": (_init, "make a working domain; overwrites nothing"),
        "add": (_add, "make a cell from a commit that fixed a flaw"),
        "roll": (_roll, "call the detectors for the missing rolls, then rebuild"),
        "import": (_import, "take in rolls made elsewhere, then rebuild"),
        "rebuild": (None, "write the rate files from the evidence; calls nothing"),
    }
    if argv and argv[0] in commands:  # the other parsers would only slow the start
        commands = {argv[0]: commands[argv[0]]}
    top = ArgumentParser(
        prog="rategate",
        description="Keep an LLM detector's rates, on the flaw and on its safe twin, bound to its prompt.",
        epilog="exit codes: 0 green, 1 red or bad data, 2 wrong usage, 130 interrupted",
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"rategate {__version__}")
    _where(top, None)
    parsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_arguments, text) in commands.items():
        sub = parsers.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False)
        if add_arguments:
            add_arguments(sub)
        _where(sub, SUPPRESS)
    return top.parse_args(argv)


def policy(args: Namespace) -> Policy:
    return Policy(args.floor, args.strict_floor, args.require_measured)


def _where(sub: ArgumentParser, default: str | None) -> None:
    sub.add_argument(
        "--root", metavar="DIR", default=default, help="the folder that holds domains/ (default: the nearest)"
    )
    sub.add_argument("--domain", metavar="NAME", type=_name, default=default, help="work on this domain alone")


def _floor(sub: ArgumentParser) -> None:
    text = "a lower rate is BELOW_FLOOR; 0.8 or 4/5 (default: 2/3)"
    sub.add_argument("--floor", metavar="RATE", type=_share, default=DEFAULT_FLOOR, help=text)


def _policy(sub: ArgumentParser) -> None:
    _floor(sub)
    sub.add_argument("--strict-floor", action="store_true", help="fail on BELOW_FLOOR, unless it is waived")
    sub.add_argument("--require-measured", action="store_true", help="fail on a routed pair with no record")
    sub.add_argument("--json", action="store_true", help="print JSON alone")


def _forms(sub: ArgumentParser) -> None:
    forms = sub.add_mutually_exclusive_group()
    forms.add_argument("--md", action="store_true", help="print Markdown")
    forms.add_argument("--json", action="store_true", help="print JSON alone")


def _alpha(sub: ArgumentParser) -> None:
    text = "a regression is p at or below this (default: %(default)s)"
    sub.add_argument("--alpha", type=_level, default=DEFAULT_ALPHA, help=text)


def _check(sub: ArgumentParser) -> None:
    sub.add_argument("--base", metavar="REF", help="also run diff against the merge base with REF")
    _alpha(sub)
    _policy(sub)
    sub.add_argument("--junit", metavar="FILE", type=Path, help="also write JUnit XML")


def _gate(sub: ArgumentParser) -> None:
    sub.add_argument("--axis", choices=["recall", "precision"], help="judge this axis alone (default: both)")
    sub.add_argument("--records", metavar="FILE", type=Path, help="judge this rate file instead")
    _policy(sub)


def _ledger(sub: ArgumentParser) -> None:
    _forms(sub)
    sub.add_argument("--check", action="store_true", help="fail on a structural gap; a grade is never one")


def _diff(sub: ArgumentParser) -> None:
    sides = sub.add_mutually_exclusive_group(required=True)
    sides.add_argument("--base", metavar="REF", help="compare the working tree with its merge base with REF")
    sides.add_argument("--detectors", nargs=2, metavar=("A", "B"), help="compare B with A on the cells of both")
    _alpha(sub)
    _forms(sub)


def _report(sub: ArgumentParser) -> None:
    sub.add_argument("--output", metavar="FILE", type=Path, help="default: docs/validation/<domain>.html")
    _floor(sub)
    sub.add_argument("--base", metavar="REF", help="also show before and after, against the merge base with REF")
    sub.add_argument("--check", action="store_true", help="write nothing; fail if the record is out of date")


def _init(sub: ArgumentParser) -> None:
    sub.add_argument("name", nargs="?", metavar="NAME", type=_name, help="the domain (default: security)")
    sub.add_argument("--github", action="store_true", help="also write a GitHub Actions workflow")


def _add(sub: ArgumentParser) -> None:
    sub.add_argument("id", metavar="ID", type=_name, help="the new cell's id")
    sub.add_argument("--class", dest="class_id", metavar="CLASS", type=_word, required=True, help="its kind of flaw")
    sub.add_argument("--from-fix", metavar="SHA", required=True, help="the commit that fixed it")
    sub.add_argument("--repo", metavar="DIR", type=Path, help="the commit's repository (default: this one)")
    sub.add_argument("--path", action="append", default=[], help="take only this file or folder; may be repeated")
    sub.add_argument("--symbol", help="a finding that holds this text raises the flaw")


def _roll(sub: ArgumentParser) -> None:
    sub.add_argument("--detector", metavar="ID", help="roll this detector alone")
    sub.add_argument("--cell", metavar="ID", action="append", help="roll this cell alone; may be repeated")
    sub.add_argument("--k", type=_within(MIN_K, limits.K // 2), default=MIN_K, help="usable rolls a pair (default: 3)")
    sub.add_argument("--jobs", metavar="N", type=_within(1, 1000), default=8, help="calls at a time (default: 8)")
    sub.add_argument("--shard", metavar="I/N", type=_shard, help="roll part I (from 1) of N; write evidence only")
    sub.add_argument("--dry-run", action="store_true", help="only say how many calls it would make")


def _import(sub: ArgumentParser) -> None:
    sub.add_argument("files", nargs="+", metavar="FILE", type=Path, help="CSV, JSON Lines, promptfoo or Inspect")
    sub.add_argument("--detector", metavar="ID", help="whose rolls these are; rows of others are left out")
    sub.add_argument("--run", metavar="NAME", help="the run's name (default: the log's id, or the file's name)")
    prompt = sub.add_mutually_exclusive_group()
    prompt.add_argument("--prompt-sha256", metavar="HASH", type=_hash, help="the prompt that they were made with")
    prompt.add_argument("--assume-current", action="store_true", help="vouch that it was the current prompt")
    sub.add_argument("--pick", metavar="N", type=_within(1, 10**6), help="one of a log's prompts, models or scorers")
    sub.add_argument("--create", action="store_true", help="make the missing domain, cells and detectors")
    sub.add_argument("--dry-run", action="store_true", help="validate and count, but write nothing")


def _share(text: str) -> Fraction:
    try:
        return share(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _level(text: str) -> float:
    if not 0 < (level := _share(text)) < 1:
        raise ArgumentTypeError("must lie between 0 and 1")
    return float(level)


def _name(text: str) -> str:
    try:
        return folder_name(text, "name")
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _word(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("is empty")
    return text


def _within(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise ArgumentTypeError(f"must be from {low} to {high}")
        return int(text)

    return number


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ArgumentTypeError("must be I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def _hash(text: str) -> str:
    if not re.fullmatch(HEX_HASH, text):
        raise ArgumentTypeError("must be 64 hex digits")
    return text.lower()
