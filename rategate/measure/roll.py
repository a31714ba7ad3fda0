"""Make a plan's calls, several at a time, and store each roll as it lands."""

import asyncio
import signal
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, closing, suppress

from msgspec import Struct, field
from tqdm import tqdm

from rategate.domain.evidence import RollLine, storable
from rategate.domain.findings import Finding
from rategate.domain.manifests import OpenAIAdapter
from rategate.domain.model import Domain
from rategate.measure.answers import read_answer
from rategate.measure.call import Caller, Reply
from rategate.measure.journal import Journal
from rategate.measure.plan import Job, Plan
from rategate.storage.parsing import sha256
from rategate.terms import Pair, some

ANSWER_KEPT = 4000  # characters; the findings are kept whole
ERROR_KEPT = 500
LONG_ANSWER = 80  # shorter answers repeat by nature
SHORTEST_SECRET = 8


class Spent(Struct):
    calls: int = 0
    errors: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    long_answers: dict[Pair, list[str]] = field(default_factory=lambda: defaultdict(list))  # as hashes


def execute(domain: Domain, plan: Plan, workers: int) -> Spent:
    spent = Spent()
    if plan.calls:
        bar = tqdm(total=plan.calls, unit="roll", disable=None, leave=False)
        with closing(Journal(domain)) as journal, bar:
            try:
                asyncio.run(_run(plan, workers, journal, spent, bar.update))
            except asyncio.CancelledError:
                raise KeyboardInterrupt from None
    return spent


async def _run(plan: Plan, workers: int, journal: Journal, spent: Spent, tick: Callable[[], object]) -> None:
    callers: dict[str, Caller] = {}
    slots = (job for job in plan.jobs for _ in range(job.missing))

    async def work() -> None:
        for job in slots:
            while job.tries_left:
                job.tries_left -= 1
                if await _roll(job, callers[job.detector.id], journal, spent):
                    break
            tick()

    if this := asyncio.current_task():
        with suppress(NotImplementedError):  # Windows has no such signal
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    async with AsyncExitStack() as stack:
        for job in plan.jobs:
            if job.missing and job.detector.id not in callers:
                callers[job.detector.id] = _caller(job)
                stack.push_async_callback(callers[job.detector.id].close)
        tasks = [asyncio.create_task(work()) for _ in range(min(workers, plan.calls))]
        try:
            await asyncio.gather(*tasks)
        finally:  # the first fault stops every other call
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


def _caller(job: Job) -> Caller:
    if isinstance(job.adapter, OpenAIAdapter):
        from rategate.measure.chat import Chat

        return Chat(job.detector.id, job.adapter)
    from rategate.measure.command import Command

    return Command(job.detector, job.adapter)


async def _roll(job: Job, caller: Caller, journal: Journal, spent: Spent) -> bool:
    """Make one call and store it. Says whether it was usable."""
    started = time.monotonic()
    reply = await caller.call(job.request)
    line = _line(job, reply, _cleaner(job, caller.secrets), time.monotonic() - started)
    journal.add(job.detector.id, line)
    spent.calls += 1
    spent.errors += line.error is not None
    spent.tokens_in += reply.tokens_in or 0
    spent.tokens_out += reply.tokens_out or 0
    if line.error is None and len(reply.text) >= LONG_ANSWER:
        spent.long_answers[job.pair].append(sha256(reply.text.encode(errors="replace")))
    return line.error is None


def _line(job: Job, reply: Reply, clean: Callable[[str], str], seconds: float) -> RollLine:
    outcome, error = None, reply.error
    if error is None:
        try:
            outcome = read_answer(reply.text, job.adapter)
        except ValueError as unusable:
            error = str(unusable)
    findings = None
    if isinstance(outcome, tuple):
        findings = tuple(Finding(clean(found.text), clean(found.rule), found.cwe) for found in outcome)
    return RollLine(
        id=uuid.uuid4().hex,
        cell_id=job.cell.id,
        artifact=job.pair.axis.side,
        provenance="rolled",
        prompt_sha256=sha256(job.request.prompt),
        artifact_sha256=job.request.artifact.sha256,
        settings_sha256=job.detector.settings_sha256,
        findings=findings,
        raised=outcome if isinstance(outcome, bool) else None,
        error=error and clean(error)[:ERROR_KEPT],
        model=reply.model and clean(reply.model)[:ERROR_KEPT],
        time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        answer=clean(reply.text)[:ANSWER_KEPT],
        tokens_in=reply.tokens_in,
        tokens_out=reply.tokens_out,
        seconds=round(seconds, 3),
    )


def _cleaner(job: Job, secrets: list[str]) -> Callable[[str], str]:
    """Make text fit to store: no key, and no lone surrogate."""

    def clean(text: str) -> str:
        for secret in secrets:
            if len(secret) >= SHORTEST_SECRET and secret in text and not _committed(secret, job):
                text = text.replace(secret, "[redacted]")
        return storable(text)

    return clean


def _committed(text: str, job: Job) -> bool:
    """A word of the cell is no secret, and hiding it could turn a raised finding into a green roll."""
    sources = [str(job.cell.rule).encode(errors="replace"), *job.request.artifact.files.values()]
    return any(text.lower().encode(errors="replace") in source.lower() for source in sources)


def doubts(spent: Spent) -> Iterator[str]:
    """Signs that the rolls are not what their count suggests."""
    repeats: dict[str, list[bool]] = defaultdict(list)
    for pair, answers in spent.long_answers.items():
        if len(answers) > 1:
            repeats[pair.detector].append(len(set(answers)) == 1)
    if stuck := [detector for detector, same in repeats.items() if all(same)]:
        yield (
            f"every long answer of {some(stuck)} repeats exactly: a cache, or sampling that is off, "
            "makes k rolls worth one"
        )
