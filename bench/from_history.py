"""`add --from-history 40`, on a history and on one ten times as long."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.timings import Cost, row
from rategate.gate.parsing import dump
from rategate.history import git
from rategate.history.writing import lay_out

COMMITS, FILES, FUNCTIONS, RUNS = 3000, 50, 40, 3
JUDGE = {"type": "command", "command": ["echo", '{"flaw": true, "says": "It is off by one.", "class": "bug"}']}


def from_history(scratch: Path) -> None:
    short, long = (_seconds(_repository(scratch / str(commits), commits)) for commits in (COMMITS, 10 * COMMITS))
    row(f"`add --from-history 40`, {10 * COMMITS:,} commits", Cost(long), f"{COMMITS:,} commits", Cost(short), 10)


def _seconds(repo: Path) -> float:
    times = []
    for _ in range(RUNS):
        shutil.rmtree(repo / "domains", ignore_errors=True)
        files = {"judge.json": dump({"adapter": JUDGE}), "detectors/d/detector.json": dump({}), "corpus/.keep": b""}
        lay_out(repo / "domains/bench", files)
        start = time.perf_counter()
        command = [sys.executable, "-m", "rategate", "add", "--from-history", "40"]
        subprocess.run(command, cwd=repo, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _repository(repo: Path, commits: int) -> Path:
    """Each commit changes one function, and every fifth says that it is a fix."""
    values = [[0] * FUNCTIONS for _ in range(FILES)]
    stream = []
    for number in range(commits):
        file = number * 7 % FILES
        values[file][number // FILES % FUNCTIONS] = number
        text = "\n\n".join(f"def f{index}(a):\n    return a + {value}\n" for index, value in enumerate(values[file]))
        message = "Change it" if number % 5 else "Fix it"
        stream.append(f"commit refs/heads/main\ncommitter bench <bench@example.com> {10**9 + 3600 * number} +0000\n")
        stream.append(f"data {len(message)}\n{message}\nM 644 inline m{file}.py\ndata {len(text)}\n{text}\n")
    repo.mkdir()
    git.run(repo, "init", "--initial-branch=main", alone=True)
    git.run(repo, "fast-import", "--quiet", stdin="".join(stream).encode(), alone=True)
    return repo
