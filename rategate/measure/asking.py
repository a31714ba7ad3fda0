"""Ask the judge for what a roll's outcome lacks, and find the stored rolls that still wait for it.

The judge splits a review into findings, and says which findings match a cell's sentence. An answer that is not
well formed is no judgement, and never "no match": that would turn a broken judge into a green safe twin.
Each judgement is stored as it lands, so no question is paid for twice. An unusable answer leaves only its cost.
"""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import replace

from rategate.compare.before import before_at
from rategate.compare.effort import cost_of
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Evidence, Roll, storable
from rategate.gate.manifests import Adapter
from rategate.gate.model import CONTROLS, PLACE_CONTROL, SPLIT_CONTROL, Domain, Judge, Judgement, short_hash
from rategate.gate.outcome import (
    Doubt,
    Outcome,
    control_doubt,
    findings_of,
    outcome,
    sentence_of,
)
from rategate.gate.rules import Finding, Rule
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import Cause, Pair
from rategate.history.session import Session
from rategate.measure.adapters.call import Reply, Setup, redacted
from rategate.measure.answers.envelope import unwrap
from rategate.measure.answers.reading import filtered
from rategate.measure.calls import Calls
from rategate.measure.journal import now
from rategate.measure.plan import judge_of
from rategate.measure.questions import (
    CONTROL_REVIEW,
    TRUE_CONTROL,
    Question,
    controls,
    is_apart,
    question,
    read_matches,
    read_split,
)

TRIES = 3
WHY_KEPT = 1000  # characters
HOPELESS = 8  # questions in a row with no usable answer
NAME = "the judge"
T = TypeVar("T")


def judge_setup(judge: Judge, domain: Domain) -> Setup:
    return Setup(NAME, judge.adapter, domain.tree.root / domain.folder, is_judge=True)


class Questioner:
    """Puts any question to the judge, until it has an answer that can be read, or gives up."""

    def __init__(self, domain: Domain, calls: Calls) -> None:
        self.judge, self.calls = judge_of(domain), calls
        self.setup = judge_setup(self.judge, domain)
        self.given_up: dict[str, Cause] = {}  # the questions, with whose fault their last answer was
        self._in_vain = 0

    async def ask(
        self, asked: Question, read: Callable[[str], T], wasted: Callable[[Judgement], None]
    ) -> tuple[T, dict[str, Any], list[str]] | None:
        """Ask until `read` can use the answer, or return None.

        The result holds what `read` returned, the call's facts to store, and the secrets that the answer may echo.
        `wasted` is given the cost of each unusable answer.
        """
        spent = self.calls.spent
        for _ in range(TRIES):
            if spent.judge_failure or asked.artifact.sha256 in self.given_up:
                return None
            try:
                reply, secrets = await self.calls.call(self.setup, asked)
            except RategateError as failure:
                self.calls.may_start()  # the budget is the whole run's
                spent.judge_failure = failure
                return None
            spent.judge_calls += 1
            call = self._facts(reply)
            try:
                answer = read(self._text(reply))
            except ValueError as error:
                why = storable(redacted(str(error), secrets))
                if reply.answered or reply.lost:
                    wasted(Judgement(self.judge.hashes["match"], why=why[:WHY_KEPT], **call))
            else:
                self._in_vain = 0
                return answer, call, secrets
        self._give_up(asked, why, reply.cause)
        return None

    def _facts(self, reply: Reply) -> dict[str, Any]:
        tokens = {key: getattr(reply, key) for key in ("tokens_in", "tokens_cached", "tokens_to_cache", "tokens_out")}
        model, cost = reply.model and storable(reply.model), cost_of(self.judge.adapter, reply)
        return {"id": uuid.uuid4().hex, "time": now(), "model": model, "cost": cost} | tokens

    def _text(self, reply: Reply) -> str:
        if reply.error:
            raise ValueError(reply.error)
        adapter = self.judge.adapter
        text = unwrap(reply.text, adapter.output_path, adapter.allow_denials) if adapter.output_path else reply.text
        return text.removeprefix("\ufeff")

    def _give_up(self, asked: Question, why: str, cause: Cause) -> None:
        spent = self.calls.spent
        self.given_up[asked.artifact.sha256] = cause
        spent.judge_errors[why[:300]] += 1
        self._in_vain += 1
        if self._in_vain >= HOPELESS:
            what = f"the judge gave no usable answer to {HOPELESS} questions in a row"
            spent.judge_failure = RategateError(what, "put a stronger model, or room for more tokens, in judge.json")


