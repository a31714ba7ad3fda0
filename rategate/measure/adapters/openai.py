"""The `openai` adapter: any server with the chat completions API, or the Responses API.

The `openai` adapter with `"api": "responses"`.
"""

from typing import Any, ClassVar, cast

import openai
from msgspec import Struct

from rategate.gate.manifests import OpenAI, Server
from rategate.gate.parsing import convert
from rategate.measure.adapters.call import Reply, billed_output, foreign_part
from rategate.measure.adapters.server import ServerCaller
from rategate.measure.answers.failures import FINISHED


class _Part(Struct, frozen=True):
    type: str
    text: str = ""


class _Message(Struct, frozen=True):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: Any = None


class _Choice(Struct, frozen=True):
    message: _Message = _Message()
    finish_reason: str | None = None
    error: Any = None


class _Details(Struct, frozen=True):
    reasoning_tokens: int | None = None


class _Usage(Struct, frozen=True):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    reasoning_tokens: int | None = None
    completion_tokens_details: _Details | None = None

    @property
    def tokens_out(self) -> int | None:
        reasoning = self.reasoning_tokens or (self.completion_tokens_details or _Details()).reasoning_tokens
        return billed_output(self.prompt_tokens, self.completion_tokens, self.total_tokens, reasoning)


class _Completion(Struct, frozen=True):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None


class Caller(ServerCaller):
    LIBRARY: ClassVar[Any] = openai
    CLIENT: ClassVar[Any] = openai.AsyncOpenAI
    VARIABLES = "OPENAI_"

    @property
    def responses(self) -> bool:
        return cast(OpenAI, self.adapter).api == "responses"

    def path(self) -> str:
        return "/responses" if self.responses else "/chat/completions"

    def body(self, system: str | None, user: str) -> dict[str, Any]:
        if self.responses:
            return _responses_body(self.adapter, system, user)
        messages = [{"role": "user", "content": user}]
        if system is not None:
            messages.insert(0, {"role": "system", "content": system})
        return self.adapter.params | {"model": self.adapter.model, "messages": messages}

    def reply(self, document: Any) -> Reply:
        if self.responses:
            return _responses_reply(document)
        completion = convert(document, _Completion)
        if not completion.choices:
            raise ValueError("it has no choices")
        choice = completion.choices[0]
        usage = completion.usage or _Usage()
        content = choice.message.content or ""
        parts = [_Part("text", content)] if isinstance(content, str) else content
        text = "".join(part.text for part in parts if part.type == "text")
        return Reply(text, _fault(choice, parts), completion.model, usage.prompt_tokens, usage.tokens_out)


class _ItemPart(Struct, frozen=True):
    type: str
    text: str = ""
    refusal: str = ""


class _Item(Struct, frozen=True):
    type: str
    status: str | None = None
    phase: str | None = None
    content: list[_ItemPart] | None = None


class _OutputDetails(Struct, frozen=True):
    reasoning_tokens: int | None = None


class _ResponseUsage(Struct, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    output_tokens_details: _OutputDetails | None = None


class _Response(Struct, frozen=True):
    output: list[_Item]
    status: str | None = None
    incomplete_details: dict[str, Any] | None = None
    error: Any = None
    model: str | None = None
    usage: _ResponseUsage | None = None


def _fault(choice: _Choice, parts: list[_Part]) -> str | None:
    if choice.error:
        return f"the server reports an error: {choice.error}"
    if choice.message.refusal:
        return f"the model refused: {choice.message.refusal}"
    if (choice.finish_reason or "").lower() not in FINISHED:
        return f"the answer is not known to be finished: finish_reason is {choice.finish_reason}"
    if choice.message.tool_calls:
        return "the answer is unfinished: the model asks for a tool"
    return foreign_part(part.type for part in parts)


def _responses_body(adapter: Server, system: str | None, user: str) -> dict[str, Any]:
    """Unless `params` asks for it, the server is told to keep no copy."""
    own = {"model": adapter.model, "input": user}
    if system is not None:
        own["instructions"] = system
    return {"store": False} | adapter.params | own


def _responses_reply(document: Any) -> Reply:
    response = convert(document, _Response)
    messages = [item for item in response.output if item.type == "message" and item.phase != "commentary"]
    parts = [part for item in messages for part in item.content or ()]
    usage = response.usage or _ResponseUsage()
    reasoning = (usage.output_tokens_details or _OutputDetails()).reasoning_tokens
    tokens_out = billed_output(usage.input_tokens, usage.output_tokens, usage.total_tokens, reasoning)
    text = "".join(part.text for part in parts)
    return Reply(text, _response_fault(response, messages, parts), response.model, usage.input_tokens, tokens_out)


def _response_fault(response: _Response, messages: list[_Item], parts: list[_ItemPart]) -> str | None:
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
