"""Ask the judge for what a roll's outcome lacks, and store each judgement as it lands."""

import asyncio
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from msgspec.structs import replace

from rategate.domain.adapters import Adapter
from rategate.domain.judgements import Judge, short_hash
from rategate.domain.lines import JudgementLine, RollLine, storable
from rategate.domain.model import Domain
from rategate.domain.rules import Rule
from rategate.errors import FileError, RategateError
from rategate.gate.outcome import UNCONTROLLED, UNMATCHED, UNSPLIT, Outcome, outcome
from rategate.measure.adapters.caller import Setup
from rategate.measure.adapters.reply import Reply
from rategate.measure.adapters.variables import redacted
from rategate.measure.answers.envelope import unwrap
from rategate.measure.answers.extraction import json_and_prose
from rategate.measure.answers.keep import filtered
from rategate.measure.calls import Calls
from rategate.measure.journal import now
from rategate.measure.judging.questions import Question, controls, question, read_matches, read_split
from rategate.recount.reasons import findings_of, sentence_of
from rategate.wording import A_JUDGE

TRIES = 3
WHY_KEPT = 1000  # characters
HOPELESS = 8  # questions in a row with no usable answer
NAME = "the judge"


def judge_of(domain: Domain) -> Judge:
    if domain.judge is None:
        raise FileError(f"{domain.folder}/judge.json", "is missing, and `says` and prose need a judge", A_JUDGE)
    return domain.judge


class Asker:
    """A judge that fails stops no detector: the rolls are kept, to be judged later."""

    def __init__(self, domain: Domain, calls: Calls, store: Callable[[JudgementLine], None]) -> None:
        self.judge, self.judgements = judge_of(domain), domain.judgements
        self.calls, self.store = calls, store
        self.setup = Setup(NAME, self.judge.adapter, domain.tree.root / domain.folder)
        self._given_up: set[str] = set()
        self._in_vain = 0
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # so that nothing is asked twice

    async def complete(self, roll: RollLine, rule: Rule | None, adapter: Adapter | None) -> Outcome:
        """The roll's outcome, once the judge has said all that it can. `adapter` is its detector's."""
        if outcome(roll, rule, self.judgements).why == UNSPLIT:
            await self._split(roll, adapter)
        if (sentence := sentence_of(rule)) and outcome(roll, rule, self.judgements).why == UNCONTROLLED:
            await self.control(sentence)
        found = outcome(roll, rule, self.judgements)
        if sentence and found.why == UNMATCHED:
            findings = findings_of(roll, self.judgements)
            await self.match(sentence, [findings[position].text for position in found.others])
        return outcome(roll, rule, self.judgements)

    async def control(self, sentence: str) -> None:
        await self._match(sentence, controls(sentence))

    async def match(self, sentence: str, texts: list[str]) -> None:
        await self._match(sentence, {short_hash(text): text for text in texts})

    async def _match(self, sentence: str, texts: dict[str, str]) -> None:
        says = short_hash(sentence)
        async with self._turns.setdefault(says, asyncio.Lock()):
            new = {key: text for key, text in texts.items() if key not in self.judgements.verdicts[says]}
            if not new:
                return

            def read(document: Any) -> JudgementLine:
                matches, why = read_matches(document, len(new))
                return JudgementLine(self.judge.hashes["match"], says, tuple(new), matches, why=why)

            await self._ask(question(self.judge.prompts["match"], flaw=sentence, findings=list(new.values())), read)

    async def _split(self, roll: RollLine, adapter: Adapter | None) -> None:
        prose, review = str(roll.prose), roll.answer or ""

        def read(document: Any) -> JudgementLine:
            split = read_split(document, review)
            if split and adapter:
                split = filtered(split, adapter)
            return JudgementLine(self.judge.hashes["split"], prose=prose, split=split)

        async with self._turns.setdefault(prose, asyncio.Lock()):
            if prose not in self.judgements.splits:
                await self._ask(question(self.judge.prompts["split"], review=review), read)

    async def _ask(self, asked: Question, read: Callable[[Any], JudgementLine]) -> None:
        spent = self.calls.spent
        for _ in range(TRIES):
            if spent.judge_failure or asked.artifact.sha256 in self._given_up:
                return
            try:
                reply, secrets = await self.calls.call(self.setup, asked)
            except RategateError as failure:
                self.calls.may_start()  # the budget is the whole run's
                spent.judge_failure = failure
                return
            spent.judge_calls += 1
            try:
                line = read(self._document(reply))
            except ValueError as error:
                why = redacted(str(error), secrets)
            else:
                self._keep(
                    replace(
                        line,
                        why=redacted(line.why, secrets)[:WHY_KEPT],
                        model=reply.model and storable(reply.model),
                        time=now(),
                    )
                )
                return
        self._give_up(asked, why)

    def _document(self, reply: Reply) -> Any:
        if reply.error:
            raise ValueError(reply.error)
        adapter = self.judge.adapter
        text = unwrap(reply.text, adapter.output_path, adapter.allow_denials) if adapter.output_path else reply.text
        return json_and_prose(text.removeprefix("\ufeff"))[0]

    def _keep(self, line: JudgementLine) -> None:
        self.store(line)
        self.judgements.add(line)
        self._in_vain = 0

    def _give_up(self, asked: Question, why: str) -> None:
        spent = self.calls.spent
        self._given_up.add(asked.artifact.sha256)
        spent.judge_errors[why[:300]] += 1
        self._in_vain += 1
        if self._in_vain >= HOPELESS:
            what = f"the judge gave no usable answer to {HOPELESS} questions in a row"
            spent.judge_failure = RategateError(what, "put a stronger model, or room for more tokens, in judge.json")
