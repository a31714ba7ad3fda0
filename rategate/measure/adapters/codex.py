"""The `codex` adapter: OpenAI's Codex, run as `codex exec --json` with a home and settings of our own.

Its events leave things out: a command that the sandbox denied, the tokens of a failed run or of the built-in review,
and all but the last message of that review. Those are read from the session logs that it writes in its home.

The checkout is never marked as trusted, so no settings, hooks or MCP servers are loaded from it.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from rategate.gate.tree import Tree
from rategate.history.writing import lay_out
from rategate.measure.adapters.agent import AgentCaller, Event, events_in
from rategate.measure.adapters.call import Reply, Request
from rategate.measure.adapters.causes import cause_of, named_status
from rategate.measure.adapters.command import printed
from rategate.measure.adapters.pull_request import access_needed, tool_server
from rategate.measure.adapters.seal import codex_args, review_target
from rategate.measure.adapters.stand_in import SERVER
from rategate.measure.adapters.transcript import Transcript

HOME = "home/.codex"
SYSTEM = "/usr"  # its sandbox reads all of this, and a container often has the repository in /usr/src/app
KEY_VARIABLE = "RATEGATE_API_KEY"
SETTINGS = {
    "approval_policy": "never",
    "default_permissions": "sealed",
    "allow_login_shell": False,
    "shell_environment_policy.inherit": "core",  # so its commands get neither the key nor `env`
    "web_search": "disabled",
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
    "feedback.enabled": False,
    "otel.metrics_exporter": "none",
    "features.api_key_model_discovery": False,  # or it fetches its list of models, with their instructions
    "features.apps": False,
    "features.daemon_auto_start": False,
    "features.hooks": False,
    "features.image_generation": False,
    "features.plugins": False,
    "features.shell_snapshot": False,
    "features.unbounded_connection_retries": False,
    "model_provider": "rategate",  # the built-in provider's retries cannot be turned off
    "model_providers.rategate.request_max_retries": 0,
    "model_providers.rategate.stream_max_retries": 0,
}
AS_JUDGE = {
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "features.goals": False,
    "features.model_catalog_lookup": False,
    "features.shell_tool": False,
    "features.sleep_tool": False,
    "features.tool_suggest": False,
    "features.view_image": False,
}
# Codex puts these failures in words of its own, without the status.
STATUS_BY_KIND = {
    "usage_limit_exceeded": 402,
    "model_not_found": 404,
    "rate_limit_exceeded": 429,
    "internal_server_error": 500,
    "server_overloaded": 503,
}
NO_CONNECTION = ("Connection failed", "stream disconnected")
DENIAL = re.compile(r"Read-only file system|Operation not permitted|approval policy is Never|patch rejected")
NO_SANDBOX = re.compile(r"bwrap: [^\n\\\"]+")
STRING = re.compile(r'"(?:\\.|[^"\\])*"|`(?P<template>(?:\\.|[^`\\])+)`')
NOT_ITS_INSTALL = "set `program` to the path of Codex itself, and not of a script that starts it"
SLASH_COMMAND = re.compile(rb"\s*(/[\w:-]+)(\s|$)")


class Caller(AgentCaller):
    def launch(self, folder: Path, request: Request) -> tuple[list[str], dict[str, str]]:
        args, access = codex_args(self.adapter)
        if slash := SLASH_COMMAND.match(request.prompt):
            fix = 'name a skill as $NAME; for the built-in review, set "args": ["review"]'
            raise self._setup_fault(f"`codex exec` has no slash commands, such as {slash[1].decode()}", fix)
        env = self.environment(folder, request) | {"CODEX_HOME": str(folder / HOME)}
        if self.key:
            env[KEY_VARIABLE] = self.key
        settings = self._settings(request) | self._permissions(folder, access)
        if server := tool_server(folder, self.setup, request):
            server |= {"required": True, "default_tools_approval_mode": "approve"}
            settings |= {f"mcp_servers.{SERVER}.{key}": value for key, value in server.items()}
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items()]
        lay_out(folder / HOME, {"config.toml": "".join(lines).encode()})
        command = [self.program, "exec", "--json", "--strict-config", "--skip-git-repo-check"]
        if request.stage and (aimed := review_target(args)):  # such a review takes no prompt
            return [*command, "--model", self.adapter.model, *aimed], env
        # The last word asks for the prompt on stdin, so Codex itself refuses `args` under which it would not be read.
        return [*command, "--model", self.adapter.model, *args, "-"], env

    def _permissions(self, folder: Path, access: str) -> dict[str, str]:
        """Return the settings that confine it to the checkout, the system's programs, its own install and `gh`."""
        paths = {":minimal": "read", str(_install_of(self.program)): "read"} | access_needed(folder)
        paths[str(folder / "work")] = access  # by its path, as `--cd` moves Codex's own idea of the workspace
        repository = Tree(self.setup.home).top
        if repository.is_relative_to(SYSTEM):  # only then, as Codex tells its model of each path that is denied
            paths[str(repository)] = "none"
        table = "permissions.sealed.filesystem"
        return {f"{table}.{json.dumps(path, ensure_ascii=False)}": right for path, right in paths.items()}

    def _settings(self, request: Request) -> dict[str, Any]:
        provider: dict[str, Any] = {"name": "OpenAI"}
        if self.adapter.base_url:
            provider = {"name": "rategate", "base_url": self.adapter.base_url}
        if self.key:
            provider["env_key"] = KEY_VARIABLE
        elif "CODEX_ACCESS_TOKEN" in self.env:
            provider["requires_openai_auth"] = True
        settings = SETTINGS | {f"model_providers.rategate.{key}": value for key, value in provider.items()}
        # It looks for instructions as far up as the next `.git`, and only a scene's checkout has one of its own.
        settings["project_root_markers"] = [".git"] if request.stage else []
        return settings | AS_JUDGE if self.setup.is_judge else settings

    def read(self, events: list[Event], folder: Path, request: Request) -> Transcript:
        paths = sorted((folder / HOME).glob("sessions/**/*.jsonl"))
        logs = [events_in(printed(folder, str(path.relative_to(folder)))) for path in paths]
        run = Transcript(messages=_earlier_in_review(logs), usage=_usage(_logged(logs, "token_usage_record")))
        run.look()
        for event in events:
            _follow(run, event)
        outputs = [str(item["output"]) for item in _logged(logs, "response_item") if "output" in item]
        run.seen += outputs
        for call in _logged(logs, "response_item"):
            for text in _given_to(call):
                run.note_writing(text)
        if run.messages and any(word.startswith("--output-schema") for word in self.adapter.args):
            run.structured = run.messages[-1]
        run.denied = sum(bool(DENIAL.search(output)) for output in outputs)
        if run.error is not None:
            run.status = _status(run.error, _logged(logs, "event_msg"))
        elif not any(map(_worked, events)) and (broken := NO_SANDBOX.search("\n".join(outputs))):
            run.error = f"Codex's sandbox cannot start here: {broken[0]}"
            run.setup_fix = NOT_ITS_INSTALL if "execvp" in broken[0] else "allow unprivileged user namespaces here"
        return run


