"""What a run will cost, roughly; what it did cost; and the budget that ends it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.domain.adapters.server import Server
from rategate.domain.evidence import stored_rolls
from rategate.domain.rolls import RollLine
from rategate.errors import RategateError
from rategate.gate.outcome import Outcome
from rategate.measure.pace import Halt
from rategate.measure.plan import Job, Plan
from rategate.terms import Pair
from rategate.wording import money, some

BYTES_A_TOKEN = 4
LONG_ANSWER = 80  # characters; shorter answers repeat by nature
SETTLING_CALLS = 10  # for a pair that collapsed
GUESSED_ANSWER = 500  # tokens


class Estimate(Struct):
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float = 0
    unpriced: tuple[str, ...] = ()  # the detectors that the cost leaves out
    guessed: tuple[str, ...] = ()  # those with no stored answer to go by
    priced: bool = False


class Spent(Struct):
    """What this run's calls came to."""

    calls: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = None  # of the detectors that have a price
    long_answers: dict[Pair, list[int]] = field(default_factory=lambda: defaultdict(list))  # as hashes
    halt: Halt | None = None  # why it ended early

    def add(self, job: Job, line: RollLine, found: Outcome) -> None:
        self.calls += 1
        self.tokens_in += line.tokens_in or 0
        self.tokens_out += line.tokens_out or 0
        if job.adapter.price and line.tokens_in:
            self.cost = (self.cost or 0) + cost_of(job, line)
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


class Budget(Struct):
    """One for all the domains of a run."""

    limit: float
    spent: float = 0
    blind: str | None = None  # a detector whose server gave no usage

    def add(self, job: Job, line: RollLine, answered: bool) -> None:
        self.spent += cost_of(job, line)
        if answered and (not line.tokens_in or line.tokens_out is None):
            self.blind = job.detector.id

    def check(self) -> None:
        if self.blind:
            raise Halt(f"{self.blind} reports no token usage, so --budget cannot be kept", "roll without --budget")
        if self.spent >= self.limit:
            what = f"the budget of {money(self.limit)} is spent ({money(self.spent)})"
            raise Halt(what, "run the same command to go on; it resumes, with a new budget")


def refuse_unpriced(jobs: list[Job]) -> None:
    if unpriced := sorted({job.detector.id for job in jobs if not job.adapter.price}):
        what = f"--budget cannot count the calls of {some(unpriced)}, which has no `price`"
        raise RategateError(what, 'add "price": {"input": N, "output": N} to its adapter, for a million tokens')


def cost_of(job: Job, line: RollLine) -> float:
    price = job.adapter.price
    return price.of(line.tokens_in or 0, line.tokens_out or 0) if price else 0


def estimate(plan: Plan, still_open: Sequence[Job] = ()) -> Estimate:
    found = Estimate()
    answers: dict[str, float] = {}
    for job in [*plan.jobs, *(replace(job, missing=SETTLING_CALLS) for job in still_open)]:
        name = job.detector.id
        if not job.missing:
            continue
        if name not in answers:
            sizes = [roll.tokens_out or 0 for roll in stored_rolls(plan.domain, name, RollLine, _has_usage)]
            answers[name] = fmean(sizes) if sizes else _guess(job)
            if not sizes:
                found.guessed += (name,)
            if not job.adapter.price:
                found.unpriced += (name,)
        tokens_in = job.missing * -(-len(job.request.text()) // BYTES_A_TOKEN)
        tokens_out = round(job.missing * answers[name])
        found.tokens_in += tokens_in
        found.tokens_out += tokens_out
        if job.adapter.price:
            found.cost += job.adapter.price.of(tokens_in, tokens_out)
            found.priced = True
    return found


def _has_usage(roll: RollLine) -> bool:
    return bool(roll.tokens_out)


def _guess(job: Job) -> int:
    params = job.adapter.params if isinstance(job.adapter, Server) else {}
    most = params.get("max_tokens") or params.get("max_completion_tokens")
    return min(most, GUESSED_ANSWER) if isinstance(most, int) else GUESSED_ANSWER
