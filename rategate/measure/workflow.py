"""A GitHub workflow as an agent's prompt: what its step of claude-code-action or codex-action would run.

Teams keep their prompt in the workflow, where a copy would fall behind unseen. The gate hashes the file's bytes, and
only `roll` reads it as YAML. Whatever would shape the review and cannot be reproduced here is refused by name.
"""

import posixpath
import re
import shlex
from typing import Any

import msgspec
import yaml
from msgspec import Struct, field
from msgspec.structs import replace

from rategate.gate.errors import FileError
from rategate.gate.instructions import AGENT_FILES, named_paths
from rategate.gate.manifests import ClaudeCode, Codex, Known, KnownAgent
from rategate.gate.model import Detector
from rategate.gate.terms import plural, some
from rategate.history.checkouts import BRANCH
from rategate.measure.adapters.seal import split_off
from rategate.measure.adapters.stand_in import AUTHOR, NUMBER, REPOSITORY

ACTIONS = {ClaudeCode: "anthropics/claude-code-action", Codex: "openai/codex-action"}
# The inputs that become a flag of the program.
FLAGS = {"settings": "--settings", "model": "--model", "sandbox": "--sandbox", "output-schema-file": "--output-schema"}
READ = {"prompt", "prompt-file", "claude_args", "codex-args", "effort", "codex-version", *FLAGS}
# The inputs that say who may start the action, how it signs in and where it reports. They cannot change a review.
HARMLESS = re.compile(
    r"(anthropic|bot|branch|allowed_(bots|non))_?\w*|\w+_(token|trigger)|trigger_phrase|additional_permissions"
    r"|use_(bedrock|vertex|foundry|sticky_comment|commit_signing)|show_full_output|display_report"
    r"|openai-api-key|responses-api-endpoint|allow-[\w-]+|safety-strategy|codex-user|output-file"
)
# The program's own variables, less those that say where and how it signs in.
PROGRAMS_VARIABLE = re.compile(r"(ANTHROPIC|CLAUDE|CODEX|MAX)_(?!\w*(KEY|TOKEN|URL|HEADERS|_ID)$)\w+")
EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
CONSTANTS = {
    "github.repository": REPOSITORY,
    "github.repository_owner": REPOSITORY.partition("/")[0],
    "github.event.repository.name": REPOSITORY.partition("/")[2],
    "github.event.repository.default_branch": "main",
    "github.event.number": str(NUMBER),
    "github.event.pull_request.number": str(NUMBER),
    "github.event.pull_request.user.login": AUTHOR,
    "github.event.pull_request.base.ref": "main",
    "github.event.pull_request.head.ref": BRANCH,
    "github.base_ref": "main",
    "github.head_ref": BRANCH,
}
# These differ from scene to scene, so they become marks, which each request fills in.
MARKS = {
    "github.event.pull_request.title": "{{title}}",
    "github.event.pull_request.body": "{{description}}",
    "github.event.pull_request.base.sha": "{{base_sha}}",
    "github.event.pull_request.head.sha": "{{head_sha}}",
}
OR_COPY = "or copy the prompt into a text file, and name that file as `prompt` in detector.json"


class Step(Struct, frozen=True):
    uses: str = ""
    run: str = ""  # of the action's step, the scripts that come before it
    inputs: dict[str, str] = field(name="with", default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)


class Job(Struct, frozen=True):
    steps: list[Step] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


class Workflow(Struct, frozen=True):
    jobs: dict[str, Job]
    on: str | list[str] | dict[str, Any] = ""
    env: dict[str, str] = field(default_factory=dict)

    def steps_of(self, agent: KnownAgent) -> list[Step]:
        """Return the steps that run the agent's action, each with the variables and scripts that precede it."""
        found = []
        for job in self.jobs.values():
            for position, step in enumerate(job.steps):
                if step.uses.lower().startswith(f"{ACTIONS[type(agent)]}@"):
                    scripts = "\n".join(earlier.run for earlier in job.steps[:position])
                    found.append(replace(step, run=scripts, env=self.env | job.env | step.env))
        return found

    def reviews_with(self, agent: KnownAgent) -> bool:
        """Say whether it gives the agent's action a prompt when there is a pull request."""
        events = [self.on] if isinstance(self.on, str) else self.on
        has_prompt = any(step.inputs.keys() & {"prompt", "prompt-file"} for step in self.steps_of(agent))
        return has_prompt and any(event in events for event in ("pull_request", "pull_request_target"))


