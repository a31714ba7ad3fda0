"""Import Inspect's logs, as `.json` or as the `.eval` archive. Each epoch of a sample is one roll.

A score says only pass or fail, and Inspect also scores an answer that was cut off, empty or never graded. Those
become error rolls. An answer from Inspect's cache is no new roll, and is left out. The structs are the parts of a log
that are read.
"""

import io
import re
import sys
import zlib
from typing import Any

from msgspec import Struct, field

from rategate.gate import limits
from rategate.gate.parsing import convert, parse
from rategate.measure.importers.rows import Log, choose, labelled_row

# Inspect's C (correct) and I (incorrect), and their other spellings.
PASSED = {"c": True, "true": True, "1": True, "1.0": True, "i": False, "false": False, "0": False, "0.0": False}
# Inspect logs a template as it was given: its text, or the path of its file.
PATH = re.compile(r"[^\s{]*[./\\][^\s{.]+|[^\n{]*[/\\][^\n{]*\.(txt|md|j2|jinja2?|prompt|tmpl)")
PLAIN_SOLVERS = {"", "prompt_template", "system_message", "generate"}  # these send only what the log shows


if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile


class _Config(Struct):
    system_message: str | None = None


class _Eval(Struct):
    task_id: str = ""
    eval_id: str = ""
    model: str = ""
    created: str = ""
    model_generate_config: _Config = field(default_factory=_Config)


class _Step(Struct):
    solver: str = ""
    params: dict[str, Any] = field(default_factory=dict)


class _Plan(Struct):
    steps: tuple[_Step, ...] = ()
    config: _Config = field(default_factory=_Config)


class _Header(Struct):
    eval: _Eval
    plan: _Plan = field(default_factory=_Plan)


class _Choice(Struct):
    stop_reason: str = "stop"
    stop_details: Any = None


class _Output(Struct):
    completion: str | None = None
    error: str | None = None
    choices: tuple[_Choice, ...] = ()


class _Score(Struct):
    value: Any
    explanation: str | None = None


class _Error(Struct):
    message: str = ""


class _Event(Struct):
    event: str = ""
    model: Any = None
    cache: Any = None


class _Sample(Struct):
    id: int | str
    epoch: int
    metadata: dict[str, Any] | None = None
    scores: dict[str, _Score] | None = None
    error: _Error | None = None
    limit: Any = None
    invalidation: Any = None
    output: _Output = field(default_factory=_Output)
    events: tuple[_Event, ...] = ()


def read_inspect_json(document: dict[str, Any], pick: int | None) -> Log:
    return _log(convert(document, _Header), convert(document.get("samples") or [], list[_Sample]), pick)


def read_inspect_archive(data: bytes, pick: int | None) -> Log:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {member.filename: member for member in archive.infolist()}  # a later one replaces
            if sum(member.file_size for member in members.values()) > limits.LOG_BYTES:
                raise ValueError(f"unpacks to more than {limits.in_words(limits.LOG_BYTES)}")
            if "header.json" not in members:
                raise ValueError("has no header.json: it is not an Inspect log, or its run was cut off")

            def load(name: str) -> Any:
                with archive.open(members[name]) as member:
                    return parse(member.read(members[name].file_size), strict=False)

            names = [name for name in members if re.fullmatch(r"samples/.*\.json", name)]
            return _log(convert(load("header.json"), _Header), [convert(load(n), _Sample) for n in names], pick)
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise ValueError(f"is cut off or damaged, and cannot be read as a zip archive: {error}") from None


def _log(header: _Header, samples: list[_Sample], pick: int | None) -> Log:
    scorers = sorted({name for sample in samples for name in sample.scores or ()})
    scorer = scorers[choose(scorers, pick, "scorers")] if scorers else ""
    run, rows, replays = header.eval, [], 0
    for sample in samples:
        calls = [event for event in sample.events if event.event == "model" and event.model in (run.model, None)]
        if any(call.cache == "read" for call in calls):  # a grader's call may be cached, but not the detector's
            replays += 1
            continue
        place = f"sample {sample.id}, epoch {sample.epoch}"
        outcome = _outcome(sample, scorer, place)
        # A retry keeps the task's id and the finished samples, and runs those that crashed again.
        number = f"{sample.id}:{sample.epoch}" + (f":{run.eval_id}" if sample.error or not sample.scores else "")
        rows.append(labelled_row(place, sample.metadata or {}, number, outcome))
    templates, hidden = _templates(header.plan)
    additions = set(filter(None, [header.plan.config.system_message, run.model_generate_config.system_message]))
    return Log(rows, run.task_id or run.eval_id, run.model, run.created, templates, hidden, replays, additions)


def _templates(plan: _Plan) -> tuple[list[str], bool]:
    """Return the prompt texts that the plan shows, and whether it may have used a prompt that it does not show."""
    texts, hidden = [], False
    for step in plan.steps:
        template = step.params.get("template")
        if isinstance(template, str) and not PATH.fullmatch(template):
            texts.append(template)
        elif template is not None or step.solver.rpartition("/")[2] not in PLAIN_SOLVERS:
            hidden = True
    return texts, hidden


def _outcome(sample: _Sample, scorer: str, place: str) -> bool | str:
    """Return whether the sample passed, or the text of its error."""
    if sample.error:
        return re.split(r"\n|\\n", sample.error.message.strip())[-1] or "Inspect reports an error"
    if sample.invalidation:
        return "the sample was invalidated"
    if sample.limit or sample.output.error:
        return f"the answer was refused or cut off ({sample.limit or sample.output.error})"
    for choice in sample.output.choices:
        if choice.stop_reason != "stop" or choice.stop_details:
            return f"the answer was refused or cut off ({choice.stop_details or choice.stop_reason})"
    if sample.output.completion is not None and not sample.output.completion.strip():
        return "the answer is empty"
    score = (sample.scores or {}).get(scorer)
    if score is None or (value := str(score.value).lower()) in ("n", "nan"):
        return "the sample has no score"
    if (score.explanation or "").lstrip().startswith("Grade not found in model output"):
        return "the grader failed, not the detector: it gave no grade"
    if value not in PASSED:
        raise ValueError(f"{place}: the score `{str(score.value)[:80]}` is neither a pass (C) nor a fail (I)")
    return PASSED[value]
