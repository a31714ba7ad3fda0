"""Import the JSON that `promptfoo eval --output` writes. Each result of the chosen prompt is one roll.

promptfoo logs a grader's own failure as a failed test, and lets an empty answer pass some tests. Those become error
rolls. An answer from its cache is no new roll, and is left out. The structs are the parts of the file that are read.
"""

from typing import Any, Literal

from msgspec import Struct, field

from rategate.gate.parsing import convert
from rategate.measure.answers.failures import FINISHED
from rategate.measure.importers.rows import Log, choose, labelled_row

GRADER_FAULTS = ("Could not extract JSON from", "API error:", "API call error:")  # from before `graderError`


class _Prompt(Struct):
    raw: str
    label: str = ""
    provider: str = ""


class _Tokens(Struct):
    total: float | None = None
    cached: float | None = None


class _Response(Struct, rename="camel"):
    token_usage: _Tokens | None = None
    output: Any = None
    cached: bool | None = None
    finish_reason: str | None = None
    is_refusal: bool | None = None
    error: Any = None
    guardrails: dict[str, Any] | None = None


class _Grading(Struct, rename="camel"):
    reason: str | None = None
    metadata: dict[str, Any] | None = None
    component_results: list["_Grading"] | None = None

    def failure(self) -> str | None:
        """Return the grader's own failure, if any. promptfoo logs it as a failed test."""
        if (self.metadata or {}).get("graderError") or (self.reason or "").lstrip().startswith(GRADER_FAULTS):
            return f"the grader failed, not the detector: {self.reason}"
        return next(filter(None, (part.failure() for part in self.component_results or ())), None)


class _Affixes(Struct):
    prefix: str | None = None
    suffix: str | None = None


class _Test(Struct):
    options: _Affixes | None = None


class _Rendered(Struct):
    config: _Affixes | None = None


class _Result(Struct, rename="camel"):
    prompt_idx: int
    test_idx: int
    failure_reason: Literal[0, 1, 2]  # passed, failed, errored
    success: bool
    token_usage: _Tokens | None = None
    error: str | None = None
    response: _Response | None = None
    grading_result: _Grading | None = None
    test_case: _Test = field(default_factory=_Test)
    prompt: _Rendered = field(default_factory=_Rendered)
    vars: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] | None = None


class _Results(Struct):
    prompts: list[_Prompt]
    results: list[_Result]
    timestamp: str = ""


class _File(Struct, rename="camel"):
    results: _Results
    eval_id: str | None = None


def read_promptfoo(document: Any, pick: int | None) -> Log:
    file = convert(document, _File)
    prompts = file.results.prompts
    chosen = choose([f"{prompt.provider}, {prompt.label}" for prompt in prompts], pick, "prompts or models")
    rows, replays = [], 0
    additions: set[str] = set()
    for index, result in enumerate(file.results.results):
        if result.prompt_idx != chosen:
            continue
        if _is_replay(result):
            replays += 1
            continue
        place, labels = f"results[{index}]", (result.metadata or {}) | result.vars
        if result.grading_result and result.grading_result.reason == "No assertions":
            raise ValueError(f"{place}: the test has no assertion, so its pass says nothing")
        rows.append(labelled_row(place, labels, str(result.test_idx), _outcome(result)))
        for affixes in filter(None, (result.test_case.options, result.prompt.config)):
            additions.update(filter(None, (affixes.prefix, affixes.suffix)))
    prompt = prompts[chosen]
    run, time = file.eval_id or "", file.results.timestamp
    return Log(rows, run, prompt.provider, time, [prompt.raw], replays=replays, additions=additions)


def _is_replay(result: _Result) -> bool:
    """Say whether promptfoo replayed the answer.

    Then all its tokens are cached, while a provider's own cache covers only the prompt.
    """
    response = result.response or _Response()
    counts = [usage for usage in (response.token_usage, result.token_usage) if usage and usage.cached]
    return bool(response.cached) or any(not usage.total or usage.total == usage.cached for usage in counts)


def _outcome(result: _Result) -> bool | str:
    """Return whether the test passed, or the text of an error.

    An empty or cut-off answer passes a `not-contains` test, and is still no good roll.
    """
    response = result.response or _Response()
    if result.failure_reason == 2 or response.error or (result.failure_reason == 0 and not result.success):
        return str(result.error or response.error or "promptfoo reports an error")
    if result.grading_result and (failure := result.grading_result.failure()):
        return failure
    if (result.error or "").startswith(GRADER_FAULTS):
        return f"the grader failed, not the detector: {result.error}"
    if response.is_refusal or (response.guardrails or {}).get("flagged"):
        return "the answer was refused"
    if response.finish_reason and response.finish_reason.lower() not in FINISHED:
        return f"the answer was refused or cut off ({response.finish_reason})"
    if response.output is None or not str(response.output).strip():
        return "the answer is empty"
    return result.failure_reason == 0
