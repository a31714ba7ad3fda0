"""Turn a reply into a line of evidence: its answer read, and no secret in it."""

import time
import uuid
from collections.abc import Callable

from msgspec.structs import replace

from rategate.domain.adapters import Command
from rategate.domain.findings import Finding
from rategate.domain.lines import RollLine, storable
from rategate.measure.adapters.reply import Reply
from rategate.measure.adapters.variables import spellings
from rategate.measure.answers.places import resolve
from rategate.measure.answers.reading import read_answer
from rategate.measure.plan import Job
from rategate.storage.parsing import sha256

ANSWER_KEPT = 4000  # characters; the findings are kept whole
CUT = "\n[... not stored ...]\n"
ERROR_KEPT = 500


def line_of(job: Job, reply: Reply, secrets: list[str], started: int, seconds: float) -> RollLine:
    clean = _cleaner(job, secrets)
    findings, raised, error = None, None, reply.error
    if error is None:
        try:
            said = read_answer(reply.text, job.adapter)
        except ValueError as unusable:
            error = str(unusable)
        else:
            if isinstance(said, bool):
                raised = said
            else:
                findings = tuple(_placed(_cleaned(finding, clean), job) for finding in said)
    return RollLine(
        id=uuid.uuid4().hex,
        cell_id=job.cell.id,
        artifact=job.pair.axis.side,
        provenance="rolled",
        prompt_sha256=sha256(job.request.prompt),
        artifact_sha256=job.request.artifact.sha256,
        settings_sha256=job.detector.settings_sha256,
        findings=findings,
        raised=raised,
        error=error and clean(error)[:ERROR_KEPT],
        model=reply.model and clean(reply.model)[:ERROR_KEPT],
        time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        started=started,
        answer=_shortened(clean(reply.text if reply.inner is None else reply.inner)),
        envelope=None if reply.inner is None else _shortened(clean(reply.text)),
        tokens_in=reply.tokens_in,
        tokens_out=reply.tokens_out,
        cost=reply.cost,
        seconds=round(seconds, 3),
    )


def _cleaned(finding: Finding, clean: Callable[[str], str]) -> Finding:
    fields = {}
    for name, value in (finding.fields or {}).items():
        fields[clean(name)] = clean(value) if isinstance(value, str) else value
    file = finding.file and clean(finding.file)
    return replace(finding, text=clean(finding.text), rule=clean(finding.rule), file=file, fields=fields or None)


def _placed(finding: Finding, job: Job) -> Finding:
    """In a folder, its path counts from that folder. A model that was never told the file's name can only guess it."""
    request = job.request
    if finding.file is None:
        return finding
    names = [name.removeprefix(f"{request.file}/") for name in request.artifact.files]
    is_command = isinstance(job.adapter, Command)
    if is_command and finding.file not in names and finding.file in job.detector.copy_names.values():
        return replace(finding, dropped=True)
    file = resolve(finding.file, request.file, names)
    told = is_command or request.file.encode() in request.text()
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
    sources = [str(job.cell.rule).encode(errors="replace"), *job.request.artifact.files.values()]
    return any(text.lower().encode(errors="replace") in source.lower() for source in sources)
