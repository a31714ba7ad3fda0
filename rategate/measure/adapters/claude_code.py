"""The `claude-code` adapter: Claude Code in print mode, read by its stream of events.

Left to itself it would read instructions from every folder above the checkout, run the checkout's hooks, and retry a
wrong key for three minutes. Its last event cannot be taken at its word either: a review by `/code-review` has
`num_turns` 0, and a refused key has the subtype `success`.
"""

import json
import re
from pathlib import Path

from rategate.history.writing import lay_out
from rategate.measure.adapters.agent import AgentCaller, Event, events_in
from rategate.measure.adapters.call import Reply, Request
from rategate.measure.adapters.causes import BROKEN_CONNECTION
from rategate.measure.adapters.pull_request import tool_server
from rategate.measure.adapters.seal import claude_args, split_off
from rategate.measure.adapters.stand_in import SERVER
from rategate.measure.adapters.transcript import Transcript

EVENTS = "--print", "--output-format", "stream-json", "--verbose"
NEVER = "Edit,Write,NotebookEdit,WebFetch,WebSearch,EnterWorktree"
VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",  # updates, telemetry and error reports
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_FORWARD_SUBAGENT_TEXT": "1",
    "CLAUDE_CODE_MAX_RETRIES": "2",
}
TEXT_KEYS = {"content", "new_string", "new_source", "body"}
FORK = "forked-command"  # a slash command may run as an agent of its own, whose words are then the review
STATUS_OF = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}  # where it names none
INPUT_TOKENS = "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"


class Caller(AgentCaller):
    def launch(self, folder: Path, request: Request) -> tuple[list[str], dict[str, str]]:
        args = claude_args(self.adapter, folder / "work", self.setup.beside, self.version)
        command = [self.program, *args, *EVENTS, "--model", self.adapter.model]
        command += ["--disallowedTools", NEVER, "--strict-mcp-config"]
        if self.setup.is_judge:
            system, question = request.messages()
            lay_out(folder, {"system": system or b"", "stdin": question})
            command += ["--tools", "", "--disable-slash-commands", "--system-prompt-file", str(folder / "system")]
        else:
            lay_out(folder, {"stdin": _prompt(request)})
            command += self._posting(folder, request)
        env = self.environment(folder, request) | VARIABLES | {"CLAUDE_CODE_TMPDIR": str(folder / "tmp")}
        given = {"ANTHROPIC_API_KEY": self.key, "ANTHROPIC_BASE_URL": self.adapter.base_url}
        return command, env | {name: value for name, value in given.items() if value}

    def _posting(self, folder: Path, request: Request) -> list[str]:
        """Return the flags that let it use the pull request. Where `args` list the allowed tools, that list holds."""
        listed, _ = split_off(self.adapter.args, "--allowedTools", "--allowed-tools")
        flags = [] if listed else ["--allowedTools", "Bash(gh:*)"]
        if server := tool_server(folder, self.setup, request):
            flags += ["--allowedTools", f"mcp__{SERVER}", "--mcp-config", json.dumps({"mcpServers": {SERVER: server}})]
        return flags

    def read(self, events: list[Event], folder: Path, request: Request) -> Transcript:
        run = Transcript()
        _follow(events, run)
        result = next((event for event in reversed(events) if event.get("type") == "result"), None)
        start = next((event for event in events if event.get("subtype") == "init"), None)
        if result is None:
            return run
        if start is None:
            return Transcript(error="under these `args` it prints no events", setup_fix="take out its output options")
        denials = result.get("permission_denials") or ()
        run.ended, run.denied, run.usage = True, len(denials), _usage(result)
        for denial in denials:
            run.note_denial(str(denial["tool_input"].get("command")))
        said = str(result.get("result") or "")
        if result.get("structured_output") is not None and not result.get("is_error"):
            run.structured = json.dumps(result["structured_output"], ensure_ascii=False)
        elif result.get("is_error") or result.get("stop_reason") not in (None, "end_turn", "stop_sequence"):
            run.error = said or str(result.get("errors") or result.get("subtype"))
            run.status = result.get("api_error_status") or _status(events, said)
        elif not run.usage.tokens_out:
            run.error = f"it never asked its model: {said}"
        elif "StructuredOutput" in start.get("tools", ()):
            run.error = "it did not give the structured output that --json-schema asks for"
        elif said.strip() and said.strip() not in "\n".join(run.messages):
            run.messages.append(said)
        if slash := re.match(rb"/([\w:.-]+)(?:\s|$)", _prompt(request)):
            _check_slash_command(slash[1].decode(), start, events, folder, run)
        return run