def _install_of(program: str) -> Path:
    """Return what the sandbox needs of Codex's install: npm's packages, its own package, or else its one file."""
    file = Path(program).resolve()
    for folder in reversed(file.parents):
        if folder.name == "node_modules" or (folder / "codex-package.json").exists():
            return folder
    return file


def _follow(run: Transcript, event: Event) -> None:
    """Add one event to the transcript. An item of the type `error` is only a warning, and is skipped."""
    match event:
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            run.messages.append(text)
        case {"type": "item.completed", "item": {"type": "command_execution"} as command}:
            run.look()
            run.seen.append(command.get("aggregated_output", ""))
        case {"type": "turn.completed"}:
            run.ended = True
        case {"type": "turn.failed", "error": {"message": str(words)}}:
            run.ended, run.error = True, words


def _worked(event: Event) -> bool:
    return bool(event.get("item", {}).get("exit_code") == 0)


def _given_to(call: Event) -> list[str]:
    """Return the texts that a tool call was given: a patch, or the strings in its arguments or its script."""
    source = str(call.get("arguments") or call.get("input") or "")
    if call.get("name") == "apply_patch":
        return [source]
    texts = []
    for literal in STRING.finditer(source):
        with suppress(ValueError):  # JavaScript has escapes that JSON lacks
            texts.append(literal["template"] or json.loads(literal[0]))
    return texts


def _logged(logs: list[list[Event]], kind: str) -> list[Event]:
    return [line["payload"] for log in logs for line in log if line.get("type") == kind]


def _earlier_in_review(logs: list[list[Event]]) -> list[str]:
    """Return the built-in review's messages from its own session's log, less the last, which comes as an event."""
    messages = []
    for log in logs:
        if any(meta.get("source") == {"subagent": "review"} for meta in _logged([log], "session_meta")):
            for item in _logged([log], "response_item"):
                if item.get("role") == "assistant":
                    messages.append("".join(part.get("text", "") for part in item["content"]))
    return messages[:-1]


def _usage(records: list[Event]) -> Reply:
    """Add up the tokens of every response, a subagent's too, and count each response once."""
    if not records:
        return Reply()
    usages = {record["response_id"]: record["usage"] for record in records}.values()
    return Reply(
        model=records[0].get("model"),
        tokens_in=sum(usage["input_tokens"] for usage in usages),
        tokens_cached=sum(usage["cached_input_tokens"] for usage in usages),
        tokens_to_cache=sum(usage.get("cache_write_input_tokens", 0) for usage in usages) or None,
        tokens_out=sum(usage["output_tokens"] for usage in usages),
    )


def _status(words: str, logged: list[Event]) -> int | None:
    """Return the HTTP status behind a failure, 0 for a broken connection, or None if there is none."""
    for event in logged:
        match event:
            case {"error": {"message": said, "codex_error_info": str(kind)}} if said == words:
                if kind in STATUS_BY_KIND:
                    return STATUS_BY_KIND[kind]
    if status := named_status(words):
        return status
    if words.startswith(NO_CONNECTION):
        return 0
    return 400 if cause_of(400, words) == "setup" else None  # of a 400, Codex gives only the server's words
