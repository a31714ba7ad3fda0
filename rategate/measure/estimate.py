"""What a run will cost, roughly, for the dry runs of `roll`, `judge` and `recheck`.

Stored rolls are the best guide, and the size of the request is the next best. The estimate names each detector
whose answer is a guess or whose price is unknown, so that a low figure is never taken for the whole. An agent
reads what it likes, so until one of its rolls is stored, it gets no figure at all.
"""

from collections.abc import Iterable, Sequence
from math import ceil
from statistics import fmean

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.effort import at_price
from rategate.gate.evidence import Evidence
from rategate.gate.manifests import Agent, Program, Server
from rategate.gate.model import Domain, Judge
from rategate.measure.adapters.cost import BYTES_A_TOKEN
from rategate.measure.asking import NAME, Waiting, questions_for
from rategate.measure.plan import Job, judge_of

SETTLING_CALLS = 10  # for a pair that collapsed
GUESSED_ANSWER = 500  # tokens
JUDGES_ANSWER = 100


class Estimate(Struct):
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float = 0
    unpriced: tuple[str, ...] = ()  # the detectors that the cost leaves out
    guessed: tuple[str, ...] = ()  # those with no stored answer to go by
    unknown: dict[str, str] = field(default_factory=dict)  # agents with no stored roll, and the command that makes one
    priced: bool = False
    judge_calls: int = 0  # at most


class _Typical(Struct, frozen=True):
    """A detector's stored rolls, on average."""

    tokens_in: float | None
    tokens_cached: float | None
    tokens_to_cache: float | None
    tokens_out: float | None
    cost: float | None


def estimate(domain: Domain, jobs: Iterable[Job], waiting: Sequence[Waiting] = ()) -> Estimate:
    """Estimate the cost of each job's `missing` calls, and of judging the rolls that are `waiting`."""
    found = Estimate()
    typical: dict[str, _Typical] = {}
    for job in jobs:
        name = job.detector.id
        if not job.missing:
            continue
        if name not in typical:
            typical[name] = _typical(domain, job)
            _note_gaps(found, domain, job, typical[name])
        usual = typical[name]
        tokens_out = round(job.missing * (usual.tokens_out or _guess(job)))
        if name not in found.unknown:
            _add_rolling(found, job, usual, tokens_out)
        questions = job.missing * job.questions
        if questions and domain.judge:
            sent = len(domain.judge.prompts["match"]) + BYTES_A_TOKEN * min(tokens_out // job.missing, GUESSED_ANSWER)
            _add_judging(found, domain.judge, questions, questions * sent)
    if waiting and (asked := questions_for(waiting, domain)):
        _add_judging(found, judge_of(domain), len(asked), sum(len(one.text()) for one in asked))
    return found


def _note_gaps(found: Estimate, domain: Domain, job: Job, usual: _Typical) -> None:
    name = job.detector.id
    if isinstance(job.adapter, Agent) and usual.tokens_in is None:
        found.unknown[name] = replace(domain, base=None).command("roll", "--detector", name, "--cell", job.cell.id)
    elif usual.tokens_out is None and usual.cost is None:
        found.guessed += (name,)
    if not job.adapter.price and usual.cost is None and name not in found.unknown:
        found.unpriced += (name,)


def _add_rolling(found: Estimate, job: Job, usual: _Typical, tokens_out: int) -> None:
    tokens_in = round(job.missing * (usual.tokens_in or ceil(len(job.request.text()) / BYTES_A_TOKEN)))
    cache = [round(job.missing * (count or 0)) for count in (usual.tokens_cached, usual.tokens_to_cache)]
    found.tokens_in += tokens_in
    found.tokens_out += tokens_out
    found.cost += (
        at_price(job.adapter, tokens_in, tokens_out, *cache) if usual.cost is None else job.missing * usual.cost
    )
    found.priced |= job.detector.id not in found.unpriced


def _typical(domain: Domain, job: Job) -> _Typical:
    """Average a detector's stored rolls. They alone say how much input a program takes, as it reads what it likes."""
    ins, cached, written, outs, costs = [], [], [], [], []
    for roll in Evidence(domain).rolls(job.detector.id, by_cell=False):
        if isinstance(job.adapter, Agent) and not (roll.version and roll.tokens_in):
            continue  # another kind of adapter made it, or it never reached the model
        if roll.tokens_in and isinstance(job.adapter, Program):
            ins.append(roll.tokens_in)
            cached.append(roll.tokens_cached or 0)
            written.append(roll.tokens_to_cache or 0)
        if roll.tokens_out:
            outs.append(roll.tokens_out)
        if roll.cost is not None:
            costs.append(roll.cost)
    return _Typical(_mean(ins), _mean(cached), _mean(written), _mean(outs), _mean(costs))


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _guess(job: Job) -> int:
    params = job.adapter.params if isinstance(job.adapter, Server) else {}
    most = params.get("max_tokens") or params.get("max_completion_tokens")
    return min(most, GUESSED_ANSWER) if isinstance(most, int) else GUESSED_ANSWER


def _add_judging(found: Estimate, judge: Judge, calls: int, sent: int) -> None:
    """Add calls of the judge that send `sent` bytes in all."""
    tokens_in, tokens_out = sent // BYTES_A_TOKEN, calls * JUDGES_ANSWER
    found.judge_calls += calls
    found.tokens_in += tokens_in
    found.tokens_out += tokens_out
    found.cost += at_price(judge.adapter, tokens_in, tokens_out)
    found.priced |= judge.adapter.price is not None
    if judge.adapter.price is None and NAME not in found.unpriced:
        found.unpriced += (NAME,)
