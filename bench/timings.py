"""Whole processes, timed against their targets. Runs on Linux and macOS."""

import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import slow_server, synthetic

ROOT = Path(__file__).parent.parent
RATEGATE = str(Path(sys.executable).with_name("rategate"))
CHECK = RATEGATE, "check"
PLAIN_READ = sys.executable, str(ROOT / "bench" / "plain_read.py"), "domains"
# A child inherits its parent's peak memory, so a small launcher reports the command's own.
PEAK = "import resource,subprocess,sys;subprocess.call(sys.argv[1:],stdout=subprocess.DEVNULL);" + (
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0


class Work(NamedTuple):
    folder: Path
    command: Sequence[str]
    reset: Callable[[], object] = lambda: None  # before each timed run


def costs(*works: Work, runs: int = 3) -> list[Cost]:
    """The median time of each, after one run that warms the caches and gives the peak memory.

    They take turns, so that a slow minute of the machine falls on all alike.
    """
    peaks = [_peak_megabytes(work) for work in works]
    turns = [[_seconds(work) for work in works] for _ in range(runs)]
    return list(map(Cost, map(statistics.median, zip(*turns, strict=True)), peaks))


def _peak_megabytes(work: Work) -> float:
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *work.command], cwd=work.folder))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def _seconds(work: Work) -> float:
    work.reset()
    start = time.perf_counter()
    done = subprocess.run(work.command, cwd=work.folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.stderr or (done.returncode and "FAIL: diff" not in done.stdout):
        raise SystemExit(f"{work.command} failed:\n{done.stdout}{done.stderr}")
    return seconds


def row(work: str, own: Cost, against: str, other: Cost, most: float, most_megabytes: float = math.inf) -> None:
    ratio = own.seconds / other.seconds
    columns = [
        work,
        f"{own.seconds:.2f} s",
        f"{own.megabytes:.0f} MB" if own.megabytes else "",
        f"{against}, {other.seconds:.3g} s",
    ]
    print("|", " | ".join(columns), f"| {ratio:.2f} |", flush=True)
    if ratio > most:
        print(f"MISSED: the ratio should be at most {most}")
    if own.megabytes > most_megabytes:
        print(f"MISSED: the peak should be at most {most_megabytes:.0f} MB")


def start(_: Path) -> None:
    check, bare = costs(Work(ROOT, CHECK), Work(ROOT, [sys.executable, "-c", "pass"]), runs=31)
    row("`check`, shipped domain", check, "a bare Python start", bare, 8)


def scale(scratch: Path) -> None:
    small, large = _measured(scratch / "small", 1000), _measured(scratch / "large", 10_000)
    edited = shutil.copytree(large, scratch / "edited")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for command in (["init"], ["add", "."], ["commit", "-m", "base"]):
        subprocess.run(["git", *identity, *command], cwd=edited, check=True, capture_output=True)
    _edit_prompts(edited)
    synthetic.make_evidence(edited, seed=2, flaky=0.3, flaky_ks=(3, 5, 10))
    _rebuild(edited)
    check, plain, diff, check_small = costs(
        Work(large, CHECK),
        Work(large, PLAIN_READ),
        Work(edited, [RATEGATE, "diff", "--base", "HEAD"]),
        Work(small, CHECK),
        runs=7,
    )
    row("`check`, 10,000 cells, 300,000 rolls", check, "a plain read, parse and hash", plain, 2, 400)
    row("the same", check, "1,000 cells", check_small, 11)
    row("`diff --base` there, every prompt edited, mixed k, settling on", diff, "that plain read", plain, 5, 800)


def judged(scratch: Path) -> None:
    synthetic.make_domain(scratch, 10_000, 5, judged=True)
    synthetic.make_evidence(scratch, seed=1, flaky=0.3)
    _rebuild(scratch)
    check, plain = costs(Work(scratch, CHECK), Work(scratch, PLAIN_READ), runs=7)
    row("`check` there, every cell judged, no two findings alike", check, "a plain read", plain, 2, 400)


def history(scratch: Path) -> None:
    young = _measured(scratch / "young", 2000, detectors=1)
    old = shutil.copytree(young, scratch / "old")
    for seed in range(2, 12):
        _edit_prompts(old)
        synthetic.make_evidence(old, seed, flaky=0.3)
    _rebuild(old)
    aged, fresh = costs(Work(old, CHECK), Work(young, CHECK), runs=7)
    work, against = "`check`, 2,000 cells, with ten older prompts' rolls", f"with none ({fresh.megabytes:.0f} MB)"
    row(work, aged, against, fresh, 2, 1.3 * fresh.megabytes)


def imports(scratch: Path) -> None:
    works = []
    for rows in (1_000_000, 100_000):
        folder = scratch / str(rows)
        folder.mkdir()
        synthetic.make_table(folder / "rolls.csv", rows)
        command = RATEGATE, "import", "rolls.csv", "--create", "--prompt-sha256", "a" * 64, "--root", "."
        works.append(Work(folder, command, partial(shutil.rmtree, folder / "domains")))
    large, small = costs(*works)
    row("`import --create`, 1,000,000 rows", large, "100,000 rows", small, 11)


def report(scratch: Path) -> None:
    command = RATEGATE, "report", "--output", str(scratch / "record.html")
    shipped, large = costs(Work(ROOT, command), Work(_measured(scratch / "large", 1000), command))
    size = os.path.getsize(scratch / "record.html") / 2**20
    row(f"`report`, 1,000 cells (a {size:.1f} MB page)", large, "the shipped domain", shipped, 3)


def roll(scratch: Path) -> None:
    _roll(scratch / "quick", cells=100, latency=0.05, jobs=32, most=4.5)
    _roll(scratch / "wide", cells=512, latency=1, jobs=256, most=1.1, runs=1)


def _roll(root: Path, cells: int, latency: float, jobs: int, most: float, runs: int = 3) -> None:
    with slow_server.serving(latency) as url:
        synthetic.make_domain(root, cells, 1, url)
        command = RATEGATE, "roll", "--k", "5", "--jobs", str(jobs)
        [took] = costs(Work(root, command, partial(shutil.rmtree, root / "domains/bench/rolls")), runs=runs)
    work = f"`roll`, {10 * cells:,} rolls of {latency:g} s, {jobs} jobs"
    row(work, took, "the latency limit", Cost(10 * cells * latency / jobs), most)


def _measured(root: Path, cells: int, detectors: int = 5) -> Path:
    synthetic.make_domain(root, cells, detectors)
    synthetic.make_evidence(root, seed=1, flaky=0.3)
    _rebuild(root)
    return root


def _edit_prompts(root: Path) -> None:
    for prompt in root.glob("domains/bench/detectors/*/prompt.txt"):
        prompt.write_text(prompt.read_text() + "Be thorough.\n")


def _rebuild(root: Path) -> None:
    subprocess.run([RATEGATE, "rebuild"], cwd=root, check=True, capture_output=True)
