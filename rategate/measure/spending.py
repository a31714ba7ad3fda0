"""What a run's calls came to."""

from collections import Counter, defaultdict

from msgspec import Struct, field

from rategate.domain.adapters import Adapter
from rategate.domain.lines import RollLine
from rategate.errors import RategateError
from rategate.gate.outcome import Outcome
from rategate.measure.adapters.cost import cost_of
from rategate.measure.adapters.pace import Halt
from rategate.measure.adapters.reply import Reply
from rategate.measure.dead_ends import DeadEnd
from rategate.measure.plan import Job
from rategate.terms import Pair

LONG_ANSWER = 80  # characters; shorter answers repeat by nature


class Spent(Struct):
    """What this run's calls came to."""

    calls: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = None  # of the calls that have a price, or state their cost
    lost: int = 0  # calls whose reply never came, so that their cost is unknown
    judge_calls: int = 0
    judge_errors: Counter[str] = field(default_factory=Counter)  # the questions that got no usable answer
    judge_failure: RategateError | None = None  # why the judge is asked no more
    dead_ends: dict[str, DeadEnd] = field(default_factory=dict)  # the detectors that were stopped
    long_answers: dict[Pair, list[int]] = field(default_factory=lambda: defaultdict(list))  # as hashes
    halt: Halt | None = None  # why it ended early

    def pay(self, adapter: Adapter, reply: Reply) -> None:
        self.tokens_in += reply.tokens_in or 0
        self.tokens_out += reply.tokens_out or 0
        self.lost += reply.lost
        if (cost := cost_of(adapter, reply)) is not None:
            self.cost = (self.cost or 0) + cost

    def add(self, job: Job, line: RollLine, found: Outcome) -> None:
        if found.kind == "error":
            self.errors[found.why] += 1
        elif len(line.answer or "") >= LONG_ANSWER:
            self.long_answers[job.pair].append(hash(line.answer))

    def repeating(self) -> list[str]:
        """The detectors whose every long answer repeats exactly."""
        repeats = defaultdict(list)
        for pair, answers in self.long_answers.items():
            if len(answers) > 1:
                repeats[pair.detector].append(len(set(answers)) == 1)
        return [detector for detector, same in repeats.items() if all(same)]
