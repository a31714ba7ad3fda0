"""`roll --base`: for each pair that looks worse, a job for the old prompt and one for the new."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rategate import limits
from rategate.diff.changes import Change, Diff
from rategate.diff.sides import Before
from rategate.domain.adapters import Command, Known, Server
from rategate.domain.binds import expand
from rategate.domain.model import Detector, Domain
from rategate.errors import RategateError
from rategate.measure.plan import Job, job_for
from rategate.stats import settling
from rategate.stats.regression import Table
from rategate.writing import lay_out

CONNECTION = ("base_url", "api_key_env", "headers", "query", "price", "timeout")


class Duel(Struct):
    """One open pair. Its counts grow as its rolls land."""

    old: Job | None  # None if the base's files are not those that its count was measured with
    new: Job
    table: Table
    compared: int
    alpha: float

    def next_jobs(self) -> list[Job]:
        """None once it is settled, or a side that it needs has used up its tries."""
        if settling.state(self.table, self.compared, self.alpha) != "open":
            return []
        if self.old is None:
            jobs = [self.new] if self.table[3] < settling.ENOUGH else []
        else:
            jobs = [job for job, due in zip((self.old, self.new), settling.next_sides(self.table), strict=True) if due]
        return jobs if all(job.tries_left > 0 for job in jobs) else []

    def count(self, job: Job, good: bool) -> None:
        """Only errors use up tries here: the test itself says when there are rolls enough."""
        job.tries_left += 1
        good_before, k_before, good_after, k_after = self.table
        if job is self.old:
            self.table = good_before + good, k_before + 1, good_after, k_after
        else:
            self.table = good_before, k_before, good_after + good, k_after + 1


def duels(diff: Diff, jobs: list[Job], scratch: Path) -> list[Duel]:
    """For the open pairs among these jobs. The base's detectors are laid out in `scratch`."""
    chosen = {job.pair: job for job in jobs}
    found = []
    for change in diff.open:
        if diff.before and change.pair in chosen:
            new = replace(chosen[change.pair], tries_left=2 * chosen[change.pair].k)
            old = _old_job(change, new, diff.before, scratch)
            found.append(Duel(old, new, change.table, diff.compared, diff.alpha))
    return found


def _old_job(change: Change, new: Job, before: Before, scratch: Path) -> Job | None:
    """The base's prompt, `binds`, settings and artifact, stored under today's names."""
    was, past = before.pairs[change.pair], before.yardstick
    detector, cell = past.detectors[was.pair.detector], past.cells.get(was.pair.cell_id)
    if was.label or cell is None or detector.adapter is None or was.pair.axis not in cell.artifacts:
        return None
    detector = replace(detector, id=new.detector.id, adapter=_connected(detector.adapter, new.adapter))
    home = _laid_out(past, detector, scratch)
    return replace(job_for(change.pair, replace(cell, id=new.cell.id), detector, home, new.k), at_base=True)


def _connected(old: Known, new: Known) -> Known:
    """The same model has most likely only moved, or has a new key."""
    if isinstance(old, Server) and isinstance(new, Server) and type(old) is type(new) and old.model == new.model:
        return replace(old, **{key: getattr(new, key) for key in CONNECTION})
    return old


def _laid_out(past: Domain, detector: Detector, scratch: Path) -> Path:
    """`{detector_dir}` must hold the base's scripts, not today's."""
    tree = past.tree
    root = scratch / tree.root.relative_to(tree.top)
    home = root / detector.folder
    if not isinstance(detector.adapter, Command) or home.exists():
        return home
    names = [*tree.walk(detector.folder), *detector.binds]
    for entry in detector.adapter.own_files():
        try:
            names += expand(tree, detector.folder, entry)
        except RategateError:  # outside the repository, so the base has no copy
            continue
    paths = [tree.name(f"{detector.folder}/{name}") for name in names]
    files = {
        path: tree.read(path, limits.LOG_BYTES) for path in paths if tree.exists(path) and not tree.is_folder(path)
    }
    lay_out(root, files)
    for path in files:
        (root / path).chmod(0o755)
    return home
