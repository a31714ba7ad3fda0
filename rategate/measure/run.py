"""Make the rolls that jobs ask for, and store each as it lands."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import chain, zip_longest

from rategate.domain.lines import RollLine
from rategate.domain.model import Domain
from rategate.errors import FileError, RategateError
from rategate.gate.outcome import Outcome, outcome
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.adapters.pace import Halt
from rategate.measure.base.settle import Duel
from rategate.measure.calls import Calls, Effort, Step
from rategate.measure.dead_ends import Watch
from rategate.measure.journal import Journal, try_writing
from rategate.measure.judging.asking import Asker
from rategate.measure.judging.backlog import Waiting
from rategate.measure.lines import line_of, rolls_of
from rategate.measure.plan import Job
from rategate.recount.reasons import sentence_of
from rategate.terms import Pair


class Run:
    """The calls for one domain. `spent` adds up what they came to."""

    def __init__(self, domain: Domain, effort: Effort, apart: bool = False) -> None:
        """Rolls that are made `apart` go under rechecks/, where no record counts them, and stay in `landed`."""
        self.domain, self.apart = domain, apart
        self.landed: dict[Pair, list[RollLine]] = defaultdict(list)
        self.calls = Calls(effort)
        self.spent = self.calls.spent
        self._journal = Journal(domain)
        self._watch = Watch(())
        self._retired: set[str] = set()  # the detectors whose old side cannot be called
        self._last_start = 0

    def judge(self, waiting: list[Waiting]) -> None:
        """Rolls of different sentences go side by side."""
        by_sentence = defaultdict(list)
        for one in waiting:
            by_sentence[sentence_of(one.rule)].append(partial(self._judge, one))
        in_turn = chain.from_iterable(zip_longest(*by_sentence.values()))
        self._execute([step for step in in_turn if step], [], "roll", judged=True)

    def fill(self, jobs: list[Job], unproven: Collection[str] = ()) -> None:
        """Make each job's missing rolls. The `unproven` detectors have no usable roll yet, and may be stopped."""
        wanting = [job for job in jobs if job.missing]
        self._watch = Watch(job for job in wanting if job.detector.id in unproven)
        self._execute([partial(self._fill, job) for job in wanting for _ in range(job.missing)], wanting, "roll")

    def settle(self, duels: list[Duel]) -> None:
        self._execute(
            [partial(self._settle, duel) for duel in duels], [job for duel in duels for job in duel.jobs], "pair"
        )

    @cached_property
    def _asker(self) -> Asker:
        folder = f"{self.domain.folder}/judgements"
        try_writing(self.domain.tree, folder)
        return Asker(self.domain, self.calls, lambda line: self._journal.add(folder, line))

    async def _judge(self, one: Waiting) -> bool:
        await self._asker.complete(one.roll, one.rule, one.adapter)
        return False

    async def _fill(self, job: Job) -> bool:
        """Whether it must be tried again."""
        if not job.tries_left or job.detector.id in self.spent.dead_ends:
            return False
        outcomes = await self._roll_side(job)
        return outcomes is not None and job.must_repeat(outcomes)

    async def _settle(self, duel: Duel) -> bool:
        while jobs := duel.next_jobs():
            for job in jobs:
                outcomes = await self._roll_side(job)
                if outcomes is None or any(found.kind == "unjudged" for found in outcomes.values()):
                    return False
                duel.count(job, outcomes)
        return False

    async def _roll_side(self, job: Job) -> dict[Pair, Outcome] | None:
        """A model of the base may be retired. That leaves its pairs open, and stops no other."""
        if not job.at_base:
            return await self._roll(job)
        name = job.detector.id
        if name in self._retired:
            return None
        try:
            return await self._roll(job)
        except (Halt, FileError):
            raise
        except RategateError as error:
            if name not in self._retired:
                self.calls.effort.notify(f"the base's side cannot be rolled: {error.what}")
            self._retired.add(name)
            return None

    async def _roll(self, job: Job) -> dict[Pair, Outcome]:
        """Make one call, and store it."""
        self.calls.may_start()
        job.tries_left -= 1
        started = self._last_start = max(self._last_start + 1, time.time_ns() // 1000)
        clock = time.monotonic()
        reply, secrets = await self.calls.call(job.setup, job.request)
        line = line_of(job, reply, secrets, started, time.monotonic() - clock)
        self._journal.add(self._folder(job.detector.id), line)
        self.spent.calls += 1
        outcomes = {}
        for pair, roll in rolls_of(job, line).items():
            if self.apart:
                self.landed[pair].append(roll)
            outcomes[pair] = outcome(roll, job.cells[pair].rule, self.domain.judgements)
            if outcomes[pair].kind == "unjudged":
                outcomes[pair] = await self._asker.complete(roll, job.cells[pair].rule, job.adapter)
        best = min(outcomes.values(), key=lambda found: found.kind == "error")
        self.spent.add(job, line, best)
        if dead_end := self._watch.note(job, line, best):
            self.spent.dead_ends[job.detector.id] = dead_end
        for pair, found in outcomes.items():
            if found.too_slow:
                what = f"the cell {pair.cell_id} cannot be judged: {found.why}"
                raise RategateError(what, "take out its nested repeats")
        return outcomes

    def _folder(self, detector: str) -> str:
        return f"{self.domain.folder}/rechecks/{detector}" if self.apart else self.domain.rolls_folder(detector)

    def _execute(self, steps: Sequence[Step], jobs: list[Job], unit: str, judged: bool = False) -> None:
        if not steps:
            return
        setups = list({job.detector.id: job.setup for job in jobs if not job.at_base}.values())
        for setup in setups:
            try_writing(self.domain.tree, self._folder(setup.name))
        if judged or any(job.questions for job in jobs):
            setups.append(self._asker.setup)
        if self.calls.effort.budget:
            refuse_unpriced([*setups, *(job.setup for job in jobs if job.at_base)])
        self._journal = Journal(self.domain)
        with closing(self._journal):
            self.calls.execute(steps, setups, unit)
