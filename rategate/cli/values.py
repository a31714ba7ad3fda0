"""The flags and types of values that the commands which write share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable


def reason(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", metavar="TEXT", type=words, required=True, help="why; reviewers will read it")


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
