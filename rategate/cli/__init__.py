"""The `rategate` command. Exit codes: 0 green, 1 red or bad data, 2 wrong usage, 130 interrupted."""

import sys
from collections.abc import Sequence
from importlib import import_module

from rategate.cli import console
from rategate.cli.arguments import parse
from rategate.terms import RategateError, UsageError


def main(argv: Sequence[str] | None = None, *, failed_before: Sequence[str] = ()) -> int:
    """Run one command. `failed_before` names gates that the caller ran itself, for `check`'s verdict."""
    console.tolerate_any_encoding()
    args = parse(sys.argv[1:] if argv is None else argv)
    args.failed_before = failed_before
    try:
        command = import_module(f"rategate.cli.{'import_' if args.command == 'import' else args.command}")
        code: int = command.run(args)
    except (RategateError, OSError, UnicodeError) as error:
        console.complain(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        console.complain("error: out of memory; the input is too large for this machine")
        return 1
    except KeyboardInterrupt:
        kept = "; finished rolls are kept, and the same command makes the rest" if args.command == "roll" else ""
        console.complain(f"interrupted{kept}")
        return 130
    return code
