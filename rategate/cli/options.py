"""The flags that several commands share, then the types of their values.

A flag is declared once, so that it has one meaning and one help text. A bad value is refused before any work.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from fractions import Fraction

from rategate.gate.records import share
from rategate.gate.terms import DEFAULT_ALPHA, DEFAULT_FLOOR, Axis
from rategate.gate.tree import folder_name


def where(parser: ArgumentParser, default: str | None) -> None:
    text = "the folder that holds domains/ (default: the nearest)"
    parser.add_argument("--root", metavar="DIR", default=default, help=text)
    parser.add_argument("--domain", metavar="NAME", type=name, default=default, help="work on this domain alone")


def floor(parser: ArgumentParser) -> None:
    text = "a lower rate is BELOW_FLOOR; 0.8 or 4/5 (default: 2/3)"
    parser.add_argument("--floor", metavar="RATE", type=_share, default=DEFAULT_FLOOR, help=text)


def policy(parser: ArgumentParser) -> None:
    floor(parser)
    parser.add_argument("--strict-floor", action="store_true", help="fail on BELOW_FLOOR, unless it is waived")
    parser.add_argument("--require-measured", action="store_true", help="fail on a routed pair with no record")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def forms(parser: ArgumentParser) -> None:
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--md", action="store_true", help="print Markdown")
    one.add_argument("--json", action="store_true", help="print JSON alone")


def alpha(parser: ArgumentParser, default: float = DEFAULT_ALPHA) -> None:
    text = "a regression is p at or below this (default: %(default)s)"
    parser.add_argument("--alpha", type=_level, default=default, help=text)


def axis(parser: ArgumentParser, text: str) -> None:
    parser.add_argument("--axis", choices=[axis.value for axis in Axis], help=text)


def reason(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", metavar="TEXT", type=words, required=True, help="why; reviewers will read it")


def effort(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", metavar="N", type=within(1, 1000), default=8, help="calls at a time (default: 8)")
    text = "start no call once this is spent, by the adapter's `price` or the cost that an agent states"
    parser.add_argument("--budget", metavar="AMOUNT", type=amount, help=text)


def name(text: str) -> str:
    try:
        return folder_name(text, "name")
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def words(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("is empty")
    return text


def within(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise ArgumentTypeError(f"must be from {low} to {high}")
        return int(text)

    return number


def _share(text: str) -> Fraction:
    try:
        return share(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _level(text: str) -> float:
    level = _share(text)
    if level in (0, 1):
        raise ArgumentTypeError("must lie between 0 and 1")
    return float(level)


def amount(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+([eE]-?[0-9]{1,2})?", text) or not float(text):
        raise ArgumentTypeError("must be a number above 0, such as 2.50")
    return float(text)
