"""The `openai` adapter: any server with the chat completions API, or the Responses API."""

from typing import Any, ClassVar, cast

import openai
from msgspec import Struct

from rategate.domain.adapters import OpenAI
from rategate.measure.adapters import responses
from rategate.measure.adapters.reply import Reply, billed_output, foreign_part
from rategate.measure.adapters.server import ServerCaller
from rategate.measure.answers.failures import FINISHED
from rategate.storage.parsing import convert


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
            return responses.body(self.adapter, system, user)
        messages = [{"role": "user", "content": user}]
        if system is not None:
            messages.insert(0, {"role": "system", "content": system})
        return self.adapter.params | {"model": self.adapter.model, "messages": messages}

    def reply(self, document: Any) -> Reply:
        if self.responses:
            return responses.reply(document)
        completion = convert(document, _Completion)
        if not completion.choices:
            raise ValueError("it has no choices")
        choice = completion.choices[0]
        usage = completion.usage or _Usage()
        content = choice.message.content or ""
        parts = [_Part("text", content)] if isinstance(content, str) else content
        text = "".join(part.text for part in parts if part.type == "text")
        return Reply(text, _fault(choice, parts), completion.model, usage.prompt_tokens, usage.tokens_out)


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
