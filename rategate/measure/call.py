"""What goes into a call and what comes back. A detector never sees the cell's id or which side it has."""

import re
from typing import Protocol

from msgspec import Struct

from rategate.domain.model import Artifact


class Request(Struct, frozen=True):
    prompt: bytes
    file: str
    artifact: Artifact

    def messages(self) -> list[tuple[str, bytes]]:
        """The prompt with its marks filled in, in one pass; with no `{{artifact}}`, the artifact follows it."""
        values = {b"artifact": self._body(), b"file": self.file.encode()}
        prompt = re.sub(rb"\{\{(artifact|file)\}\}", lambda mark: values[mark[1]], self.prompt)
        if b"{{artifact}}" in self.prompt:
            return [("user", prompt)]
        return [("system", prompt), ("user", values[b"artifact"])]

    def _body(self) -> bytes:
        if not self.artifact.is_folder:
            return self.artifact.files[self.file]
        files = self.artifact.files.items()
        return b"\n".join(b"--- %s ---\n%s" % (name.encode(errors="replace"), data) for name, data in files)


class Reply(Struct, frozen=True):
    text: str = ""
    error: str | None = None
    model: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None


class Caller(Protocol):
    """A failed call is a Reply with an error. A fault that every call would share raises RategateError."""

    secrets: list[str]

    async def call(self, request: Request) -> Reply: ...

    async def close(self) -> None: ...
