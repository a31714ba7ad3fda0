"""What every adapter does, and the way from an adapter's `type` to its file."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from rategate.domain.adapters import Known
from rategate.measure.adapters.pace import Pace
from rategate.measure.adapters.reply import Reply
from rategate.measure.adapters.request import Request


class Setup(Struct, frozen=True):
    """Whom to call."""

    name: str
    adapter: Known
    home: Path  # its `{detector_dir}`
    prompt_name: str = "prompt.txt"
    beside: Sequence[tuple[str, bytes]] = ()  # its bound files, under the names that they have beside the artifact
    at_base: bool = False


class AnyCaller(Protocol):
    """A failed call is a Reply with an error. A fault that every call would share raises RategateError."""

    secrets: list[str]

    async def call(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


def caller_for(setup: Setup, pace: Pace) -> AnyCaller:
    """The makers' libraries are slow to import, so only the adapter in use is."""
    caller: AnyCaller = import_module(f"{__package__}.{setup.adapter.__struct_config__.tag}").Caller(setup, pace)
    return caller
