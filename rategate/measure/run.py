"""Make the rolls that jobs ask for, have the judge read them, and store each as it lands.

A new detector is often set up wrongly, and every answer then fails in the same way. Such a detector is stopped
early, before the whole corpus is paid for, with the name of the setting that would read its answers.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import chain, zip_longest

from rategate.gate.errors import FileError, RategateError
from rategate.gate.evidence import Roll
from rategate.gate.model import WEIGH_CONTROL
from rategate.gate.outcome import Outcome, outcome, sentence_of
from rategate.gate.terms import Pair, plural
from rategate.history.session import Session
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.adapters.pace import Halt
from rategate.measure.asking import Waiting
from rategate.measure.calls import Calls, EarlyStop, Effort, Step
from rategate.measure.journal import Journal, line_of, rolls_of, try_writing
from rategate.measure.plan import Job, OpenArtifact
from rategate.measure.weighing import CANNOT_WEIGH, Unweighed, Weigher, diff_of

log = logging.getLogger("rategate")
ENOUGH_ALIKE = 8  # answers


class Run:
    """The calls for one domain. `spent` adds up what they came to."""

    def __init__(self, session: Session, effort: Effort, apart: bool = False) -> None:
        """With `apart`, rolls are stored under rechecks/, where no record counts them, and are kept in `landed`."""
        self.session, self.domain, self.apart = session, session.domain, apart
        self.landed: dict[Pair, list[Roll]] = defaultdict(list)
        self.calls = Calls(effort)
        self.spent = self.calls.spent
        self._journal = Journal(session.tree)
        self._watch = Watch(())
        self._retired: set[str] = set()  # the detectors whose old side cannot be called
        self._without_diff: set[str] = set()  # the artifacts that cannot be weighed, however often one asks
        self._last_start = 0
        self._has_regressed = False  # one pair is enough to make the change red, so settling ends there

    def judge(self, waiting: list[Waiting]) -> None:
        """Have the judge read stored rolls. Sentences take turns, since the questions on one sentence form a queue."""
        by_sentence = defaultdict(list)
        for one in waiting:
            by_sentence[sentence_of(one.rule)].append(partial(self._judge, one))
        in_turn = chain.from_iterable(zip_longest(*by_sentence.values()))
        self._execute([step for step in in_turn if step], [], "roll", needs_judge=True)

    def weigh(self, waiting: list[Unweighed]) -> None:
        """Have the judge weigh stored findings. What it leaves unweighed is noted in `spent`, and fails nothing."""
        judgements, notes = self.domain.judgements, self.spent.unweighed
        notes.clear()
        try:
            if judgements.passed(WEIGH_CONTROL) is not False:
                self._execute([partial(self._weigh, one) for one in waiting], [], "artifact", needs_judge=True)
        except FileError:
            raise
        except RategateError as failure:  # it has no key, or under a budget no price
            self.spent.judge_failure = failure
        asked = [one for one in waiting if one.sha256 not in self._without_diff]
        left = sum(not judgements.weight(one.sha256, text) for one in asked for text in one.texts)
        if left and judgements.passed(WEIGH_CONTROL) is False:
            notes.append(CANNOT_WEIGH)
        elif left:
            notes.append(f"{plural(left, 'finding')} still unweighed; {self.domain.command('judge')} asks again")

    def fill(self, jobs: list[Job], unproven: Collection[str] = ()) -> None:
        """Make each job's missing rolls. The `unproven` detectors have no usable roll yet, and may be stopped."""
        wanting = [job for job in jobs if job.missing]
        self._watch = Watch(job for job in wanting if job.detector.id in unproven)
        self._execute([partial(self._fill, job) for job in wanting for _ in range(job.missing)], wanting, "roll")

    def settle(self, open_artifacts: list[OpenArtifact]) -> None:
        steps = [partial(self._settle, artifact) for artifact in open_artifacts]
        self._execute(steps, [job for artifact in open_artifacts for job in artifact.jobs], "pair")

    @cached_property
    def _asker(self) -> Weigher:
        folder = f"{self.domain.folder}/judgements"
        try_writing(self.domain.tree, folder)
        return Weigher(self.domain, self.calls, lambda line: self._journal.add(folder, line))

    async def _judge(self, one: Waiting) -> None:
        await self._asker.complete(one.roll, one.rule, one.adapter)

    async def _weigh(self, one: Unweighed) -> None:
        if not await self._asker.passes_control():
            return
        try:
            diff = diff_of(one.cell, one.axis, one.detector, self.domain.tree)
        except RategateError as error:
            self._without_diff.add(one.sha256)
            self.spent.unweighed.append(f"{(one.cell.scene or one.cell).id} is not weighed: {error}")
        else:
            await self._asker.weigh(one.sha256, diff, one.texts)

    async def _fill(self, job: Job) -> bool:
        """Make one roll, and say whether it must be tried again."""
        if not job.tries_left or job.detector.id in self.spent.early_stops:
            return False
        outcomes = await self._roll_side(job)
        return outcomes is not None and job.must_repeat(outcomes)

    async def _settle(self, artifact: OpenArtifact) -> None:
        while not self._has_regressed and (jobs := artifact.next_jobs()):
            for job in jobs:
                outcomes = await self._roll_side(job)
                if outcomes is None or any(found.kind == "unjudged" for found in outcomes.values()):
                    return
                artifact.count(job, outcomes)
            self._has_regressed |= bool(artifact.pairs_that_are("regressed"))

    async def _roll_side(self, job: Job) -> dict[Pair, Outcome] | None:
        """Make one roll, or return None if the base's model is retired.

        That leaves its pairs open, and stops no other.
        """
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
                log.info("the base's side cannot be rolled: %s", error.what)
            self._retired.add(name)
            return None

    async def _roll(self, job: Job) -> dict[Pair, Outcome]:
        """Make one call, and store it."""
        self.calls.may_start()
        job.tries_left -= 1
        started = self._last_start = max(self._last_start + 1, time.time_ns() // 1000)
        clock = time.monotonic()
        reply, secrets = await self.calls.call(job.setup, job.request)
        line, fix = line_of(job, reply, secrets, started, time.monotonic() - clock)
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
        if reply.answered and (early_stop := self._watch.note(job, line, best, fix)):
            self.spent.early_stops[job.detector.id] = early_stop
        for pair, found in outcomes.items():
            if found.too_slow:
                what = f"the cell {pair.cell_id} cannot be judged: {found.why}"
                raise RategateError(what, "take out its nested repeats")
        return outcomes

    def _folder(self, detector: str) -> str:
        return f"{self.domain.folder}/rechecks/{detector}" if self.apart else self.domain.rolls_folder(detector)

    def _execute(self, steps: Sequence[Step], jobs: list[Job], unit: str, needs_judge: bool = False) -> None:
        if not steps:
            return
        setups = list({job.detector.id: job.setup for job in jobs if not job.at_base}.values())
        for setup in setups:
            try_writing(self.domain.tree, self._folder(setup.name))
        if needs_judge or any(job.questions for job in jobs):
            setups.append(self._asker.setup)
        if self.calls.effort.budget:
            refuse_unpriced([*setups, *(job.setup for job in jobs if job.at_base)])
        self._journal = Journal(self.session.tree)
        with closing(self._journal):
            self.calls.execute(steps, setups, unit)
        if self._journal.files:
            self.session.evidence_changed()


class Watch:
    """Watches the first answers of each detector that has no usable roll under its hashes."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self.cells: dict[str, set[str]] = defaultdict(set)  # of each detector that is still watched
        self.answers: dict[str, list[tuple[str, str]]] = defaultdict(list)  # the reason and the cell of each
        for job in jobs:
            self.cells[job.detector.id].add(job.cell.id)

    def note(self, job: Job, line: Roll, found: Outcome, fix: str | None) -> EarlyStop | None:
        """Note an answer, and return why to stop the detector once enough have failed alike.

        They must come from two cells, where there are two, since a single cell may itself be at fault.
        """
        name = job.detector.id
        if name not in self.cells or (found.kind == "error" and found.cause != "answer"):
            return None
        self.answers[name].append((found.why.partition(":")[0], job.cell.id))
        reasons, cells = map(set, zip(*self.answers[name], strict=True))
        if found.kind != "error" or len(reasons) > 1:
            del self.cells[name]
        elif len(self.answers[name]) >= ENOUGH_ALIKE and len(cells) >= min(2, len(self.cells[name])):
            del self.cells[name]
            return EarlyStop(found.why, line.answer or "", f"in {job.detector.folder}, {fix or _likely_fix(line)}")
        return None


def _likely_fix(line: Roll) -> str:
    """Name the change to the detector that would make an answer usable, where its error names none."""
    if line.findings:  # they were read, so they lack what the cell's rule asks about
        return 'ask for each finding\'s place in the prompt, and set "line_numbers": true'
    if line.raised:  # a verdict cannot say which of a scene's flaws it means
        return 'set "output": "findings" or "prose"'
    return "mend the prompt, or set `output` and `output_path` to the form that it answers in"
