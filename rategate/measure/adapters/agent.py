"""What Claude Code and Codex share: running sealed, being identified, and being read by their events.

What is measured must be what is hashed. So an agent gets a fresh home, and of the user's environment only what it
needs to start and connect. Each program's own file gives its command line, and turns its events into a `Transcript`.
"""

import json
import os
import re
import shutil
import subprocess
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from rategate.gate.errors import RategateError
from rategate.gate.manifests import KnownAgent
from rategate.history.git import without_settings
from rategate.history.locks import scratch
from rategate.measure.adapters.call import Reply, Request, Setup, key_of, redacted
from rategate.measure.adapters.causes import BUSY, cause_of
from rategate.measure.adapters.command import ProgramCaller, complaint, printed
from rategate.measure.adapters.pace import Pace
from rategate.measure.adapters.pull_request import POSTED, open_pull_request, placed
from rategate.measure.adapters.transcript import Transcript

Event = dict[str, Any]
PASSED_ON = re.compile(
    r"(?i)PATH|LANG|LANGUAGE|LC_\w+|SYSTEMROOT|(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
)


def events_in(log: str) -> list[Event]:
    """Read a log with one JSON event a line. Skip any other line, such as the last of a killed program."""
    events = []
    for line in log.split("\n"):
        with suppress(ValueError):
            if isinstance(event := json.loads(line), dict):
                events.append(event)
    return events


def sealed(folder: Path) -> dict[str, str]:
    """Return an environment with a fresh home and temporary folder, which are made in this folder."""
    for name in ("home", "tmp"):
        (folder / name).mkdir(exist_ok=True)
    passed_on = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
    return without_settings(passed_on) | {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}


def installed(program: str) -> tuple[str, str]:
    """Return the whole path of an installed program, and its version."""
    path = shutil.which(program)
    if path is None:
        raise RategateError(f"{program} is not installed, or not on PATH", "install it, or give its path in `program`")
    path = os.path.abspath(path)
    with scratch() as folder, suppress(OSError, subprocess.SubprocessError):
        said = subprocess.check_output(
            [path, "--version"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=sealed(folder),
            timeout=25,
        )
        if version := re.search(rb"\d+\.\d+[\w.+-]*", said):
            return path, version[0].decode()
    raise RategateError(f"`{program} --version` gives no version", "install it again, or correct `program`")


class AgentCaller(ProgramCaller):
    def __init__(self, setup: Setup, pace: Pace) -> None:
        self.adapter = adapter = cast(KnownAgent, setup.adapter)
        self.key = key_of(setup.name, adapter)
        self.program, self.version = installed(adapter.program)
        if not adapter.allows(self.version):
            what = (
                f"{setup.name} asks for version {adapter.version} of {adapter.program}, but {self.version} is installed"
            )
            raise RategateError(what, "install that version, or change `version` and roll again")
        super().__init__(setup, pace)
        self.secrets += filter(None, [self.key])
        self.search_path = self.env.pop("PATH", os.environ.get("PATH", os.defpath))
        self.connected = False  # its server has answered at least once

    @abstractmethod
    def read(self, events: list[Event], folder: Path, request: Request) -> Transcript:
        """Add up the events of one run."""

    def environment(self, folder: Path, request: Request) -> dict[str, str]:
        """Return a sealed environment, in which `gh` is the stand-in and never the user's own."""
        gh = open_pull_request(folder, request.stage)
        return sealed(folder) | {"PATH": f"{gh.parent}{os.pathsep}{self.search_path}"}

    async def call(self, request: Request) -> Reply:
        """Run the agent, and run it again if its server was busy. A run that was paid for is returned all the same."""
        while True:
            async with self.pace.turn() as started:
                reply = replace(await super().call(request), version=self.version)
                if not reply.busy:
                    self.pace.succeeded()
                    return reply
                self.pace.slow_down(started, None, redacted(str(reply.error), self.secrets))
                if reply.tokens_in:
                    return reply

    def reply(self, folder: Path, request: Request, exit_code: int) -> Reply:
        events = events_in(printed(folder, "stdout"))
        if not events and exit_code >= 0:
            said = [line for line in printed(folder, "stderr").splitlines() if not line.startswith("WARNING")]
            words = " ".join(said) or printed(folder, "stdout")
            what = f"the agent ended before it read the prompt: {words.strip()}"
            raise self._setup_fault(what, "correct `args`, `env` or `program`")
        run = self.read(events, folder, request)
        run.posted = [placed(comment) for comment in events_in(printed(folder, POSTED))]
        reply = replace(run.usage, text=run.answer(self.adapter.output), denied=run.denied)
        self.connected |= bool(reply.tokens_in)
        if run.setup_fix:
            raise self._setup_fault(str(run.error), run.setup_fix)
        if run.error is not None:
            return self._failed(reply, run.error, run.status)
        if not run.ended or exit_code:
            error = f"the agent broke off, with exit code {exit_code}: {complaint(folder)}"
            return replace(reply, error=error, lost=not run.ended)
        if request.stage and not run.saw(request.stage, folder / "work", request.text().decode(errors="replace")):
            error = "the agent never saw the change: neither its prompt nor a tool's result held a line of it"
            return replace(reply, error=error, fix="have the prompt say how to read the change, and allow that tool")
        return reply

    def _failed(self, reply: Reply, words: str, status: int | None) -> Reply:
        if status is None:
            return replace(reply, error=f"the agent failed: {words}")
        if status == 0:
            if not self.connected:
                raise self._setup_fault(words, "see that its server is up, or correct `base_url` or the proxy")
            return replace(reply, error=f"the connection broke: {words}", cause="transport")
        error, cause = f"HTTP {status}: {words}", cause_of(status, words)
        if cause == "setup":
            raise self._setup_fault(error, "check its key (`api_key_env`) and credit, `model`, `args` and `base_url`")
        is_busy = cause == "transport" and status in BUSY
        return replace(reply, error=error, cause=cause, answered=bool(reply.tokens_in), busy=is_busy)

    def _setup_fault(self, words: str, fix: str) -> RategateError:
        return RategateError(f"{self.setup.name}: {redacted(words, self.secrets)[:600]}", fix)
