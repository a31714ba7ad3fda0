"""Make the calls, several at a time, and store each roll as it lands."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

from msgspec import Struct
from tqdm import tqdm

from rategate.domain.model import Domain
from rategate.errors import FileError, RategateError
from rategate.gate.outcome import Outcome, outcome
from rategate.measure.adapters.caller import AnyCaller, caller_for
from rategate.measure.adapters.cost import Budget
from rategate.measure.adapters.pace import Halt, Pace
from rategate.measure.journal import Journal, try_writing
from rategate.measure.lines import line_of
from rategate.measure.plan import Job
from rategate.measure.settle import Duel
from rategate.measure.spending import Spent

Step = Callable[[], Awaitable[None]]


class Effort(Struct, frozen=True):
    """How a run may spend."""

    notify: Callable[[str], None]
    workers: int = 8
    budget: Budget | None = None


class Run:
    """The calls for one domain. `spent` adds up what they came to."""

    def __init__(self, domain: Domain, effort: Effort) -> None:
        self.domain, self.effort = domain, effort
        self.spent = Spent()
        self._journal = Journal(domain)
        self._callers: dict[tuple[str, bool], AnyCaller] = {}
        self._retired: set[str] = set()  # the detectors whose old side cannot be called
        self._last_start = 0

    def fill(self, jobs: list[Job]) -> None:
        """Make each job's missing rolls."""
        wanting = [job for job in jobs if job.missing]
        self._execute([partial(self._fill, job) for job in wanting for _ in range(job.missing)], wanting, "roll")

    def settle(self, duels: list[Duel]) -> None:
        self._execute([partial(self._settle, duel) for duel in duels], [duel.new for duel in duels], "pair")

    async def _fill(self, job: Job) -> None:
        while job.tries_left and (await self._roll(job)).kind == "error":
            pass

    async def _settle(self, duel: Duel) -> None:
        while jobs := duel.next_jobs():
            for job in jobs:
                found = await (self._roll_old(job) if job.at_base else self._roll(job))
                if found is None:
                    return
                if found.kind != "error":
                    duel.count(job, found.kind == "good")

    async def _roll_old(self, job: Job) -> Outcome | None:
        """A model of the base may be retired. That leaves its pairs open, and stops no other."""
        name = job.detector.id
        if name in self._retired:
            return None
        try:
            return await self._roll(job)
        except (Halt, FileError):
            raise
        except RategateError as error:
            if name not in self._retired:
                self.effort.notify(f"the base's side cannot be rolled: {error.what}")
            self._retired.add(name)
            return None

    async def _roll(self, job: Job) -> Outcome:
        """Make one call, and store it."""
        self._may_start()
        job.tries_left -= 1
        caller = self._caller(job)
        started = self._last_start = max(self._last_start + 1, time.time_ns() // 1000)
        clock = time.monotonic()
        reply = await caller.call(job.request)
        line = line_of(job, reply, caller.secrets, started, time.monotonic() - clock)
        self._journal.add(job.detector.id, line)
        found = outcome(line, job.cell.rule)  # a finding that cannot be judged makes an error too
        self.spent.add(job, line, found)
        if self.effort.budget:
            self.effort.budget.add(job.setup, reply)
        if found.too_slow:
            raise RategateError(f"the cell {job.cell.id} cannot be judged: {found.why}", "take out its nested repeats")
        return found

    def _may_start(self) -> None:
        if self.spent.halt:
            raise self.spent.halt
        if self.effort.budget:
            self.effort.budget.check()

    def _caller(self, job: Job) -> AnyCaller:
        key = job.detector.id, job.at_base
        if key not in self._callers:
            pace = Pace(job.detector.id, self.effort.workers, self._may_start, self.effort.notify)
            self._callers[key] = caller_for(job.setup, pace)
        return self._callers[key]

    def _execute(self, steps: Sequence[Step], jobs: list[Job], unit: str) -> None:
        if not steps:
            return
        for detector in {job.detector.id for job in jobs}:
            try_writing(self.domain.tree, self.domain.rolls_folder(detector))
        self._journal = Journal(self.domain)
        with closing(self._journal), tqdm(total=len(steps), unit=unit, disable=None, leave=False) as bar:
            try:
                asyncio.run(self._all(steps, jobs, bar.update))
            except (asyncio.CancelledError, KeyboardInterrupt):
                raise KeyboardInterrupt("finished rolls are kept, and the same command makes the rest") from None

    async def _all(self, steps: Sequence[Step], jobs: list[Job], tick: Callable[[], object]) -> None:
        if this := asyncio.current_task():
            with suppress(NotImplementedError):  # Windows has no such signal
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
        for job in jobs:
            self._caller(job)  # a missing key must stop the run before any call is paid for
        queue = iter(steps)
        tasks = [asyncio.create_task(self._work(queue, tick)) for _ in range(min(self.effort.workers, len(steps)))]
        try:
            await asyncio.gather(*tasks)
        finally:  # the first fault stops every other call
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            while self._callers:
                await self._callers.popitem()[1].close()

    async def _work(self, queue: Iterator[Step], tick: Callable[[], object]) -> None:
        try:
            for step in queue:
                await step()
                tick()
        except Halt as halt:
            self.spent.halt = self.spent.halt or halt
