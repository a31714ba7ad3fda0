"""What goes into a call. A detector never sees the cell's id, or which side it has."""

import io
import re

from msgspec import Struct

from rategate.domain.model import Artifact


class Request(Struct, frozen=True):
    prompt: bytes
    file: str
    artifact: Artifact
    line_numbers: bool = False

    def messages(self) -> tuple[bytes | None, bytes]:
        """The system and the user message. With no `{{artifact}}` in the prompt, the artifact follows it."""
        values = {b"artifact": self._body(), b"file": self.file.encode()}
        prompt = re.sub(rb"\{\{(artifact|file)\}\}", lambda mark: values[mark[1]], self.prompt)
        if b"{{artifact}}" in self.prompt:
            return None, prompt
        return prompt, values[b"artifact"]

    def text(self) -> bytes:
        """Both messages as one."""
        system, user = self.messages()
        return user if system is None else system + b"\n\n" + user

    def _body(self) -> bytes:
        files = self.artifact.files
        if self.line_numbers:
            files = {name: _numbered(data) for name, data in files.items()}
        if not self.artifact.is_folder:
            return files[self.file]
        return b"\n".join(b"--- %s ---\n%s" % (name.encode(errors="replace"), data) for name, data in files.items())


def _numbered(data: bytes) -> bytes:
    return b"".join(b"%d: %s" % numbered for numbered in enumerate(io.BytesIO(data), 1))
