"""What a run will cost, roughly, for the dry runs of `roll`, `judge` and `recheck`.

Stored calls are the best guide, and the size of the request is the next best. The estimate names each detector
whose answer is a guess or whose price is unknown, so that a low figure is never taken for the whole. An agent
reads what it likes, so until one of its rolls is stored, it gets no figure at all.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from statistics import fmean

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.effort import at_price
from rategate.gate.evidence import Evidence, LineFiles, Roll
from rategate.gate.manifests import Adapter, Agent, Program, Server
from rategate.gate.model import PLACE_CONTROL, SPLIT_CONTROL, WEIGH_CONTROL, Domain, Judge, Judgement, short_hash
from rategate.gate.outcome import sentence_of
from rategate.measure.adapters.cost import BYTES_A_TOKEN
from rategate.measure.asking import NAME, Waiting, questions_for
from rategate.measure.plan import Job
from rategate.measure.weighing import Unweighed

SETTLING_CALLS = 10  # for a pair that collapsed
GUESSED_ANSWER = 500  # tokens
JUDGES_ANSWER = 100
ONE_CALL = "tokens_in", "tokens_out", "tokens_cached", "tokens_to_cache"


class Estimate(Struct):
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float = 0
    unpriced: tuple[str, ...] = ()  # the detectors that the cost leaves out
    guessed: tuple[str, ...] = ()  # those with no stored answer to go by
    unknown: dict[str, str] = field(default_factory=dict)  # agents with no stored roll, and the command that makes one
    priced: bool = False
    judge_calls: int = 0  # at most

    def add(self, name: str, adapter: Adapter, calls: int, usual: "_Usual") -> None:
        tokens = [round(calls * count) for count in usual.tokens]
        self.tokens_in += tokens[0]
        self.tokens_out += tokens[1]
        self.cost += at_price(adapter, *tokens) if usual.cost is None else calls * usual.cost
        if adapter.price or usual.cost is not None:
            self.priced = True
        elif name not in self.unpriced:
            self.unpriced += (name,)


class _Usual(Struct, frozen=True):
    """An average call."""

    tokens: tuple[float, ...]  # as in ONE_CALL; 0 where no call states them
    cost: float | None

    def or_guess(self, tokens_in: float, tokens_out: float) -> "_Usual":
        return replace(self, tokens=(self.tokens[0] or tokens_in, self.tokens[1] or tokens_out, *self.tokens[2:]))


def estimate(
    domain: Domain, jobs: Iterable[Job], waiting: Sequence[Waiting] = (), unweighed: list[Unweighed] | None = None
) -> Estimate:
    """Estimate each job's `missing` calls, and the judge's. Give `unweighed` only for a command that weighs."""
    found, usuals = Estimate(), {}
    jobs = [job for job in jobs if job.missing]
    for job in jobs:
        name = job.detector.id
        if name not in usuals:
            usuals[name] = _usual_roll(domain, job)
            _note_gaps(found, domain, job, usuals[name])
        if name not in found.unknown:
            usual = usuals[name].or_guess(ceil(len(job.request.text()) / BYTES_A_TOKEN), _guess(job))
            found.add(name, job.adapter, job.missing, usual)
    if domain.judge:
        asked = [(one.prompt, len(one.text()) - len(one.prompt)) for one in questions_for(waiting, domain)]
        asked += [(domain.judge.prompts[task], size) for task, size in _questions(domain, jobs, waiting, unweighed)]
        _add_judging(found, domain, domain.judge, asked)
    return found


def _note_gaps(found: Estimate, domain: Domain, job: Job, usual: _Usual) -> None:
    name = job.detector.id
    if isinstance(job.adapter, Agent) and not usual.tokens[0]:
        found.unknown[name] = replace(domain, base=None).command("roll", "--detector", name, "--cell", job.cell.id)
    elif not usual.tokens[1] and usual.cost is None:
        found.guessed += (name,)


def _usual_roll(domain: Domain, job: Job) -> _Usual:
    """Average a detector's stored rolls. A server's input is left out, since the request's size tells it better."""
    rolls = list(Evidence(domain).rolls(job.detector.id, by_cell=False))
    if isinstance(job.adapter, Agent):  # or another kind of adapter made the roll, or it never reached the model
        rolls = [roll for roll in rolls if roll.version and roll.tokens_in]
    usual = _usual(rolls)
    return usual if isinstance(job.adapter, Program) else replace(usual, tokens=(0, usual.tokens[1], 0, 0))


