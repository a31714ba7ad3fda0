"""Make calls, several at a time, and add up what they came to.

Detectors and the judge are called through one queue, so one budget covers both. A halt, such as the end of the
budget, lets the calls under way finish, since they are paid for. Any other fault cancels them.
"""

import asyncio
import os
import signal
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence

from msgspec import Struct, field
from tqdm import tqdm

from rategate.compare.effort import cost_of
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Roll
from rategate.gate.outcome import Outcome
from rategate.gate.terms import Pair
from rategate.measure.adapters.call import AnyCaller, Reply, Request, Setup, caller_for, redacted
from rategate.measure.adapters.cost import Budget, with_envelope
from rategate.measure.adapters.pace import Halt, Pace
from rategate.measure.plan import Job

LONG_ANSWER = 80  # characters; shorter answers repeat by nature
ENDINGS = (signal.SIGTERM, signal.SIGHUP) if os.name == "posix" else ()  # these end a run as Ctrl-C does
Step = Callable[[], Awaitable[bool | None]]  # it returns True to ask for another try


class EarlyStop(Struct, frozen=True):
    why: str
    answer: str
    fix: str


class Spent(Struct):
    """What this run's calls came to."""

    calls: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = None  # of the calls that have a price, or state their cost
    lost: int = 0  # calls whose reply never came, so that their cost is unknown
    uncosted: Counter[str] = field(default_factory=Counter)  # the answered calls that `cost` leaves out, by whose
    denied: int = 0  # the tool calls that agents were refused
    judge_calls: int = 0
    judge_errors: Counter[str] = field(default_factory=Counter)  # the questions that got no usable answer
    judge_failure: RategateError | None = None  # why the judge is asked no more
    unweighed: list[str] = field(default_factory=list)  # why findings were left with no verdict
    early_stops: dict[str, EarlyStop] = field(default_factory=dict)  # the detectors that were stopped
    long_answers: dict[Pair, list[int]] = field(default_factory=lambda: defaultdict(list))  # as hashes
    halt: Halt | None = None  # why it ended early

    def pay(self, setup: Setup, reply: Reply) -> None:
        self.tokens_in += reply.tokens_in or 0
        self.tokens_out += reply.tokens_out or 0
        self.lost += reply.lost
        self.denied += reply.denied
        if (cost := cost_of(setup.adapter, reply)) is not None:
            self.cost = (self.cost or 0) + cost
        elif reply.answered and not reply.lost:
            self.uncosted[setup.name] += 1

    def add(self, job: Job, line: Roll, found: Outcome) -> None:
        if found.kind == "error":
            self.errors[found.why] += 1
        elif len(line.answer or "") >= LONG_ANSWER:
            self.long_answers[job.pair].append(hash(line.answer))

    def repeating(self) -> list[str]:
        """Return the detectors whose every long answer repeats exactly."""
        repeats = defaultdict(list)
        for pair, answers in self.long_answers.items():
            if len(answers) > 1:
                repeats[pair.detector].append(len(set(answers)) == 1)
        return [detector for detector, same in repeats.items() if all(same)]


class Effort(Struct, frozen=True):
    """How many calls a run may have under way, and how much it may spend."""

    workers: int = 8
    budget: Budget | None = None


class Calls:
    """Calls detectors and the judge, each at its own pace, within one budget, and until the first fault."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self.spent = Spent()
        self._callers: dict[tuple[str, bool], AnyCaller] = {}

    async def call(self, setup: Setup, request: Request) -> tuple[Reply, list[str]]:
        """Make one call. Return the reply, and the secrets that the reply may echo."""
        self.may_start()
        caller = self._caller(setup)
        reply = with_envelope(await caller.call(request), setup.adapter)
        self.spent.pay(setup, reply)
        if self.effort.budget:
            self.effort.budget.add(setup, reply, len(request.text()))
        if reply.error and reply.cause == "setup":
            fix = "mend its key, credit, model or program, and run the same command; this call is not counted"
            raise RategateError(f"{setup.name}: {redacted(reply.error, caller.secrets)}", fix)
        return reply, caller.secrets

    def may_start(self) -> None:
        if self.spent.halt:
            raise self.spent.halt
        if self.effort.budget:
            self.effort.budget.check()

    def execute(self, steps: Sequence[Step], setups: Iterable[Setup], unit: str) -> None:
        """Run the steps, several at a time. A step that asks for another try goes to the end of the queue."""
        handlers = {number: signal.getsignal(number) for number in ENDINGS}
        with tqdm(total=len(steps), unit=unit, disable=None, leave=False) as bar:
            try:
                asyncio.run(self._all(deque(steps), setups, bar.update))
            except (asyncio.CancelledError, KeyboardInterrupt):
                raise KeyboardInterrupt(f"finished {unit}s are kept, and the same command makes the rest") from None
            finally:  # asyncio leaves the defaults behind
                for number, handler in handlers.items():
                    signal.signal(number, handler)

    def _caller(self, setup: Setup) -> AnyCaller:
        key = setup.name, setup.at_base
        if key not in self._callers:
            pace = Pace(setup.name, self.effort.workers, self.may_start)
            self._callers[key] = caller_for(setup, pace)
        return self._callers[key]

    async def _all(self, queue: deque[Step], setups: Iterable[Setup], tick: Callable[[], object]) -> None:
        for number in ENDINGS:
            if (this := asyncio.current_task()) and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, this.cancel)
        for setup in setups:
            self._caller(setup)  # a missing key must stop the run before any call is paid for
        tasks = [asyncio.create_task(self._work(queue, tick)) for _ in range(min(self.effort.workers, len(queue)))]
        try:
            await asyncio.gather(*tasks)
        finally:  # the first fault stops every other call
            for task in tasks:
                if not task.cancelling():  # a second would cut its tidying short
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
