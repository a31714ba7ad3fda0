"""The `rategate` command. Exit codes: 0 green, 1 red or bad data, 2 wrong usage, 130 interrupted."""

import gc
from collections.abc import Sequence
from importlib import import_module

from rategate.cli import console
from rategate.cli.arguments import parser
from rategate.model import RategateError, UsageError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None, *, failed_before: Sequence[str] = ()) -> int:
    """Run one command. `failed_before` names gates that the caller ran itself, for `check`'s verdict."""
    console.tolerate_any_encoding()
    gc.set_threshold(100_000)  # a large domain is millions of objects, and none of them is in a cycle
    args = parser().parse_args(argv)
    args.failed_before = failed_before
    file, function = args.handler.split(".")
    try:
        code: int = getattr(import_module(f"rategate.cli.{file}"), function)(args)
    except (RategateError, OSError) as error:
        console.complain(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        console.complain("error: out of memory; the input is too large for this machine")
        return 1
    except KeyboardInterrupt:
        kept = "; finished rolls are kept, and the same command makes the rest" if function == "roll" else ""
        console.complain(f"interrupted{kept}")
        return 130
    return code
