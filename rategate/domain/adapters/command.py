"""The `command` adapter: any program that prints its answer."""

import re
from typing import Annotated, ClassVar

from msgspec import Meta, field

from rategate.domain.adapters.base import Adapter, Reply


class Command(Adapter, frozen=True, kw_only=True, tag="command"):
    """Any program that prints its answer."""

    UNHASHED: ClassVar[set[str]] = Adapter.UNHASHED | {"ok_exit"}

    command: Annotated[list[str], Meta(min_length=1)]
    ok_exit: tuple[int, ...] = (0,)
    env: dict[Annotated[str, Meta(pattern="^[^=]+$")], str] = field(default_factory=dict)

    def words(self, places: dict[str, str]) -> list[str]:
        """The command, with `{path}`, `{prompt_file}` and `{detector_dir}` filled in."""
        marks = re.compile(r"\{(path|prompt_file|detector_dir)\}")
        return [marks.sub(lambda mark: places[mark[1]], word) for word in self.command]

    def own_files(self) -> list[str]:
        return re.findall(r"\{detector_dir\}/([^\0\"';,]+)", "\0".join(self.command))

    def reply(self, exit_code: int, stdout: str, stderr: str) -> Reply:
        if exit_code in self.ok_exit:
            return Reply(stdout)
        last_lines = " ".join(stderr.strip().splitlines()[-3:])
        return Reply(stdout, f"exit code {exit_code}: {last_lines or 'nothing on stderr'}")