def _follow(events: list[Event], run: Transcript) -> None:
    """Note what the model said, filed, tried to write and saw."""
    filing = {}  # the findings of each call of ReportFindings, which count once the call has worked
    for event in events:
        message = event.get("message")
        if not isinstance(message, dict) or message.get("model") == "<synthetic>":
            continue
        is_review = event.get("type") == "assistant" and (event.get("parent_tool_use_id") or FORK).startswith(FORK)
        for block in message["content"] if isinstance(message.get("content"), list) else ():
            match block:
                case {"type": "text", "text": text} if is_review:
                    run.messages.append(text)
                case {"type": "tool_use", "name": "ReportFindings", "input": given}:
                    filing[block["id"]] = given.get("findings") or []
                case {"name": "Bash", "input": {"command": str(command)}}:
                    run.note_writing(command)
                case {"type": "tool_use", "input": dict(given)}:  # a tool that edits or posts, even one that it lacks
                    run.written |= dict.fromkeys(_texts_in(given), json.dumps(given, ensure_ascii=False))
                case {"type": "tool_result", "tool_use_id": call}:
                    run.seen.append(_text(block.get("content")))
                    if call in filing and not block.get("is_error"):
                        run.filed = filing[call]
            if block.get("type") == "tool_use":
                run.look()


def _texts_in(given: object) -> list[str]:
    """Return the texts that a tool was given to write or to post, at any depth of its input."""
    if isinstance(given, list):
        return [text for item in given for text in _texts_in(item)]
    texts = []
    for key, value in given.items() if isinstance(given, dict) else ():
        if key != "todos":
            texts += [value] if key in TEXT_KEYS and isinstance(value, str) else _texts_in(value)
    return texts


def _text(content: str | list[Event] | None) -> str:
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content or ())


def _prompt(request: Request) -> bytes:
    """Return the prompt without leading space, since a slash command counts only at the very start."""
    return request.text().removeprefix(b"\xef\xbb\xbf").lstrip()


def _check_slash_command(name: str, start: Event, events: list[Event], folder: Path, run: Transcript) -> None:
    """Make an unknown slash command an error, since Claude Code sends it to the model as text and succeeds.

    Only the session's log shows whether a known command put the diff into the prompt.
    """
    log = b"".join(path.read_bytes() for path in (folder / "home/.claude/projects").rglob("*.jsonl"))
    for line in events_in(log.decode(errors="replace")):
        if line.get("type") == "user":
            run.seen.append(_text(line["message"]["content"]))
    forked = any(str(event.get("parent_tool_use_id")).startswith(FORK) for event in events)
    if name not in start.get("slash_commands", ()) and not forked and b"<command-name>/" not in log:  # as an alias is
        run.error = f"its prompt begins with /{name}, and the program has no such command"
        run.setup_fix = "correct the prompt, or name the folder of that skill in `instructions`"


def _status(events: list[Event], words: str) -> int | None:
    """Return the HTTP status of a failure that names none, or 0 for a broken connection."""
    kinds = [str(event["error"]) for event in events if event.get("type") == "assistant" and event.get("error")]
    if kinds and (BROKEN_CONNECTION.search(words) or kinds[-1] == "server_error"):
        return 0
    return STATUS_OF.get(kinds[-1]) if kinds else None


def _usage(result: Event) -> Reply:
    """Add up the tokens of each model. Only that count includes the subagents."""
    models = result.get("modelUsage") or {}

    def total(*keys: str) -> int:
        return sum(usage.get(key) or 0 for usage in models.values() for key in keys)

    return Reply(
        model=", ".join(sorted(models)) or None,
        tokens_in=total(*INPUT_TOKENS),
        tokens_out=total("outputTokens"),
        tokens_cached=total("cacheReadInputTokens"),
        tokens_to_cache=total("cacheCreationInputTokens") or None,
        cost=result.get("total_cost_usd"),
    )
