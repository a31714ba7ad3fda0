"""Turn a reply into a line of evidence: its answer read, and no secret in it."""

import uuid
from collections.abc import Callable

from msgspec.structs import replace

from rategate.domain.adapters import Command
from rategate.domain.findings import Finding
from rategate.domain.lines import RollLine, storable
from rategate.measure.adapters.reply import Reply
from rategate.measure.adapters.variables import spellings
from rategate.measure.answers.findings import cleaned
from rategate.measure.answers.places import resolve
from rategate.measure.answers.prose import prose_hash
from rategate.measure.answers.reading import read_answer
from rategate.measure.journal import now
from rategate.measure.plan import Job
from rategate.storage.parsing import sha256
from rategate.terms import Pair

ANSWER_KEPT = 4000  # characters; the findings are kept whole
CUT = "\n[... not stored ...]\n"
ERROR_KEPT = 500


def line_of(job: Job, reply: Reply, secrets: list[str], started: int, seconds: float) -> RollLine:
    clean, scene = _cleaner(job, secrets), job.cell.scene
    findings, raised, prose, error = None, None, None, reply.error
    whole = clean(reply.text)
    answer = whole if reply.inner is None else clean(reply.inner)
    if error is None:
        try:
            said = read_answer(reply.text, job.adapter)
        except ValueError as unusable:
            error = str(unusable)
        else:
            if isinstance(said, bool):
                raised = said
            elif isinstance(said, str):
                answer = clean(said)
                prose = prose_hash(answer, job.adapter)
            else:
                findings = tuple(_placed(cleaned(finding, clean), job) for finding in said)
    return RollLine(
        id=uuid.uuid4().hex,
        cell_id="" if scene else job.cell.id,
        scene=scene.id if scene else "",
        artifact=job.cell.scene_side(job.pair.axis) if scene else job.pair.axis.side,
        provenance="rolled",
        prompt_sha256=sha256(job.request.prompt),
        artifact_sha256=job.request.artifact.sha256,
        settings_sha256=job.detector.settings_sha256,
        findings=findings,
        prose=prose,
        raised=raised,
        error=error and clean(error)[:ERROR_KEPT],
        model=reply.model and clean(reply.model)[:ERROR_KEPT],
        time=now(),
        started=started,
        answer=answer if prose else _shortened(answer),
        envelope=None if answer == whole else _shortened(whole),
        tokens_in=reply.tokens_in,
        tokens_out=reply.tokens_out,
        cost=reply.cost,
        seconds=round(seconds, 3),
    )


def rolls_of(job: Job, line: RollLine) -> dict[Pair, RollLine]:
    """The line as a roll of each of the job's pairs."""
    rolls = line.for_cells([(pair.cell_id, pair.axis.side) for pair in job.cells]) if line.scene else [line]
    return dict(zip(job.cells, rolls, strict=True))


def _placed(finding: Finding, job: Job) -> Finding:
    """In a folder, its path counts from that folder. A model that was never told the file's name can only guess it."""
    request = job.request
    if finding.file is None:
        return finding
    names = request.names()
    is_command = isinstance(job.adapter, Command)
    if is_command and finding.file not in names and finding.file in job.detector.copy_names.values():
        return replace(finding, dropped=True, elsewhere=True)
    file = resolve(finding.file, request.file, names)
    told = is_command or request.stage is not None or request.file.encode() in request.text()
    return replace(finding, file=file, elsewhere=told and file is not None and file not in names)


def _shortened(answer: str) -> str:
    """Both ends are kept: after long reasoning, the answer proper comes last."""
    if len(answer) <= ANSWER_KEPT:
        return answer
    half = (ANSWER_KEPT - len(CUT)) // 2
    return answer[:half] + CUT + answer[-half:]


def _cleaner(job: Job, secrets: list[str]) -> Callable[[str], str]:
    """Make text fit to store: no key, and no lone surrogate."""

    def clean(text: str) -> str:
        for secret in secrets:
            if spellings(secret).search(text) and not _committed(secret, job):
                text = spellings(secret).sub("[redacted]", text)
        return storable(text)

    return clean


def _committed(text: str, job: Job) -> bool:
    """A word of the cell is no secret, and hiding it could turn a raised finding into a green roll."""
    sources = [str(cell.rule).encode(errors="replace") for cell in job.cells.values()]
    sources += [job.request.stage.diff] if job.request.stage else job.request.artifact.files.values()
    return any(text.lower().encode(errors="replace") in source.lower() for source in sources)