def _usual(calls: Sequence[Roll | Judgement]) -> _Usual:
    counted = [call for call in calls if call.tokens_in or call.tokens_out]
    costs = [call.cost for call in calls if call.cost is not None]
    tokens = tuple(fmean([getattr(call, key) or 0 for call in counted] or [0]) for key in ONE_CALL)
    return _Usual(tokens, fmean(costs) if costs else None)


def _guess(job: Job) -> int:
    params = job.adapter.params if isinstance(job.adapter, Server) else {}
    most = params.get("max_tokens") or params.get("max_completion_tokens")
    return min(most, GUESSED_ANSWER) if isinstance(most, int) else GUESSED_ANSWER


def _questions(
    domain: Domain, jobs: list[Job], waiting: Sequence[Waiting], unweighed: list[Unweighed] | None
) -> Iterator[tuple[str, int]]:
    """Yield the task of each question that new rolls and weighing may bring, and a guess of its bytes."""
    known, answer = domain.judgements, BYTES_A_TOKEN * GUESSED_ANSWER
    controls = {}  # the task of each
    diffs = {one.sha256: sum(map(len, one.cell.artifacts[one.axis].files.values())) for one in unweighed or ()}
    for one in waiting if unweighed is not None else ():  # their findings are weighed once they are matched
        artifact = domain.cells[one.pair.cell_id].artifacts.get(one.pair.axis)
        if artifact and domain.detectors[one.pair.detector].manifest.noise is not None:
            diffs[artifact.sha256] = sum(map(len, artifact.files.values()))
    for job in (job for job in jobs if job.adapter.output != "verdict"):
        if job.adapter.output == "prose":
            yield from [("split", answer)] * job.missing
            controls[SPLIT_CONTROL] = "split"
        for sentence in filter(None, (sentence_of(cell.rule) for cell in job.cells.values())):
            yield from [("match", answer)] * job.missing
            controls[PLACE_CONTROL] = "match"
            if not known.matches[short_hash(sentence)]:
                controls[sentence] = "match"
        if unweighed is not None and job.detector.manifest.noise is not None:
            request = job.request
            diffs[request.artifact.sha256] = len(request.stage.diff if request.stage else request.text())
    if diffs and known.passed(WEIGH_CONTROL) is not False:
        yield from (("weigh", size + answer) for size in diffs.values())
        controls[WEIGH_CONTROL] = "weigh"
    yield from ((task, 0) for control, task in controls.items() if known.passed(control) is None)


def _add_judging(found: Estimate, domain: Domain, judge: Judge, asked: list[tuple[bytes, int]]) -> None:
    """Add questions, each given as its prompt and its further bytes. A new task goes by the judge's other tasks."""
    stored, files = defaultdict(list), LineFiles(domain.tree, "judgement")
    for name in domain.judgements.files if asked else ():
        for line in files.lines(name, Judgement):
            stored[line.judge].append(line)
    by_prompt = {judge.prompts[task]: stored[sha256] for task, sha256 in judge.hashes.items()}
    others = [] if judge.adapter.price else [line for lines in by_prompt.values() for line in lines]
    usuals = {prompt: _usual(lines or others) for prompt, lines in by_prompt.items()}
    for prompt, size in asked:
        found.add(NAME, judge.adapter, 1, usuals[prompt].or_guess((len(prompt) + size) / BYTES_A_TOKEN, JUDGES_ANSWER))
    found.judge_calls = len(asked)
