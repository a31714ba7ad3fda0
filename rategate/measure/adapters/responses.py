"""The `openai` adapter with `"api": "responses"`."""

from typing import Any

from msgspec import Struct

from rategate.domain.adapters import Server
from rategate.measure.adapters.reply import Reply, billed_output, foreign_part
from rategate.storage.parsing import convert


class _Part(Struct, frozen=True):
    type: str
    text: str = ""
    refusal: str = ""


class _Item(Struct, frozen=True):
    type: str
    status: str | None = None
    phase: str | None = None
    content: list[_Part] | None = None


class _Details(Struct, frozen=True):
    reasoning_tokens: int | None = None


class _Usage(Struct, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    output_tokens_details: _Details | None = None


class _Response(Struct, frozen=True):
    output: list[_Item]
    status: str | None = None
    incomplete_details: dict[str, Any] | None = None
    error: Any = None
    model: str | None = None
    usage: _Usage | None = None


def body(adapter: Server, system: str | None, user: str) -> dict[str, Any]:
    """Unless `params` asks for it, the server is told to keep no copy."""
    own = {"model": adapter.model, "input": user}
    if system is not None:
        own["instructions"] = system
    return {"store": False} | adapter.params | own


def reply(document: Any) -> Reply:
    response = convert(document, _Response)
    messages = [item for item in response.output if item.type == "message" and item.phase != "commentary"]
    parts = [part for item in messages for part in item.content or ()]
    usage = response.usage or _Usage()
    reasoning = (usage.output_tokens_details or _Details()).reasoning_tokens
    tokens_out = billed_output(usage.input_tokens, usage.output_tokens, usage.total_tokens, reasoning)
    text = "".join(part.text for part in parts)
    return Reply(text, _fault(response, messages, parts), response.model, usage.input_tokens, tokens_out)


def _fault(response: _Response, messages: list[_Item], parts: list[_Part]) -> str | None:
    if response.error or response.status in ("failed", "cancelled"):
        return f"the server reports an error: {response.error or response.status}"
    if refusals := [part.refusal for part in parts if part.type == "refusal"]:
        return f"the model refused: {refusals[0]}"
    for status in [response.status, *(item.status or "completed" for item in messages)]:
        if status != "completed":
            reason = (response.incomplete_details or {}).get("reason", "no reason given")
            return f"the answer is not known to be finished: status is {status} ({reason})"
    if response.output and response.output[-1].type not in ("message", "reasoning"):
        return "the answer is unfinished: the model asks for a tool"
    return foreign_part(part.type.removeprefix("output_") for part in parts)
