"""The `command` adapter: run the user's own program, without a shell, in a fresh folder.

The folder holds the very bytes that were hashed, or a scene's checkout, and nothing that names the cell or its side.
The program may be an agent that starts others, so whatever it leaves running is ended with it.
"""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import cast

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.manifests import Command, Program
from rategate.history.checkouts import Checkouts, Stage
from rategate.history.git import without_settings
from rategate.history.locks import scratch
from rategate.history.writing import lay_out, writing
from rategate.measure.adapters.call import Reply, Request, Setup, filled
from rategate.measure.adapters.causes import cause_of_exit
from rategate.measure.adapters.keeper import Keeper
from rategate.measure.adapters.pace import Pace

# The program inherits the environment and may print it, so the values of such variables are redacted. A short value is
# left alone, since it would also match ordinary words.
SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|credential")
SHORTEST_SECRET = 8
LEAST_ROOM = 64 * 1024  # bytes; a temporary folder with less is full
# The places that a word of `command` may name.
MARKS = re.compile(r"\{(path|prompt_file|detector_dir)\}")


class ProgramCaller(ABC):
    """Runs a command or an agent in a fresh folder, and ends all that it started."""

    def __init__(self, setup: Setup, pace: Pace) -> None:
        self.setup, self.pace = setup, pace
        self.env, self.secrets = filled(setup.name, cast(Program, setup.adapter).env)
        self._kept = ExitStack()
        self._checkouts = Checkouts(self._kept.enter_context(scratch()), pace.workers)
        self._keeper = self._kept.enter_context(Keeper())

    @abstractmethod
    def launch(self, folder: Path, request: Request) -> tuple[list[str], dict[str, str]]:
        """Return the command and its environment. It will run in `folder/work`, and read `folder/stdin`."""

    @abstractmethod
    def reply(self, folder: Path, request: Request, exit_code: int) -> Reply:
        """Read what the program left in its folder."""

    async def call(self, request: Request) -> Reply:
        with writing("a temporary folder"), scratch() as folder:
            if request.stage:
                await self._check_out(request.stage, folder / "work")
            else:
                self._copy_files(request, folder / "work")
            lay_out(folder, {"stdin": request.text()})
            process = self._start(folder, *self.launch(folder, request))
            with self._keeper.keeping(process):
                stopped = await self._wait(process, folder)
            _refuse_full(folder)
            return stopped or self.reply(folder, request, process.returncode)

    async def close(self) -> None:
        self._kept.close()

    async def _check_out(self, stage: Stage, work: Path) -> None:
        """Make a scene's checkout. An interrupt waits for git, which would else write into a folder being removed."""
        making = asyncio.ensure_future(asyncio.to_thread(self._checkouts.make, stage, work))
        try:
            await asyncio.shield(making)
        finally:
            await asyncio.wait([making])
            making.exception()  # Ctrl-C ends its git too, which is no news

    def _copy_files(self, request: Request, work: Path) -> None:
        """Write the artifact and the bound files into the folder, byte for byte as they were hashed."""
        files = dict(request.artifact.files)
        for name, data in self.setup.beside:
            if files.setdefault(name, data) != data:
                what = f"{self.setup.name}: two files would be named {PurePath(name).name}"
                raise RategateError(what, "rename the bound one")
        lay_out(work, files)
        for name, _ in self.setup.beside:
            (work / name).chmod(0o755)  # a bound file may be the script to run

    def _start(self, folder: Path, command: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
        # Files, not pipes: a child that outlives the command cannot hold them open against us.
        with (
            (folder / "stdin").open("rb") as stdin,
            (folder / "stdout").open("ab") as stdout,
            (folder / "stderr").open("ab") as stderr,
        ):
            work = folder / "work"
            env = env | self.env | {"PWD": str(work)}
            try:
                return subprocess.Popen(
                    command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=work, env=env, start_new_session=True
                )
            except (OSError, ValueError) as error:
                fix = "install it, or correct `command` (a script beside the manifest is {detector_dir}/NAME)"
                raise RategateError(f"{self.setup.name}: cannot run {command[0]} ({error})", fix) from None

    async def _wait(self, process: subprocess.Popen[bytes], folder: Path) -> Reply | None:
        """Wait for the program to end. To take too long or to print too much is an error of its answer."""
        timeout = self.setup.adapter.timeout or limits.CALL_SECONDS
        deadline = time.monotonic() + timeout
        while True:
            done = process.poll() is not None
            if (folder / "stdout").stat().st_size > limits.OUTPUT_BYTES:
                too_large = f"the output is larger than {limits.in_words(limits.OUTPUT_BYTES)}"
                return Reply(error=too_large, answered=False, lost=True)
            if done:
                return None
            if (folder / "stderr").stat().st_size > limits.OUTPUT_BYTES:
                os.truncate(folder / "stderr", 0)  # only its end is ever read
            if shutil.disk_usage(folder).free < LEAST_ROOM:  # another call may end, and free its room, before this one
                _refuse_full(folder)
            if time.monotonic() > deadline:
                return Reply(error=f"timed out after {timeout:g} s", answered=False, lost=True)
            await asyncio.sleep(0.01)


class Caller(ProgramCaller):
    def __init__(self, setup: Setup, pace: Pace) -> None:
        super().__init__(setup, pace)
        self.adapter = cast(Command, setup.adapter)
        for name, value in os.environ.items():
            if SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET:
                self.secrets.append(value)

    def launch(self, folder: Path, request: Request) -> tuple[list[str], dict[str, str]]:
        prompt_file = f"prompt/{self.setup.prompt_name}"
        lay_out(folder, {prompt_file: request.prompt})
        places = {
            "path": folder / "work" / request.file,
            "prompt_file": folder / prompt_file,
            "detector_dir": self.setup.home,
        }
        command = [MARKS.sub(lambda mark: str(places[mark[1]]), word) for word in self.adapter.command]
        return command, without_settings(os.environ) if request.stage else dict(os.environ)

    def reply(self, folder: Path, request: Request, exit_code: int) -> Reply:
        stdout = printed(folder, "stdout")
        if exit_code in self.adapter.ok_exit:
            return Reply(stdout)
        last_lines = complaint(folder)
        error = f"exit code {exit_code}: {last_lines or stdout.strip()[:400] or 'nothing on stderr'}"
        fix = "mend `command`, or list that code in `ok_exit`"
        return Reply(stdout, error, cause=cause_of_exit(exit_code, last_lines), fix=fix)


def _refuse_full(folder: Path) -> None:
    """Stop the run if the folder is full, as the program's output may then be cut short by no fault of its own."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(LEAST_ROOM))
    except OSError as error:
        fix = "make room there or set TMPDIR, and run the same command; this call is not counted"
        raise FileError(str(folder.parent), f"this temporary folder is full ({error.strerror})", fix) from None


def complaint(folder: Path) -> str:
    """Return the last three lines of the program's stderr."""
    return " ".join(printed(folder, "stderr").strip().splitlines()[-3:])[-2000:]


def printed(folder: Path, stream: str) -> str:
    """Return what a program wrote to a file, less the name of its folder, which differs on every call.

    Semgrep spells that name with dots, before a rule's id.
    """
    output = (folder / stream).read_bytes().decode(errors="replace")
    work = folder.as_posix() + "/work/"
    for spelling in (f"file://{work}", work, work[1:], ".".join([*folder.parts[1:], "prompt", ""])):
        output = output.replace(spelling, "")
    return output
