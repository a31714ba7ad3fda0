"""The `anthropic` adapter: the Messages API."""

from typing import Any, ClassVar

import anthropic
from msgspec import Struct

from rategate.measure.adapters.reply import Reply, foreign_part
from rategate.measure.adapters.server import ServerCaller
from rategate.storage.parsing import convert

MAX_TOKENS = 4096  # the API needs a value; `params` may give another


class _Block(Struct, frozen=True):
    type: str
    text: str = ""


class _Usage(Struct, frozen=True):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(Struct, frozen=True):
    content: list[_Block]
    stop_reason: str | None = None
    model: str | None = None
    usage: _Usage | None = None


class Caller(ServerCaller):
    LIBRARY: ClassVar[Any] = anthropic
    CLIENT: ClassVar[Any] = anthropic.AsyncAnthropic
    VARIABLES = "ANTHROPIC_"

    def path(self) -> str:
        return "/messages" if self.adapter.base_url.rstrip("/").endswith("/v1") else "/v1/messages"

    def body(self, system: str | None, user: str) -> dict[str, Any]:
        body = {"max_tokens": MAX_TOKENS} | self.adapter.params
        if system:
            body["system"] = system
        return body | {"model": self.adapter.model, "messages": [{"role": "user", "content": user}]}

    def reply(self, document: Any) -> Reply:
        message = convert(document, _Message)
        fault = foreign_part(block.type for block in message.content)
        if message.stop_reason not in ("end_turn", "stop_sequence"):
            fault = f"the answer is not known to be finished: stop_reason is {message.stop_reason}"
        usage = message.usage or _Usage()
        tokens_in = usage.input_tokens
        if tokens_in is not None:  # the API counts what it read from its cache apart
            tokens_in += (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        text = "".join(block.text for block in message.content if block.type == "text")
        return Reply(text, fault, message.model, tokens_in, usage.output_tokens)
