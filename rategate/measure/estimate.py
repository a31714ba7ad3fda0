"""What a run will cost, roughly."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from rategate.domain.adapters import Server
from rategate.domain.lines import RollLine
from rategate.measure.adapters.cost import cost_of
from rategate.measure.plan import Job, Plan
from rategate.recount.bound import stored_rolls

BYTES_A_TOKEN = 4
SETTLING_CALLS = 10  # for a pair that collapsed
GUESSED_ANSWER = 500  # tokens


class Estimate(Struct):
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float = 0
    unpriced: tuple[str, ...] = ()  # the detectors that the cost leaves out
    guessed: tuple[str, ...] = ()  # those with no stored answer to go by
    priced: bool = False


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
            found.cost += cost_of(job.adapter, tokens_in, tokens_out) or 0
            found.priced = True
    return found


def _has_usage(roll: RollLine) -> bool:
    return bool(roll.tokens_out)


def _guess(job: Job) -> int:
    params = job.adapter.params if isinstance(job.adapter, Server) else {}
    most = params.get("max_tokens") or params.get("max_completion_tokens")
    return min(most, GUESSED_ANSWER) if isinstance(most, int) else GUESSED_ANSWER
