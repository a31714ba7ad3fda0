"""What sealing adds to a roll of the real Claude Code, against a scripted model where the network is loopback alone."""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

from bench.timings import ROOT, Cost, row
from rategate.gate.manifests import ClaudeCode
from rategate.gate.model import Artifact
from rategate.measure.adapters.call import Request, Setup, caller_for
from rategate.measure.adapters.claude_code import EVENTS, VARIABLES
from rategate.measure.adapters.pace import Pace

PROGRAM = ROOT / "tests/agents/node_modules/.bin/claude"
MODEL, RUNS, MOST_SECONDS = "claude-sonnet-4-5", 15, 0.2


def sealing(scratch: Path) -> None:
    if not PROGRAM.exists():
        print("MISSED: sealing needs `npm install --prefix tests/agents`")
        return
    path = os.pathsep.join(str(folder) for folder in (ROOT, ROOT / "tests", ROOT / "tests/agents"))
    env = {"PATH": os.defpath, "HOME": str(scratch), "ANTHROPIC_API_KEY": "sk-dummy", "PYTHONPATH": path}
    command = "unshare", "--map-root-user", "--net", sys.executable, "-m", "bench.sealing"
    subprocess.run(command, cwd=scratch, env=env, check=True)


async def _compare(url: str) -> None:
    adapter = ClaudeCode(model=MODEL, program=str(PROGRAM), base_url=url)
    caller = caller_for(Setup("bench", adapter, Path.cwd()), Pace("bench", 1, lambda: None))
    request = Request(b"Review this.", "a.py", Artifact({"a.py": b"query(raw)\n"}, False, ""))
    env = os.environ | VARIABLES | {"ANTHROPIC_BASE_URL": url}
    own, bare = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        if error := (await caller.call(request)).error:
            raise SystemExit(error)
        own.append(time.perf_counter() - start)
        start = time.perf_counter()
        command = PROGRAM, *EVENTS, "--model", MODEL
        subprocess.run(command, input=request.text(), env=env, capture_output=True, check=True)
        bare.append(time.perf_counter() - start)
    await caller.close()
    sealed, unsealed = statistics.median(own), statistics.median(bare)
    row("a sealed roll of Claude Code", Cost(sealed), "starting it bare", Cost(unsealed), 1 + MOST_SECONDS / unsealed)


if __name__ == "__main__":
    import_module("loopback").bring_up()
    with import_module("messages_model").MessagesModel() as model:
        model.says(["It is fine."])
        asyncio.run(_compare(model.url))
