"""Write to the terminal, and end a command: an error becomes a message and an exit code."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import TextIO

from rategate.gate.errors import RategateError, UsageError
from rategate.report.document import clip, terminal

FULL_INSTALL = "run `pip install SOURCE` without --no-deps, where SOURCE is the path or git URL of rategate"


def exit_code(command: Callable[[], int]) -> int:
    """Run a command, and return 0 for green, 1 for red or bad data, 2 for wrong usage and 130 if interrupted."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return command()
    except (RategateError, OSError, UnicodeError) as error:
        complain(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except ModuleNotFoundError as error:
        complain(f"error: this needs the package {error.name}, which is not installed. Fix: {FULL_INSTALL}")
    except MemoryError:
        complain("error: out of memory; the input is too large for this machine")
    except KeyboardInterrupt as interrupt:
        complain("; ".join(["interrupted", *interrupt.args]))
        return 130
    return 1


def say(lines: Iterable[str]) -> None:
    write(terminal(lines))


def complain(line: str) -> None:
    _write(sys.stderr, terminal([f"rategate: {clip(line, 4000)}"]))


def write_json(data: object) -> None:
    """Print JSON in ASCII, which any console takes. `##[` is escaped, since GitHub would obey it as a command."""
    write(json.dumps(data, indent=2).replace("##[", "##\\u005b") + "\n")


def write(text: str) -> None:
    """Print text that its renderer has already escaped."""
    _write(sys.stdout, text)


def _write(stream: TextIO, text: str) -> None:
    """Print at once. If the reader has gone, as `head` does, the command goes on and keeps its exit code."""
    try:
        print(text, end="", file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise
