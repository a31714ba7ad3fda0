"""The only place that prints."""

import io
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from rategate.render.escape import clip, terminal


def tolerate_any_encoding() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def say(lines: Iterable[str]) -> None:
    write(terminal(lines))


def complain(line: str) -> None:
    _write(sys.stderr, terminal([f"rategate: {clip(line, 4000)}"]))


def write(text: str) -> None:
    """For text that its renderer has already escaped."""
    _write(sys.stdout, text)


def _write(stream: TextIO, text: str) -> None:
    """A reader that left, such as `head`, changes neither the work nor the exit code."""
    try:
        print(text, end="", file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise
