"""What a run will cost, roughly, for the dry runs of `roll`, `judge` and `recheck`.

Stored calls are the best guide, and the size of the request is the next best. The estimate names each detector
whose answer is a guess or whose price is unknown, so that a low figure is never taken for the whole. An agent
reads what it likes, so until one of its rolls is stored, it gets no figure at all.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import ceil
from statistics import fmean

from msgspec import Struct, field
from msgspec.structs import replace

from rategate.compare.effort import at_price
from rategate.gate.errors import RategateError
from rategate.gate.evidence import Evidence, LineFiles, Roll
from rategate.gate.manifests import Adapter, Agent, Program, Server
from rategate.gate.model import (
    PLACE_CONTROL,
    SPLIT_CONTROL,
    WEIGH_CONTROL,
    Cell,
    Detector,
    Domain,
    Judge,
    Judgement,
    short_hash,
)
from rategate.gate.outcome import sentence_of
from rategate.gate.terms import Axis
from rategate.measure.adapters.cost import BYTES_A_TOKEN
from rategate.measure.asking import NAME, Waiting, questions_for
from rategate.measure.plan import Job
from rategate.measure.weighing import MOST_FINDINGS, Unweighed, diff_of

SETTLING_CALLS = 10  # for a pair that collapsed
GUESSED_ANSWER = 500  # tokens
JUDGES_ANSWER = 100
A_VERDICT, GUESSED_FINDINGS = 40, 5  # tokens, and the findings of a review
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

    def at_least(self, tokens_in: float, tokens_out: float) -> "_Usual":
        """Return a call that is no smaller than this. A stated cost grows with the tokens."""
        tokens = (max(self.tokens[0], tokens_in), max(self.tokens[1], tokens_out), *self.tokens[2:])
        return _Usual(tokens, self.cost and self.cost * sum(tokens[:2]) / sum(self.tokens[:2]))


class _Question(Struct, frozen=True):
    """A question to the judge, as far as it is known before the rolls are made."""

    prompt: bytes
    size: int = 0  # the known bytes beside the prompt
    reviews: int = 0  # those that it will hold too, whose size is a guess
    verdicts: int = 0  # the known findings that it has weighed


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
        prompts = domain.judge.prompts
        asked = [_Question(one.prompt, len(one.text()) - len(one.prompt)) for one in questions_for(waiting, domain)]
        asked += _questions(domain, prompts, jobs)
        if unweighed is not None and domain.judgements.passed(WEIGH_CONTROL) is not False:
            asked += _weighings(domain, prompts["weigh"], jobs, waiting, unweighed)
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


def _questions(domain: Domain, prompts: Mapping[str, bytes], jobs: list[Job]) -> Iterator[_Question]:
    """Yield each question that new rolls may bring to be split or matched, and the controls that go before them."""
    known = domain.judgements
    controls = {}  # the task of each
    for job in (job for job in jobs if job.adapter.output != "verdict"):
        if job.adapter.output == "prose":
            yield from [_Question(prompts["split"], reviews=1)] * job.missing
            controls[SPLIT_CONTROL] = "split"
        for sentence in filter(None, (sentence_of(cell.rule) for cell in job.cells.values())):
            yield from [_Question(prompts["match"], reviews=1)] * job.missing
            controls[PLACE_CONTROL] = "match"
            if not known.matches[short_hash(sentence)]:
                controls[sentence] = "match"
    yield from (_Question(prompts[task]) for control, task in controls.items() if known.passed(control) is None)


def _weighings(
    domain: Domain, prompt: bytes, jobs: list[Job], waiting: Sequence[Waiting], unweighed: list[Unweighed]
) -> list[_Question]:
    """Return the questions that weigh the stored findings and the coming ones. Each holds its artifact's diff."""
    sides, stages, reviews = {one.sha256: one for one in unweighed}, {}, Counter[str]()

    def expect(count: int, cell: Cell, axis: Axis, detector: Detector) -> None:
        if detector.manifest.noise is not None and axis in cell.artifacts and not (cell.scene and cell.scene.is_scan):
            artifact = cell.artifacts[axis].sha256
            sides.setdefault(artifact, Unweighed(artifact, cell, axis, detector))
            reviews[artifact] += count

    for pair in {one.roll.id: one.pair for one in waiting}.values():  # their findings are weighed once they are matched
        expect(1, domain.cells[pair.cell_id], pair.axis, domain.detectors[pair.detector])
    for job in (job for job in jobs if job.adapter.output != "verdict"):
        expect(job.missing, job.cell, job.pair.axis, job.detector)
        stages[job.request.artifact.sha256] = job.request.stage
    asked = []
    for artifact, one in sides.items():
        with suppress(RategateError):  # a side that has no diff is not weighed
            size = len(diff_of(one.cell, one.axis, one.detector, domain.tree, stages.get(artifact)))
            calls = ceil(len(one.texts) / MOST_FINDINGS) or 1
            size += sum(map(len, one.texts)) // calls
            asked += [_Question(prompt, size, reviews[artifact] // calls, len(one.texts) // calls)] * calls
    if asked and domain.judgements.passed(WEIGH_CONTROL) is None:
        asked.append(_Question(prompt))
    return asked


def _add_judging(found: Estimate, domain: Domain, judge: Judge, asked: list[_Question]) -> None:
    """Add the questions. Each goes by its task's stored calls, but is no smaller than what is known of it."""
    stored, files = defaultdict(list), LineFiles(domain.tree, "judgement")
    for name in domain.judgements.files if asked else ():
        for line in files.lines(name, Judgement):
            if WEIGH_CONTROL not in line.findings:  # it is far smaller than a real question
                stored[line.judge].append(line)
    by_prompt = {judge.prompts[task]: stored[sha256] for task, sha256 in judge.hashes.items()}
    others = [] if judge.adapter.price else [line for lines in by_prompt.values() for line in lines]
    usuals = {prompt: _usual(lines or others) for prompt, lines in by_prompt.items()}
    for one in asked:
        tokens_in, answer = (len(one.prompt) + one.size) / BYTES_A_TOKEN, JUDGES_ANSWER
        if one.prompt == judge.prompts["weigh"]:
            answer = max(answer, A_VERDICT * (one.verdicts + one.reviews * GUESSED_FINDINGS))
        usual = usuals[one.prompt].or_guess(tokens_in + one.reviews * GUESSED_ANSWER, answer)
        found.add(NAME, judge.adapter, 1, usual.at_least(tokens_in, one.verdicts * A_VERDICT))
    found.judge_calls = len(asked)
