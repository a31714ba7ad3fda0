"""A roll's checkout of a scene, against a shallow clone of the same repository."""

import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from bench.timings import Cost, row
from rategate.gate.loading import load_domain
from rategate.gate.parsing import dump
from rategate.gate.tree import Tree
from rategate.history import git
from rategate.history.checkouts import Checkouts, stage_of
from rategate.history.locks import remove
from rategate.history.writing import lay_out

FILES = 5000
RUNS = 7


def checkout(scratch: Path) -> None:
    repo = _repository(scratch / "repo")
    head, base = (git.line(repo, "rev-parse", ref) for ref in ("HEAD", "HEAD^"))
    scene = {"scenes/s/scene.json": dump({"head": head, "base": base}), "detectors/d/detector.json": dump({})}
    lay_out(repo / "domains/bench", scene)
    domain = load_domain(Tree(repo), "bench")
    checkouts = Checkouts(scratch, 1)
    start = time.perf_counter()
    stage = stage_of(domain.scenes["s"], "head", domain.detectors["d"], domain.tree, scratch / "stage", [])
    checkouts.make(stage, scratch / "work")
    first = time.perf_counter() - start
    own, clone = [], []
    for _ in range(RUNS):
        own.append(_timed(scratch, lambda: checkouts.make(stage, scratch / "work")))
        clone.append(_timed(scratch, lambda: git.run(scratch, "clone", "--depth", "1", repo.as_uri(), "work")))
    work = f"a roll's checkout, {FILES:,} files (an artifact's first takes {first:.1f} s)"
    row(work, Cost(statistics.median(own)), "`git clone --depth 1`", Cost(statistics.median(clone)), 1.5)


def _timed(scratch: Path, work: Callable[[], object]) -> float:
    remove(scratch / "work")
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _repository(repo: Path) -> Path:
    chance = random.Random(0)
    lay_out(repo, {f"src/{n // 25}/{n}.txt": chance.randbytes(2000).hex("\n", 30).encode() for n in range(FILES)})
    identity = "-c", "user.name=bench", "-c", "user.email=bench@example.com"
    git.run(repo, "init", alone=True)
    for change in (b"one\n", b"two\n"):
        (repo / "change.txt").write_bytes(change)
        git.run(repo, "add", ".", alone=True)
        git.run(repo, *identity, "-c", "gc.auto=0", "commit", "-m", "change", alone=True)
    git.run(repo, "gc", alone=True)
    return repo
