"""What goes into a call. A detector never sees the cell's id, or which side it has."""

import io
import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from rategate.domain.lines import storable
from rategate.domain.model import Artifact
from rategate.measure.scenes.stage import Stage


class Request(Struct, frozen=True):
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