class Asker(Questioner):
    """Asks what stored rolls need. A judge that fails stops no detector: the rolls are kept, to be judged later."""

    def __init__(self, domain: Domain, calls: Calls, store: Callable[[Judgement], None]) -> None:
        super().__init__(domain, calls)
        self.judgements, self.store = domain.judgements, store
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # so that nothing is asked twice

    async def complete(self, roll: Roll, rule: Rule | None, adapter: Adapter | None) -> Outcome:
        """Ask all that the roll still needs, and return its outcome. `adapter` is that of the roll's detector."""
        if outcome(roll, rule, self.judgements).doubt is Doubt.UNSPLIT and await self._control_split():
            await self._split(roll, adapter)
        if (sentence := sentence_of(rule)) and outcome(roll, rule, self.judgements).doubt is Doubt.UNCONTROLLED:
            await self.control(sentence)
        found = outcome(roll, rule, self.judgements)
        if sentence and found.doubt is Doubt.UNMATCHED and await self._control_place(sentence):
            findings = findings_of(roll, self.judgements)
            await self.match(sentence, [findings[position].text for position in found.others])
        return outcome(roll, rule, self.judgements)

    async def control(self, sentence: str) -> None:
        await self._match(sentence, controls(sentence))

    async def match(self, sentence: str, texts: list[str]) -> None:
        await self._match(sentence, {short_hash(text): text for text in texts})

    async def _control_place(self, sentence: str) -> bool:
        """Say whether the judge passes the controls in another order.

        A judge that always picks one position can pass a single order by luck.
        """
        texts = controls(sentence, moved=True)

        def passes(text: str) -> bool:
            return list(texts).index(TRUE_CONTROL) in read_matches(text, len(texts))[0]

        asked = question(self.judge.prompts["match"], flaw=sentence, findings=list(texts.values()))
        return await self._once(PLACE_CONTROL, "match", asked, passes)

    async def _control_split(self) -> bool:
        asked = question(self.judge.prompts["split"], review=CONTROL_REVIEW)
        return await self._once(SPLIT_CONTROL, "split", asked, lambda text: is_apart(read_split(text, CONTROL_REVIEW)))

    async def _once(self, control: str, task: str, asked: Question, passes: Callable[[str], bool]) -> bool:
        """Say whether the judge passes a control that is put to it only once."""

        def read(text: str) -> Judgement:
            return Judgement(self.judge.hashes[task], findings=(control,), matches=(0,) if passes(text) else ())

        async with self._turns.setdefault(control, asyncio.Lock()):
            if self.judgements.passed(control) is None:
                await self._ask(asked, read)
        return bool(self.judgements.passed(control))

    async def _match(self, sentence: str, texts: dict[str, str]) -> None:
        says = short_hash(sentence)
        async with self._turns.setdefault(says, asyncio.Lock()):
            new = {key: text for key, text in texts.items() if key not in self.judgements.matches[says]}
            if not new:
                return

            def read(text: str) -> Judgement:
                matches, why = read_matches(text, len(new))
                return Judgement(self.judge.hashes["match"], says, tuple(new), matches, why=why)

            await self._ask(question(self.judge.prompts["match"], flaw=sentence, findings=list(new.values())), read)

    async def _split(self, roll: Roll, adapter: Adapter | None) -> None:
        prose, review = str(roll.prose), roll.answer or ""

        def read(text: str) -> Judgement:
            split = read_split(text, review)
            if split and adapter:
                split = filtered(split, adapter)
            return Judgement(self.judge.hashes["split"], prose=prose, split=split)

        async with self._turns.setdefault(prose, asyncio.Lock()):
            if prose not in self.judgements.splits:
                await self._ask(question(self.judge.prompts["split"], review=review), read)

    async def _ask(self, asked: Question, read: Callable[[str], Judgement]) -> None:
        if answered := await self.ask(asked, read, self.store):
            line, call, secrets = answered
            verdicts = tuple(replace(one, why=redacted(one.why, secrets)[:WHY_KEPT]) for one in line.verdicts)
            self._keep(replace(line, why=redacted(line.why, secrets)[:WHY_KEPT], verdicts=verdicts, **call))

    def _keep(self, line: Judgement) -> None:
        self.store(line)
        self.judgements.add(line)


