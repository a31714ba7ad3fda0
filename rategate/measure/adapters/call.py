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
from rategate.history.text import diff_text, text_of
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
        """Return the system and the user message. With no `{{artifact}}` in the prompt, the artifact follows it."""
        values = {b"artifact": self._body(), b"file": self.file.encode()}
        if self.stage:
            values[b"title"] = storable(self.stage.title).encode()
            values[b"description"] = storable(self.stage.description).encode()
            values[b"base_sha"], values[b"head_sha"] = self.stage.main.encode(), self.stage.tip.encode()
        prompt = re.sub(rb"\{\{(\w+)\}\}", lambda mark: values.get(mark[1], mark[0]), self.prompt)
        if b"{{artifact}}" in self.prompt or self.has_checkout:
            return None, prompt
        return prompt, values[b"artifact"]

    def text(self) -> bytes:
        """Return both messages as one text."""
        system, user = self.messages()
        return user if system is None else system + b"\n\n" + user

    def names(self) -> Collection[str]:
        """Return the names of the artifact's files, as a rule spells them."""
        if self.stage:
            return self.stage.names
        return [name.removeprefix(f"{self.file}/") for name in self.artifact.files]

    def _body(self) -> bytes:
        """Return the code as UTF-8. Each file is decoded by itself, as two files may differ in their encoding."""
        if self.stage:
            diff = diff_text(self.stage.diff).encode()
            return b"".join(_numbered_diff(diff)) if self.line_numbers else diff
        files = {name: text_of(data).encode() for name, data in self.artifact.files.items()}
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
    cause: Cause = "answer"  # whose fault the error is
    tokens_cached: int | None = None  # the part of `tokens_in` that came from a cache
    tokens_to_cache: int | None = None  # the part that was written to one
    version: str | None = None  # of an agent's program
    busy: bool = False  # an agent's server said "slow down"
    denied: int = 0  # how many of an agent's tool calls were refused
    fix: str | None = None  # the change to the detector that would avoid the error


def no_reply(why: str) -> Reply:
    """Stand in for a reply that never came, though the call was made and may be billed."""
    return Reply(error=why, answered=False, lost=True, cause="transport")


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
    """Make the caller of an adapter. Only that adapter is imported, since the makers' libraries are slow to load."""
    file = str(setup.adapter.__struct_config__.tag).replace("-", "_")
    caller: AnyCaller = import_module(f"{__package__}.{file}").Caller(setup, pace)
    return caller


def filled(detector: str, values: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Fill each `${NAME}` from the environment. Return the values, and the secrets that went into them."""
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
    """Return a pattern for a secret, which a server may echo with any character escaped for JSON or a URL."""
    parts = []
    for sign in secret:
        escapes = rf"\\*{re.escape(sign)}|\\+(?i:u{ord(sign):04x})|(?i:%{ord(sign):02x})"
        if sign == " ":
            escapes += r"|\+"
        parts.append(sign if sign.isascii() and sign.isalnum() else f"(?:{escapes})")
    return re.compile("".join(parts))


def redacted(text: str, secrets: list[str]) -> str:
    """Return the text without the secrets, in a form that can be stored."""
    for secret in secrets:
        text = spellings(secret).sub("[redacted]", text)
    return storable(text)


def _numbered_diff(diff: bytes) -> Iterator[bytes]:
    """Put its line number in the changed file before each line of a diff that is added or kept."""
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
    """Read an adapter's API key from the environment. Return None if the adapter uses no key."""
    if adapter.api_key_env is None:
        return None
    key = os.environ.get(adapter.api_key_env, "").strip()
    if not re.fullmatch(r"[ -~]+", key):
        raise RategateError(f"{name}: {adapter.api_key_env} is not set to a key", "export it, or correct `api_key_env`")
    return key
