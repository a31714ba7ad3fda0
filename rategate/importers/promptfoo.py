"""The JSON that `promptfoo eval --output` writes."""

from typing import Any, Literal

from msgspec import Struct, field

from rategate.importers.rows import Log, choose, labelled_row
from rategate.storage.parsing import convert


class _Prompt(Struct):
    raw: str
    label: str = ""
    provider: str = ""


class _Response(Struct, rename="camel"):
    output: Any = None
    cached: bool | None = None
    finish_reason: str | None = None
    is_refusal: bool | None = None


class _Grading(Struct):
    reason: str | None = None


class _Result(Struct, rename="camel"):
    prompt_idx: int
    test_idx: int
    failure_reason: Literal[0, 1, 2]  # passed, failed, errored
    success: bool
    error: str | None = None
    response: _Response | None = None
    grading_result: _Grading | None = None
    vars: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] | None = None


class _Results(Struct):
    prompts: list[_Prompt]
    results: list[_Result]
    timestamp: str = ""


class _File(Struct, rename="camel"):
    results: _Results
    eval_id: str | None = None


def read(document: Any, pick: int | None) -> Log:
    file = convert(document, _File)
    prompts = file.results.prompts
    chosen = choose([f"{prompt.provider}, {prompt.label}" for prompt in prompts], pick, "prompts or models")
    rows, replays = [], 0
    for index, result in enumerate(file.results.results):
        if result.prompt_idx != chosen:
            continue
        if result.response and result.response.cached:
            replays += 1
            continue
        place, labels = f"results[{index}]", (result.metadata or {}) | result.vars
        if result.grading_result and result.grading_result.reason == "No assertions":
            raise ValueError(f"{place}: the test has no assertion, so its pass says nothing")
        rows.append(labelled_row(place, labels, str(result.test_idx), _outcome(result)))
    prompt = prompts[chosen]
    return Log(rows, file.eval_id or "", prompt.provider, file.results.timestamp, [prompt.raw], replays=replays)


def _outcome(result: _Result) -> bool | str:
    """An empty or cut-off answer passes a `not-contains` test, and is still no good roll."""
    response = result.response or _Response()
    if result.failure_reason == 2 or (result.failure_reason == 0 and not result.success):
        return result.error or "promptfoo reports an error"
    if response.finish_reason in ("length", "content_filter") or response.is_refusal:
        return f"the answer was refused or cut off ({response.finish_reason})"
    if response.output is None or not str(response.output).strip():
        return "the answer is empty"
    return result.failure_reason == 0
