"""The `openai` adapter: any server with the chat completions API or, with `"api": "responses"`, the Responses API.

Both send a cut-off or refused answer with HTTP 200, and the library raises nothing for it. So the JSON is read here,
and only an answer that is known to be finished is free of an error.
"""

from typing import Any, ClassVar, cast

import openai
from msgspec import Struct

from rategate.gate.manifests import OpenAI
from rategate.gate.parsing import convert
from rategate.gate.terms import Cause
from rategate.measure.adapters.call import Reply
from rategate.measure.adapters.causes import cause_of, status_inside
from rategate.measure.adapters.server import Part, ServerCaller, Usage, foreign_part
from rategate.measure.answers.failures import FINISHED
from rategate.measure.answers.unusable import MORE_TOKENS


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
            own = {"model": self.adapter.model, "input": user}
            if system is not None:
                own["instructions"] = system
            return {"store": False} | self.adapter.params | own  # unless `params` says so, the server keeps no copy
        messages = [{"role": "user", "content": user}]
        if system is not None:
            messages.insert(0, {"role": "system", "content": system})
        return self.adapter.params | {"model": self.adapter.model, "messages": messages}

    def reply(self, document: Any) -> Reply:
        return _responses_reply(document) if self.responses else _chat_reply(document)


class _Message(Struct, frozen=True):
    content: str | list[Part] | None = None
    refusal: str | None = None
    tool_calls: Any = None


class _Choice(Struct, frozen=True):
    message: _Message = _Message()
    finish_reason: str | None = None
    error: Any = None


class _Completion(Struct, frozen=True):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: Usage | None = None


def _chat_reply(document: Any) -> Reply:
    completion = convert(document, _Completion)
    if not completion.choices:
        raise ValueError("it has no choices")
    choice, usage = completion.choices[0], completion.usage or Usage()
    content = choice.message.content or ""
    parts = [Part("text", content)] if isinstance(content, str) else content
    text = "".join(part.text for part in parts if part.type == "text")
    tokens = usage.billed(usage.prompt_tokens, usage.completion_tokens)
    cause = _cause(choice.error or choice.finish_reason == "error")
    fault = _chat_fault(choice, parts)
    fix = MORE_TOKENS if choice.finish_reason == "length" else None
    return usage.with_cache(Reply(text, fault, completion.model, *tokens, cause=cause, fix=fix))


def _cause(failure: Any) -> Cause:
    """Say whose fault it is when a server fails halfway through an answer. With no status named, it is a 500."""
    return cause_of(status_inside(str(failure), 500), str(failure)) if failure else "answer"


def _chat_fault(choice: _Choice, parts: list[Part]) -> str | None:
    if choice.error:
        return f"the server reports an error: {choice.error}"
    if choice.message.refusal:
        return f"the model refused: {choice.message.refusal}"
    if (choice.finish_reason or "").lower() not in FINISHED:
        return f"the answer is not known to be finished: finish_reason is {choice.finish_reason}"
    if choice.message.tool_calls:
        return "the answer is unfinished: the model asks for a tool"
    return foreign_part(part.type for part in parts)


class _Item(Struct, frozen=True):
    type: str
    status: str | None = None
    phase: str | None = None
    content: list[Part] | None = None


class _Response(Struct, frozen=True):
    output: list[_Item]
    status: str | None = None
    incomplete_details: dict[str, Any] | None = None
    error: Any = None
    model: str | None = None
    usage: Usage | None = None


def _responses_reply(document: Any) -> Reply:
    """Read an answer of the Responses API, less the `commentary` in which the model thinks aloud."""
    response = convert(document, _Response)
    messages = [item for item in response.output if item.type == "message" and item.phase != "commentary"]
    parts = [part for item in messages for part in item.content or ()]
    usage = response.usage or Usage()
    tokens = usage.billed(usage.input_tokens, usage.output_tokens)
    text = "".join(part.text for part in parts)
    fault = _response_fault(response, messages, parts)
    cause = _cause(response.error or response.status in ("failed", "cancelled"))
    fix = MORE_TOKENS if response.incomplete_details == {"reason": "max_output_tokens"} else None
    return usage.with_cache(Reply(text, fault, response.model, *tokens, cause=cause, fix=fix))


def _response_fault(response: _Response, messages: list[_Item], parts: list[Part]) -> str | None:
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
