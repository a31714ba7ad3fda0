"""Make calls, several at a time."""

import asyncio
import signal
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct
from tqdm import tqdm

from rategate.measure.adapters.caller import AnyCaller, Setup, caller_for
from rategate.measure.adapters.cost import Budget
from rategate.measure.adapters.pace import Halt, Pace
from rategate.measure.adapters.reply import Reply
from rategate.measure.adapters.request import Request
from rategate.measure.adapters.usage import with_usage
from rategate.measure.spending import Spent

Step = Callable[[], Awaitable[bool]]


class Effort(Struct, frozen=True):
    """How a run may spend."""

    notify: Callable[[str], None]
    workers: int = 8
    budget: Budget | None = None


class Calls:
    """Whoever is called, a detector or a judge: at its pace, within the budget, and until the first fault."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self.spent = Spent()
        self._callers: dict[tuple[str, bool], AnyCaller] = {}

    async def call(self, setup: Setup, request: Request) -> tuple[Reply, list[str]]:
        """The reply, and the secrets that it may echo."""
        self.may_start()
        caller = self._caller(setup)
        reply = with_usage(await caller.call(request), setup.adapter)
        self.spent.pay(setup.adapter, reply)
        if self.effort.budget:
            self.effort.budget.add(setup, reply, len(request.text()))
        return reply, caller.secrets

    def may_start(self) -> None:
        if self.spent.halt:
            raise self.spent.halt
        if self.effort.budget:
            self.effort.budget.check()

    def execute(self, steps: Sequence[Step], setups: Iterable[Setup], unit: str) -> None:
        """A step that asks for another try goes to the end of the queue."""
        with tqdm(total=len(steps), unit=unit, disable=None, leave=False) as bar:
            try:
                asyncio.run(self._all(deque(steps), setups, bar.update))
            except (asyncio.CancelledError, KeyboardInterrupt):
                raise KeyboardInterrupt("finished rolls are kept, and the same command makes the rest") from None

    def _caller(self, setup: Setup) -> AnyCaller:
        key = setup.name, setup.at_base
        if key not in self._callers:
            pace = Pace(setup.name, self.effort.workers, self.may_start, self.effort.notify)
            self._callers[key] = caller_for(setup, pace)
        return self._callers[key]

    async def _all(self, queue: deque[Step], setups: Iterable[Setup], tick: Callable[[], object]) -> None:
        if this := asyncio.current_task():
            with suppress(NotImplementedError):  # Windows has no such signal
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
        for setup in setups:
            self._caller(setup)  # a missing key must stop the run before any call is paid for
        tasks = [asyncio.create_task(self._work(queue, tick)) for _ in range(min(self.effort.workers, len(queue)))]
        try:
            await asyncio.gather(*tasks)
        finally:  # the first fault stops every other call
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            while self._callers:
                await self._callers.popitem()[1].close()

    async def _work(self, queue: deque[Step], tick: Callable[[], object]) -> None:
        try:
            while queue:
                step = queue.popleft()
                if await step():
                    queue.append(step)
                else:
                    tick()
        except Halt as halt:
            self.spent.halt = self.spent.halt or halt
