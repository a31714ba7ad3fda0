"""Turn each reply into a line of evidence, with its answer read and no secret in it, and store it as it lands.

A run writes only new files, so two branches never conflict, and a killed run loses no finished roll.
git may take a file away while it is open, as `stash -u` does. The run then goes on in a new one, and at
its end stores again whatever has not come back.
"""

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from rategate.gate import limits
from rategate.gate.evidence import Roll, encode, storable
from rategate.gate.manifests import Program
from rategate.gate.model import Judgement
from rategate.gate.rules import Finding
from rategate.gate.terms import Pair
from rategate.gate.tree import Tree
from rategate.history.writing import store_file, writing
from rategate.measure.adapters.call import Reply, spellings
from rategate.measure.answers.findings import cleaned, resolve
from rategate.measure.answers.reading import prose_hash, read_answer
from rategate.measure.answers.unusable import Unusable
from rategate.measure.plan import Job

ANSWER_KEPT = 4000  # characters; the findings are kept whole
CUT = "\n[... not stored ...]\n"
ERROR_KEPT = 500


class _File(NamedTuple):
    folder: str
    name: str
    path: Path
    stream: FileIO

    def in_place(self) -> bool:
        try:
            return os.path.samestat(self.path.stat(), os.fstat(self.stream.fileno()))
        except OSError:
            return False


class Journal:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.files: list[_File] = []
        self.latest: dict[str, _File] = {}

    def add(self, folder: str, value: Roll | Judgement) -> None:
        """Append one line. If the write fails, remove the half line and raise."""
        file = self.latest.get(folder)
        if file is None or not file.in_place() or file.stream.tell() > limits.LOG_BYTES // 4:
            file = self._open(folder)
        line, end = encode([value]), file.stream.tell()
        with writing(file.name):
            try:
                while line:
                    line = line[file.stream.write(line) :]
            except OSError:
                file.stream.seek(file.stream.truncate(end))
                raise

    def close(self) -> None:
        for file in self.files:
            with writing(file.name), file.stream:
                os.fsync(file.stream.fileno())
                if not file.in_place():
                    self._store_again(file)

    def _open(self, folder: str) -> _File:
        name = f"{folder}/{new_stem()}.jsonl"
        path = Path(self.tree.locate(name))
        with writing(name):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = self.latest[folder] = _File(folder, name, path, FileIO(path, "x+"))
        self.files.append(file)
        return file

    def _store_again(self, file: _File) -> None:
        file.stream.seek(0)
        back = set(file.path.read_bytes().splitlines()) if file.path.is_file() else set()
        missing = [line + b"\n" for line in file.stream.readall().splitlines() if line not in back]
        if missing:
            store_file(self.tree, f"{file.folder}/{new_stem()}.jsonl", b"".join(missing))


def try_writing(tree: Tree, folder: str) -> None:
    """Raise now if the folder cannot be written, before the first calls are paid for."""
    path = Path(tree.locate(folder))
    probe = path / f".{os.urandom(6).hex()}.tmp"
    is_new = not path.exists()
    with writing(folder):
        path.mkdir(parents=True, exist_ok=True)
        try:
            probe.write_bytes(b"\n")
        finally:
            probe.unlink(missing_ok=True)
    if is_new:
        with suppress(OSError):  # another shard may be using it by now
            os.removedirs(path)


def new_stem() -> str:
    """Return a file name that sorts after every earlier one, even within one second."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{os.urandom(4).hex()}"


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def line_of(job: Job, reply: Reply, secrets: list[str], started: int, seconds: float) -> tuple[Roll, str | None]:
    """Return the line to store, and the cure for an unusable answer if one is known."""
    clean, scene = _cleaner(job, secrets), job.cell.scene
    findings, raised, prose = None, None, None
    error, fix = reply.error, reply.fix
    whole = clean(reply.text)
    answer = whole if reply.inner is None else clean(reply.inner)
    if error is None:
        try:
            said = read_answer(reply.text, job.adapter)
        except ValueError as unusable:
            error = str(unusable)
            fix = unusable.fix if isinstance(unusable, Unusable) else None
        else:
            if isinstance(said, bool):
                raised = said
            elif isinstance(said, str):
                answer = clean(said)
                prose = prose_hash(answer, job.adapter)
            else:
                findings = tuple(_placed(cleaned(finding, clean), job) for finding in said)
    kept = whole if prose and reply.inner is None else _shortened(whole)  # of prose, the reasoning too
    line = Roll(
        id=uuid.uuid4().hex,
        cell_id="" if scene else job.cell.id,
        scene=scene.id if scene else "",
        artifact=job.cell.scene_side(job.pair.axis) if scene else job.pair.axis.side,
        provenance="rolled",
        prompt_sha256=str(job.detector.prompt_sha256),
        artifact_sha256=job.request.artifact.sha256,
        settings_sha256=job.detector.settings_sha256,
        findings=findings,
        prose=prose,
        raised=raised,
        error=error and clean(error)[:ERROR_KEPT],
        cause=(reply.cause if reply.error else "answer") if error else None,
        model=reply.model and clean(reply.model)[:ERROR_KEPT],
        version=reply.version,
        denied=reply.denied or None,
        time=now(),
        started=started,
        answer=answer if prose else _shortened(answer),
        envelope=None if answer == whole else kept,
        tokens_in=reply.tokens_in,
        tokens_cached=reply.tokens_cached,
        tokens_to_cache=reply.tokens_to_cache,
        tokens_out=reply.tokens_out,
        cost=reply.cost,
        seconds=round(seconds, 3),
    )
    return line, fix


def rolls_of(job: Job, line: Roll) -> dict[Pair, Roll]:
    """Return the line as a roll of each of the job's pairs."""
    rolls = line.for_cells([(pair.cell_id, pair.axis.side) for pair in job.cells]) if line.scene else [line]
    return dict(zip(job.cells, rolls, strict=True))


def _placed(finding: Finding, job: Job) -> Finding:
    """Give a finding the path that the cell's rule knows.

    A finding counts as being in another file only if the model was given the file's name, since otherwise it can only
    guess.
    """
    request = job.request
    if finding.file is None:
        return finding
    names = request.names()
    is_program = isinstance(job.adapter, Program)
    if is_program and finding.file not in names and finding.file in job.detector.copy_names.values():
        return replace(finding, dropped=True, elsewhere=True)
    file = resolve(finding.file, request.file, names)
    knew_name = is_program or request.stage is not None or request.file.encode() in request.text()
    return replace(finding, file=file, elsewhere=knew_name and file is not None and file not in names)


def _shortened(answer: str) -> str:
    """Cut the middle out of a long answer. The end stays, because the answer proper follows the reasoning."""
    if len(answer) <= ANSWER_KEPT:
        return answer
    half = (ANSWER_KEPT - len(CUT)) // 2
    return answer[:half] + CUT + answer[-half:]


def _cleaner(job: Job, secrets: list[str]) -> Callable[[str], str]:
    """Return a function that makes text fit to store, with no key and no lone surrogate in it."""

    def clean(text: str) -> str:
        for secret in secrets:
            if spellings(secret).search(text) and not _committed(secret, job):
                text = spellings(secret).sub("[redacted]", text)
        return storable(text)

    return clean


def _committed(text: str, job: Job) -> bool:
    """Say whether the cell itself holds this text.

    Then it is no secret, and hiding it could turn a raised finding into a green roll.
    """
    sources = [str(cell.rule).encode(errors="replace") for cell in job.cells.values()]
    sources += [job.request.stage.diff] if job.request.stage else job.request.artifact.files.values()
    return any(text.lower().encode(errors="replace") in source.lower() for source in sources)
