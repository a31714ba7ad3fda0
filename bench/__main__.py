import os
import sys
import tempfile
from pathlib import Path

from bench import timings
from bench.checkout import checkout
from bench.power import power

TIMINGS = {
    part.__name__: part
    for part in (timings.start, timings.scale, timings.history, timings.imports, timings.report, timings.roll, checkout)
}

# An installed rategate has its bytecode, so the run that warms the caches may write it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

wanted = sys.argv[1:] or [*TIMINGS, "power"]
if unknown := set(wanted) - {*TIMINGS, "power"}:
    raise SystemExit(f"no part named {unknown.pop()}; there is: {', '.join(TIMINGS)}, power")
if timed := [TIMINGS[name] for name in wanted if name in TIMINGS]:
    print("| work | time | peak memory | against | ratio |\n" + "| --- " * 5 + "|")
    for part in timed:
        with tempfile.TemporaryDirectory(prefix="rategate-bench-") as scratch:
            part(Path(scratch))
    print()
if "power" in wanted:
    power()
