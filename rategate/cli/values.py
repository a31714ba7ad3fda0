"""The flags and types of values that the commands which write share."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable


def reason(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", metavar="TEXT", type=words, required=True, help="why; reviewers will read it")


def effort(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", metavar="N", type=within(1, 1000), default=8, help="calls at a time (default: 8)")
    text = "start no call once this is spent, by the adapter's `price` or the cost that an agent states"
    parser.add_argument("--budget", metavar="AMOUNT", type=_amount, help=text)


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


def _amount(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+([eE]-?[0-9]{1,2})?", text) or not float(text):
        raise ArgumentTypeError("must be a number above 0, such as 2.50")
    return float(text)
