"""Make a plan's calls, several at a time, and store each roll as it lands."""

import asyncio
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AsyncExitStack, closing, suppress

from msgspec import Struct, field
from tqdm import tqdm

from rategate.domain.adapters.server import Server
from rategate.domain.rolls import RollLine
from rategate.measure.journal import Journal
from rategate.measure.lines import line_of
from rategate.measure.plan import Job, Plan
from rategate.measure.request import Caller
from rategate.storage.tree import Tree
from rategate.terms import Pair

LONG_ANSWER = 80  # shorter answers repeat by nature


class Spent(Struct):
    """What this run's calls came to."""

    calls: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    tokens_in: int = 0
    tokens_out: int = 0
    long_answers: dict[Pair, list[int]] = field(default_factory=lambda: defaultdict(list))  # as hashes

    def add(self, pair: Pair, line: RollLine) -> None:
        self.calls += 1
        self.tokens_in += line.tokens_in or 0
        self.tokens_out += line.tokens_out or 0
        if line.error is not None:
            self.errors[line.error] += 1
        elif len(line.answer or "") >= LONG_ANSWER:
            self.long_answers[pair].append(hash(line.answer))

    def repeating(self) -> list[str]:
        """The detectors whose every long answer repeats exactly."""
        repeats = defaultdict(list)
        for pair, answers in self.long_answers.items():
            if len(answers) > 1:
                repeats[pair.detector].append(len(set(answers)) == 1)
        return [detector for detector, same in repeats.items() if all(same)]


def execute(plan: Plan, workers: int) -> Spent:
    spent = Spent()
    if plan.calls:
        bar = tqdm(total=plan.calls, unit="roll", disable=None, leave=False)
        with closing(Journal(plan.domain)) as journal, bar:
            try:
                asyncio.run(_run(plan, workers, journal, spent, bar.update))
            except (asyncio.CancelledError, KeyboardInterrupt):
                raise KeyboardInterrupt("finished rolls are kept, and the same command makes the rest") from None
    return spent


async def _run(plan: Plan, workers: int, journal: Journal, spent: Spent, tick: Callable[[], object]) -> None:
    callers: dict[str, Caller] = {}
    slots = (job for job in plan.jobs for _ in range(job.missing))

    async def work() -> None:
        for job in slots:
            while job.tries_left:
                job.tries_left -= 1
                line = await _roll(job, callers[job.detector.id])
                journal.add(job.detector.id, line)
                spent.add(job.pair, line)
                if line.error is None:
                    break
            tick()

    if this := asyncio.current_task():
        with suppress(NotImplementedError):  # Windows has no such signal
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    async with AsyncExitStack() as stack:
        for job in plan.jobs:
            if job.missing and job.detector.id not in callers:
                callers[job.detector.id] = _caller(job, plan.domain.tree)
                stack.push_async_callback(callers[job.detector.id].close)
        tasks = [asyncio.create_task(work()) for _ in range(min(workers, plan.calls))]
        try:
            await asyncio.gather(*tasks)
        finally:  # the first fault stops every other call
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


def _caller(job: Job, tree: Tree) -> Caller:
    if isinstance(job.adapter, Server):
        from rategate.measure.server import ServerCaller

        return ServerCaller(job.detector.id, job.adapter)
    from rategate.measure.process import ProcessCaller

    return ProcessCaller(job.detector, job.adapter, tree.root / job.detector.folder)


async def _roll(job: Job, caller: Caller) -> RollLine:
    started = time.monotonic()
    reply = await caller.call(job.request)
    return line_of(job, reply, caller.secrets, time.monotonic() - started)