class Waiting(Struct, frozen=True):
    pair: Pair
    roll: Roll
    rule: Rule | None
    adapter: Adapter | None  # its detector's


def backlog(session: Session) -> list[Waiting]:
    """Return today's unjudged rolls, and those of the base if the session has one."""
    domain, counts = session.domain, session.counts
    waiting = []
    for tallies in (counts.rolled, counts.imported):
        bound = {}
        for pair, tally in tallies.items():
            if tally.unjudged:
                detector, cell = domain.detectors[pair.detector], domain.cells[pair.cell_id]
                bound[pair] = tally.provenance, detector.binding(cell, pair.axis, tally.provenance)
        for pair, rolls in Evidence(domain).behind(bound).items():
            rule, adapter = domain.cells[pair.cell_id].rule, domain.detectors[pair.detector].adapter
            waiting += [Waiting(pair, roll, rule, adapter) for roll in rolls]
    if domain.base is not None and domain.judge:
        waiting += _at_the_base(session.snapshot(), domain.base)
    return [one for one in waiting if doubt_of(one, domain)]


def doubt_of(one: Waiting, domain: Domain) -> Doubt | None:
    return outcome(one.roll, one.rule, domain.judgements).doubt


def questions_for(waiting: Sequence[Waiting], domain: Domain) -> list[Question]:
    """Return what the judge would be asked if every control passed. Unsplit prose is taken as one finding."""
    prompts, known = judge_of(domain).prompts, deepcopy(domain.judgements)
    asked = []
    for one in waiting:
        roll, sentence = one.roll, sentence_of(one.rule)
        if outcome(roll, one.rule, known).doubt is Doubt.UNSPLIT and roll.prose:
            if known.passed(SPLIT_CONTROL) is None:
                known.matches[""][SPLIT_CONTROL] = True
                asked.append(question(prompts["split"], review=CONTROL_REVIEW))
            known.splits[roll.prose] = (Finding(roll.answer or ""),)
            asked.append(question(prompts["split"], review=roll.answer or ""))
        if sentence is None:
            continue
        matched = known.matches[short_hash(sentence)]
        if control_doubt(matched, known) is Doubt.UNCONTROLLED:
            matched.update(CONTROLS)
            asked.append(question(prompts["match"], flaw=sentence, findings=list(controls(sentence).values())))
        found = outcome(roll, one.rule, known)
        if found.doubt is Doubt.UNMATCHED:
            if known.passed(PLACE_CONTROL) is None:
                known.matches[""][PLACE_CONTROL] = True
                asked.append(question(prompts["match"], flaw=sentence, findings=list(controls(sentence).values())))
            findings = findings_of(roll, known)
            texts = [findings[position].text for position in found.others]
            matched.update(dict.fromkeys(map(short_hash, texts), False))
            asked.append(question(prompts["match"], flaw=sentence, findings=texts))
    return asked


def _at_the_base(head: Snapshot, base: str) -> list[Waiting]:
    before = before_at(head, base)
    if before is None:
        return []
    routed = {*head.recall.expected, *head.precision.expected}
    pairs = [pair for pair, was in before.pairs.items() if was.tally.unjudged and pair in routed]
    waiting = []
    for pair, rolls in before.rolls(pairs).items():
        rule = before.yardstick.cells[before.pairs[pair].pair.cell_id].rule
        waiting += [Waiting(pair, roll, rule, before.versions[pair.detector].old.adapter) for roll in rolls]
    return waiting


def still_unjudged(waiting: list[Waiting], domain: Domain) -> dict[Doubt, list[str]]:
    """Return the cells that still have unjudged rolls, grouped by the reason."""
    left: dict[Doubt, dict[str, None]] = defaultdict(dict)
    for one in waiting:
        if doubt := doubt_of(one, domain):
            left[doubt][one.pair.cell_id] = None
    return {doubt: list(cells) for doubt, cells in left.items()}
