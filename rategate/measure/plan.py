"""Work out which rolls are missing under the current hashes. No I/O."""

from collections import defaultdict
from pathlib import Path, PurePath

from msgspec import Struct

from rategate.domain.adapters import Command, Known, Server
from rategate.domain.model import Cell, Detector, Domain
from rategate.errors import FileError
from rategate.gate.tally import Counts
from rategate.measure.adapters.caller import Setup
from rategate.measure.adapters.request import Request
from rategate.recount.tallies import Dated
from rategate.storage.parsing import digest
from rategate.terms import Axis, Pair
from rategate.wording import plural, some


class Selection(Struct, frozen=True):
    k: int | None = None  # by default, each detector's own
    detector: str | None = None
    cells: list[str] | None = None
    shard: tuple[int, int] | None = None  # I of N, counted from 1

    def takes(self, pair: Pair) -> bool:
        return self.detector in (None, pair.detector) and (not self.cells or pair.cell_id in self.cells)

    def in_shard(self, pair: Pair) -> bool:
        if self.shard is None:
            return True
        part, parts = self.shard
        return int(digest([pair.detector, pair.cell_id, pair.axis]), 16) % parts == part - 1


class Job(Struct):
    pair: Pair
    cell: Cell
    detector: Detector
    adapter: Known
    request: Request
    home: Path  # its `{detector_dir}`
    k: int
    tries_left: int
    missing: int = 0
    at_base: bool = False

    @property
    def setup(self) -> Setup:
        detector = self.detector
        beside = [(detector.copy_names[name], data) for name, data in detector.binds.items()]
        prompt_name = PurePath(str(detector.prompt_path)).name
        return Setup(detector.id, self.adapter, self.home, prompt_name, beside, self.at_base)


class Plan(Struct, frozen=True):
    domain: Domain
    jobs: list[Job]  # every chosen pair, also those that miss nothing
    rollable: bool  # in this shard or another
    warnings: list[str]
    unproven: set[str]  # the detectors with no usable roll under their hashes

    @property
    def calls(self) -> int:
        return sum(job.missing for job in self.jobs)

    @property
    def most_calls(self) -> int:
        return sum(job.tries_left for job in self.jobs if job.missing)


def plan(domain: Domain, counts: Counts[Dated], selection: Selection) -> Plan:
    jobs = []
    skipped = defaultdict(set)
    for pair in sorted(filter(selection.takes, domain.pairs(Axis.RECALL) + domain.pairs(Axis.PRECISION))):
        cell, detector = domain.cells[pair.cell_id], domain.detectors[pair.detector]
        if detector.adapter is None:
            skipped["no adapter (add one, or use `rategate import`)"].add(detector.id)
        elif detector.prompt is None:
            skipped["pinned (put its prompt file in place)"].add(detector.id)
        elif pair.axis not in cell.artifacts:
            skipped["no artifact here"].add(cell.id)
        else:
            job = job_for(pair, cell, detector, domain.tree.root / detector.folder, selection.k or detector.manifest.k)
            done = counts.rolled[pair].k if pair in counts.rolled else 0
            job.missing = max(0, job.k - done)
            jobs.append(job)
    warnings = [f"not rolled, {why}: {some(sorted(names))}" for why, names in skipped.items()]
    warnings += domain.warnings + _unversioned(jobs)
    proven = {pair.detector for pair, tally in counts.rolled.items() if tally.k}
    own = [job for job in jobs if selection.in_shard(job.pair)]
    return Plan(domain, own, bool(jobs), warnings, domain.detectors.keys() - proven)


def job_for(pair: Pair, cell: Cell, detector: Detector, home: Path, k: int) -> Job:
    if detector.adapter is None or detector.prompt is None:
        raise FileError(detector.folder, "has no adapter or no prompt file, so it cannot be rolled")
    request = Request(detector.prompt, cell.file, cell.artifacts[pair.axis], detector.adapter.line_numbers)
    _refuse_unfit(cell, detector, detector.adapter, request)
    return Job(pair, cell, detector, detector.adapter, request, home, k, tries_left=2 * k)


def _refuse_unfit(cell: Cell, detector: Detector, adapter: Known, request: Request) -> None:
    if cell.rule is None and adapter.output != "verdict":
        what = "has no `canonical_symbol` or `match`, so no finding could ever raise it"
        raise FileError(f"{cell.folder}/canonical.json", what, "add one")
    if not any(request.artifact.files.values()):
        raise FileError(cell.folder, "has an empty artifact, which no detector could flag", "fill it")
    if isinstance(adapter, Server):
        _refuse_binary(detector.folder, request.prompt)
        for data in request.artifact.files.values():
            _refuse_binary(cell.folder, data)


def _refuse_binary(folder: str, data: bytes) -> None:
    try:
        data.decode()
    except UnicodeDecodeError:
        what = "holds a file that is not UTF-8, which a chat server cannot take"
        raise FileError(folder, what, "save it as UTF-8") from None


def _unversioned(jobs: list[Job]) -> list[str]:
    names = {job.detector.id for job in jobs if isinstance(job.adapter, Command) and not job.adapter.version}
    if not names:
        return []
    return [f"{plural(len(names), 'command')} with no `version` ({some(sorted(names))}): an upgrade will go unseen"]
