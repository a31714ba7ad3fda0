import os
import sys
import tempfile
from pathlib import Path

from bench import timings
from bench.checkout import checkout
from bench.from_history import from_history
from bench.margin import margin, recheck
from bench.noise import noise
from bench.power import power
from bench.release import release
from bench.sealing import sealing
from bench.sharing import sharing

TIMED = timings.start, timings.scale, timings.judged, timings.history, timings.imports, timings.report, timings.roll
TIMINGS = {part.__name__: part for part in (*TIMED, checkout, sealing, from_history)}
SIMULATIONS = {part.__name__: part for part in (power, noise, margin, recheck, sharing, release)}

# An installed rategate has its bytecode, so the run that warms the caches may write it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

known = [*TIMINGS, *SIMULATIONS]
wanted = sys.argv[1:] or known
if unknown := set(wanted).difference(known):
    raise SystemExit(f"no part named {unknown.pop()}; there is: {', '.join(known)}")
if timed := [TIMINGS[name] for name in wanted if name in TIMINGS]:
    print("| work | time | peak memory | against | ratio |\n" + "| --- " * 5 + "|")
    for part in timed:
        with tempfile.TemporaryDirectory(prefix="rategate-bench-") as scratch:
            part(Path(scratch))
for name in wanted:
    if name in SIMULATIONS:
        print()
        SIMULATIONS[name]()
