"""One call to a detector or a judge: what goes in, what comes back, and whom to call.

Every adapter takes a `Request` and gives a `Reply`, so the rest of rategate does not know a server from a command. A
request never holds the cell's id or its side, which would give the answer away.

A manifest is committed, so it names a secret as `${NAME}`. The value is read from the environment here, and is
redacted from whatever is stored.
"""

import io
import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from rategate.gate.errors import RategateError
from rategate.gate.evidence import storable
from rategate.gate.manifests import Known, KnownAgent, Server
from rategate.gate.model import Artifact
from rategate.gate.terms import Cause
from rategate.history.checkouts import Stage
from rategate.measure.adapters.pace import Pace

VARIABLE = re.compile(r"\$\{(\w+)\}")


class Request(Struct, frozen=True):
    """A prompt and the artifact to review."""

    prompt: bytes
    file: str
    artifact: Artifact
    line_numbers: bool = False
    stage: Stage | None = None  # of a scene
    has_checkout: bool = False  # so the diff is sent only where the prompt asks for it

    def messages(self) -> tuple[bytes | None, bytes]:
        """The system and the user message. With no `{{artifact}}` in the prompt, the artifact follows it."""
        values = {b"artifact": self._body(), b"file": self.file.encode()}
        if self.stage:
            values[b"title"] = storable(self.stage.title).encode()
            values[b"description"] = storable(self.stage.description).encode()
        prompt = re.sub(rb"\{\{(\w+)\}\}", lambda mark: values.get(mark[1], mark[0]), self.prompt)
        if b"{{artifact}}" in self.prompt or self.has_checkout:
            return None, prompt
        return prompt, values[b"artifact"]

    def text(self) -> bytes:
        """Both messages as one."""
        system, user = self.messages()
        return user if system is None else system + b"\n\n" + user

    def names(self) -> Collection[str]:
        """Of the artifact's files, as a rule knows them."""
        if self.stage:
            return self.stage.names
        return [name.removeprefix(f"{self.file}/") for name in self.artifact.files]

    def _body(self) -> bytes:
        if self.stage:
            diff = self.stage.diff.decode(errors="replace").encode()
            return b"".join(_numbered_diff(diff)) if self.line_numbers else diff
        files = self.artifact.files
        if self.line_numbers:
            files = {name: _numbered(data) for name, data in files.items()}
        if not self.artifact.is_folder:
            return files[self.file]
        return b"\n".join(b"--- %s ---\n%s" % (name.encode(errors="replace"), data) for name, data in files.items())


class Reply(Struct, frozen=True):
    """What came back. A call that failed is a reply too, with an `error`."""

    text: str = ""
    error: str | None = None
    model: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    answered: bool = True  # false if the server refused, or never replied
    lost: bool = False  # the call was made, and its reply never came: it may be billed all the same
    inner: str | None = None  # the text at `output_path`
    cost: float | None = None  # as an envelope states it
    cause: Cause = "answer"  # of the error
    tokens_cached: int | None = None  # of those in
    version: str | None = None  # of an agent's program
    busy: bool = False  # an agent's server said "slow down"
    denied: int = 0  # its tool calls that were refused


class Setup(Struct, frozen=True):
    """Whom to call."""

    name: str
    adapter: Known
    home: Path  # its `{detector_dir}`
    prompt_name: str = "prompt.txt"
    beside: Sequence[tuple[str, bytes]] = ()  # its bound files, under the names that they have beside the artifact
    at_base: bool = False
    is_judge: bool = False  # an agent then gets no tools and no instructions


class AnyCaller(Protocol):
    """A failed call is a Reply with an error. A fault that every call would share raises RategateError."""

    secrets: list[str]

    async def call(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...


def caller_for(setup: Setup, pace: Pace) -> AnyCaller:
    """The makers' libraries are slow to import, so only the adapter in use is."""
    file = str(setup.adapter.__struct_config__.tag).replace("-", "_")
    caller: AnyCaller = import_module(f"{__package__}.{file}").Caller(setup, pace)
    return caller


def filled(detector: str, values: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """The values with each mark filled in, and the secrets that went into them."""
    secrets = []

    def read(mark: re.Match[str]) -> str:
        secret = os.environ.get(mark[1], "").strip()
        if not secret:
            raise RategateError(f"{detector}: {mark[1]} is not set", "export it, or correct the manifest")
        secrets.append(secret)
        return secret

    return {name: VARIABLE.sub(read, value) for name, value in values.items()}, secrets


@cache
def spellings(secret: str) -> re.Pattern[str]:
    """A server may echo a secret with any of its signs escaped, for JSON or for a URL."""
    parts = []
    for sign in secret:
        escapes = rf"\\*{re.escape(sign)}|\\+(?i:u{ord(sign):04x})|(?i:%{ord(sign):02x})"
        if sign == " ":
            escapes += r"|\+"
        parts.append(sign if sign.isascii() and sign.isalnum() else f"(?:{escapes})")
    return re.compile("".join(parts))


def redacted(text: str, secrets: list[str]) -> str:
    """The text without the secrets, and fit to be stored."""
    for secret in secrets:
        text = spellings(secret).sub("[redacted]", text)
    return storable(text)


def _numbered_diff(diff: bytes) -> Iterator[bytes]:
    """Each line that the change leaves in a file gets its number there."""
    number = None
    for line in io.BytesIO(diff):
        if hunk := re.match(rb"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
        elif line.startswith(b"diff "):
            number = None
        elif number is not None and line[:1] in b" +":
            line, number = b"%d: %s" % (number, line), number + 1
        yield line


def _numbered(data: bytes) -> bytes:
    return b"".join(b"%d: %s" % numbered for numbered in enumerate(io.BytesIO(data), 1))


def key_of(name: str, adapter: Server | KnownAgent) -> str | None:
    if adapter.api_key_env is None:
        return None
    key = os.environ.get(adapter.api_key_env, "").strip()
    if not re.fullmatch(r"[ -~]+", key):
        raise RategateError(f"{name}: {adapter.api_key_env} is not set to a key", "export it, or correct `api_key_env`")
    return key
