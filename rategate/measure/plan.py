"""Work out which rolls are missing under the current hashes. No I/O."""

from collections.abc import Iterator

from msgspec import Struct

from rategate.domain.evidence import Evidence
from rategate.domain.manifests import Adapter, CommandAdapter, OpenAIAdapter
from rategate.domain.model import Cell, Detector, Domain
from rategate.gate import tally
from rategate.measure.call import Request
from rategate.storage.parsing import digest
from rategate.terms import Axis, Pair, Problem, plural, some


class Selection(Struct, frozen=True):
    k: int
    detector: str | None = None
    cells: list[str] | None = None
    shard: tuple[int, int] | None = None  # I of N, counted from 1

    def takes(self, pair: Pair) -> bool:
        return self.detector in (None, pair.detector) and (not self.cells or pair.cell_id in self.cells)

    def in_shard(self, pair: Pair) -> bool:
        return self.shard is None or int(digest(pair), 16) % self.shard[1] == self.shard[0] - 1


class Job(Struct):
    pair: Pair
    cell: Cell
    detector: Detector
    adapter: OpenAIAdapter | CommandAdapter
    request: Request
    missing: int
    tries_left: int


class Plan(Struct, frozen=True):
    jobs: list[Job]  # every chosen pair, also those that miss nothing
    rollable: bool  # in this shard or another
    warnings: list[str]

    @property
    def calls(self) -> int:
        return sum(job.missing for job in self.jobs)

    @property
    def most_calls(self) -> int:
        return sum(job.tries_left for job in self.jobs if job.missing)


def plan(domain: Domain, evidence: Evidence, selection: Selection) -> Plan:
    done = tally.count(domain, evidence, "rolled")
    jobs = []
    skipped: dict[str, set[str]] = {}
    for pair in sorted(pair for axis in Axis for pair in domain.pairs(axis) if selection.takes(pair)):
        cell, detector = domain.cells[pair.cell_id], domain.detectors[pair.detector]
        if detector.adapter is None:
            skipped.setdefault("no adapter (add one, or use `rategate import`)", set()).add(detector.id)
        elif detector.prompt is None:
            skipped.setdefault("pinned (put its prompt file in place)", set()).add(detector.id)
        elif pair.axis not in cell.artifacts:
            skipped.setdefault("no artifact here", set()).add(cell.id)
        else:
            request = Request(detector.prompt, cell.file, cell.artifacts[pair.axis])
            _refuse_unfit(domain, cell, detector, detector.adapter, request)
            missing = max(0, selection.k - (done[pair].k if pair in done else 0))
            jobs.append(Job(pair, cell, detector, detector.adapter, request, missing, 2 * selection.k))
    warnings = [f"not rolled, {why}: {some(sorted(names))}" for why, names in skipped.items()]
    return Plan([job for job in jobs if selection.in_shard(job.pair)], bool(jobs), warnings + list(_unversioned(jobs)))


def _refuse_unfit(domain: Domain, cell: Cell, detector: Detector, adapter: Adapter, request: Request) -> None:
    if cell.rule is None and adapter.output != "verdict":
        detail = "has no `canonical_symbol` or `match`, so no finding could ever raise it; add one"
        raise Problem(domain.tree.name(cell.folder / "canonical.json"), detail)
    if not any(request.artifact.files.values()):
        raise Problem(domain.tree.name(cell.folder), "has an empty artifact, which no detector could flag; fill it")
    if isinstance(adapter, OpenAIAdapter):
        parts = [(detector.folder, request.prompt)] + [(cell.folder, data) for data in request.artifact.files.values()]
        for folder, data in parts:
            try:
                data.decode()
            except UnicodeDecodeError:
                detail = "holds a file that is not UTF-8, which a chat server cannot take; save it as UTF-8"
                raise Problem(domain.tree.name(folder), detail) from None


def _unversioned(jobs: list[Job]) -> Iterator[str]:
    names = {job.detector.id for job in jobs if isinstance(job.adapter, CommandAdapter) and not job.adapter.version}
    if names:
        yield f"{plural(len(names), 'command')} with no `version` ({some(sorted(names))}): an upgrade will go unseen"
