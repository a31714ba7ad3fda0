"""Make a plan's calls, several at a time, and store each roll as it lands."""

import asyncio
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, closing, suppress

from msgspec import Struct, field
from tqdm import tqdm

from rategate.domain.adapters.server import Server
from rategate.domain.rolls import RollLine
from rategate.errors import RategateError
from rategate.gate.outcome import outcome
from rategate.measure.cost import Budget, cost_of
from rategate.measure.journal import Journal, try_writing
from rategate.measure.lines import line_of
from rategate.measure.pace import Halt, Pace
from rategate.measure.plan import Job, Plan
from rategate.measure.request import Caller
from rategate.terms import Pair

LONG_ANSWER = 80  # shorter answers repeat by nature


class Spent(Struct):
    """What this run's calls came to."""

    calls: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = None  # of the detectors that have a price
    long_answers: dict[Pair, list[int]] = field(default_factory=lambda: defaultdict(list))  # as hashes
    halt: Halt | None = None  # why it ended early

    def add(self, job: Job, line: RollLine, error: str | None) -> None:
        self.calls += 1
        if job.adapter.price and line.tokens_in:
            self.cost = (self.cost or 0) + cost_of(job, line)
        self.tokens_in += line.tokens_in or 0
        self.tokens_out += line.tokens_out or 0
        if error is not None:
            self.errors[error] += 1
        elif len(line.answer or "") >= LONG_ANSWER:
            self.long_answers[job.pair].append(hash(line.answer))

    def repeating(self) -> list[str]:
        """The detectors whose every long answer repeats exactly."""
        repeats = defaultdict(list)
        for pair, answers in self.long_answers.items():
            if len(answers) > 1:
                repeats[pair.detector].append(len(set(answers)) == 1)
        return [detector for detector, same in repeats.items() if all(same)]


class Effort(Struct, frozen=True):
    """How a run may spend."""

    notify: Callable[[str], None]
    workers: int = 8
    budget: Budget | None = None


def execute(plan: Plan, effort: Effort) -> Spent:
    spent = Spent()
    if not plan.calls:
        return spent
    for detector in {job.detector.id for job in plan.jobs if job.missing}:
        try_writing(plan.domain.tree, plan.domain.rolls_folder(detector))
    bar = tqdm(total=plan.calls, unit="roll", disable=None, leave=False)
    with closing(Journal(plan.domain)) as journal, bar:
        try:
            asyncio.run(_Run(plan, effort, journal, spent, bar.update).all())
        except (asyncio.CancelledError, KeyboardInterrupt):
            raise KeyboardInterrupt("finished rolls are kept, and the same command makes the rest") from None
    return spent


class _Run(Struct):
    plan: Plan
    effort: Effort
    journal: Journal
    spent: Spent
    tick: Callable[[], object]
    callers: dict[str, Caller] = field(default_factory=dict)

    async def all(self) -> None:
        if this := asyncio.current_task():
            with suppress(NotImplementedError):  # Windows has no such signal
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
        slots = (job for job in self.plan.jobs for _ in range(job.missing))
        async with AsyncExitStack() as stack:
            for job in self.plan.jobs:
                if job.missing and job.detector.id not in self.callers:
                    self.callers[job.detector.id] = self._caller(job)
                    stack.push_async_callback(self.callers[job.detector.id].close)
            tasks = [asyncio.create_task(self._work(slots)) for _ in range(min(self.effort.workers, self.plan.calls))]
            try:
                await asyncio.gather(*tasks)
            finally:  # the first fault stops every other call
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _work(self, slots: Iterator[Job]) -> None:
        try:
            for job in slots:
                while job.tries_left and not await self._roll(job):
                    pass
                self.tick()
        except Halt as halt:
            self.spent.halt = self.spent.halt or halt

    async def _roll(self, job: Job) -> bool:
        """Make one call and store it. Says whether it was usable."""
        self._may_start()
        job.tries_left -= 1
        caller = self.callers[job.detector.id]
        started = time.monotonic()
        reply = await caller.call(job.request)
        line = line_of(job, reply, caller.secrets, time.monotonic() - started)
        self.journal.add(job.detector.id, line)
        found = outcome(line, job.cell.rule)  # a finding that cannot be judged makes an error too
        self.spent.add(job, line, found.why if found.kind == "error" else None)
        if self.effort.budget:
            self.effort.budget.add(job, line)
        if found.too_slow:
            raise RategateError(f"the cell {job.cell.id} cannot be judged: {found.why}", "take out its nested repeats")
        return found.kind != "error"

    def _may_start(self) -> None:
        if self.spent.halt:
            raise self.spent.halt
        if self.effort.budget:
            self.effort.budget.check()

    def _caller(self, job: Job) -> Caller:
        if isinstance(job.adapter, Server):
            from rategate.measure.server import ServerCaller

            pace = Pace(job.detector.id, self.effort.workers, self._may_start, self.effort.notify)
            return ServerCaller(job.detector.id, job.adapter, pace)
        from rategate.measure.process import ProcessCaller

        return ProcessCaller(job.detector, job.adapter, self.plan.domain.tree.root / job.detector.folder)