def read_workflow(path: str, data: bytes) -> Workflow:
    """Parse a workflow. Every value stays text, as it does for an action."""
    try:
        return msgspec.convert(yaml.load(data, yaml.BaseLoader), Workflow)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise FileError(path, f"is no valid workflow: {' '.join(str(error).split())}", "mend it") from None


def as_run(detector: Detector, agent: Known) -> tuple[bytes, Known]:
    """Return the prompt to send, and the adapter to send it with. A workflow gives its step's prompt and arguments."""
    if not detector.has_workflow or not isinstance(agent, KnownAgent):
        return detector.prompt or b"", agent
    path = str(detector.prompt_path)
    steps = read_workflow(path, detector.prompt or b"").steps_of(agent)
    if len(steps) != 1:
        what = f"has {plural(len(steps), 'step')} of {ACTIONS[type(agent)]}, and a prompt needs exactly one"
        raise FileError(path, what, f"give the review a workflow of its own, {OR_COPY}")
    try:
        _refuse_unfit(steps[0], agent, detector.instructions.named)
        prompt, args = _prompt(steps[0].inputs, detector), _args(steps[0].inputs, agent)
        if unhashed := sorted(set(named_paths(args)).difference(detector.instructions.named)):
            raise ValueError(f"its step names {some(unhashed)}, which is no file of this repository")
    except ValueError as error:
        raise FileError(path, str(error), f"change the workflow or the adapter, {OR_COPY}") from None
    return prompt, replace(agent, args=(*args, *agent.args))


def _refuse_unfit(step: Step, agent: KnownAgent, named: tuple[str, ...]) -> None:
    for path in sorted(AGENT_FILES.union(named)):
        if re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w.-])", step.run):
            raise ValueError(f"an earlier step names {path} and may change it, and rategate runs no other step")
    for name, value in step.inputs.items():
        is_off = value.lower() in ("", "false")
        if name not in READ and not is_off and not HARMLESS.fullmatch(name):
            raise ValueError(f"its step sets `{name}`, which rategate cannot reproduce")
    for name, value in step.env.items():
        if PROGRAMS_VARIABLE.fullmatch(name) and agent.env.get(name) != value:
            raise ValueError(f"its step runs with {name}={value}, which the adapter's `env` lacks")
    version = step.inputs.get("codex-version")
    if version and not f"{version}.".startswith(f"{agent.version}."):
        raise ValueError(f"its step installs version {version}, and the adapter's `version` is {agent.version}")


def _prompt(inputs: dict[str, str], detector: Detector) -> bytes:
    if inputs.get("prompt", "").strip():
        return _filled(inputs["prompt"], CONSTANTS | MARKS).encode()
    if name := inputs.get("prompt-file"):
        if text := detector.instructions.files.get(posixpath.normpath(name)):
            return text
        raise ValueError(f"its `prompt-file` {name} is empty, or is no file of this repository")
    raise ValueError("its step has no `prompt`, so it only answers when someone mentions it")


def _args(inputs: dict[str, str], agent: KnownAgent) -> list[str]:
    """Return the program's arguments, less the model, which the adapter gives."""
    if isinstance(agent, Codex):
        inputs = {"sandbox": "workspace-write"} | inputs  # the action's default
        if inputs.get("safety-strategy") == "read-only":
            inputs["sandbox"] = "read-only"
    args = []
    for name, flag in FLAGS.items():
        if inputs.get(name):
            args += [flag, _filled(inputs[name], CONSTANTS)]
    if effort := inputs.get("effort"):
        args += ["--config", f'model_reasoning_effort="{_filled(effort, CONSTANTS)}"']
    args += _words(_filled(inputs.get("claude_args") or inputs.get("codex-args", ""), CONSTANTS))
    models, args = split_off(args, "--model", "-m")
    models += [word.removeprefix("model=").strip("\"'") for word in args if word.startswith("model=")]
    if others := [model for model in models if model != agent.model]:
        raise ValueError(f"its step runs the model {some(others)}, and the adapter's `model` is {agent.model}")
    return args


def _words(text: str) -> list[str]:
    """Split arguments as the actions do: a JSON array, or a shell's words on the lines that are no comment."""
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    try:
        if text.startswith("["):
            return msgspec.json.decode(text, type=list[str])
        return shlex.split("\n".join(lines).replace("\\\n", " "))
    except ValueError as error:
        raise ValueError(f"the arguments of its step cannot be read: {error}") from None


def _filled(text: str, values: dict[str, str]) -> str:
    for expression in EXPRESSION.finditer(text):
        if expression[1] not in values:
            raise ValueError(f"its step uses the expression {expression[0]}, which rategate cannot fill in")
    return EXPRESSION.sub(lambda expression: values[expression[1]], text)
