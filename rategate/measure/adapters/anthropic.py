"""The `anthropic` adapter: the Messages API.

An answer that may take longer than a call's usual time is asked for as a stream, as the API's maker requires. The
stream's events are put together into the message that they stand for, so that one reader serves both.
"""

import json
import re
from typing import Any, ClassVar

import anthropic
import httpx2
from msgspec import Struct, field

from rategate.gate import limits
from rategate.gate.parsing import convert, parse
from rategate.measure.adapters.call import Reply
from rategate.measure.adapters.server import Part, ServerCaller, Usage, foreign_part

MAX_TOKENS = 4096  # the API needs a value; `params` may give another
TOKENS_A_SECOND = 128_000 / 3600  # as the library reckons it


class _Message(Struct, frozen=True):
    content: list[Part]
    stop_reason: str | None = None
    stop_details: Any = None
    model: str | None = None
    usage: Usage | None = None


class _Event(Struct, frozen=True):
    type: str
    message: dict[str, Any] = field(default_factory=dict)
    content_block: dict[str, Any] = field(default_factory=dict)
    delta: dict[str, Any] = field(default_factory=dict)
    usage: dict[str, Any] = field(default_factory=dict)
    error: Any = None


class Caller(ServerCaller):
    LIBRARY: ClassVar[Any] = anthropic
    CLIENT: ClassVar[Any] = anthropic.AsyncAnthropic
    VARIABLES = "ANTHROPIC_"

    def patience(self) -> float:
        most = self.adapter.params.get("max_tokens")
        return max(limits.CALL_SECONDS, most / TOKENS_A_SECOND if isinstance(most, int) else 0)

    def document(self, response: httpx2.Response) -> Any:
        if "text/event-stream" in response.headers.get("content-type", ""):
            return _assembled(response.content)
        return super().document(response)

    def path(self) -> str:
        return "/messages" if self.adapter.base_url.rstrip("/").endswith("/v1") else "/v1/messages"

    def body(self, system: str | None, user: str) -> dict[str, Any]:
        body = {"max_tokens": MAX_TOKENS} | self.adapter.params
        if self.patience() > limits.CALL_SECONDS:
            body["stream"] = True
        if system:
            body["system"] = system
        return body | {"model": self.adapter.model, "messages": [{"role": "user", "content": user}]}

    def reply(self, document: Any) -> Reply:
        message = convert(document, _Message)
        fault = foreign_part(block.type for block in message.content)
        if message.stop_reason not in ("end_turn", "stop_sequence"):
            fault = f"the answer is not known to be finished: stop_reason is {message.stop_reason}"
        if message.stop_details:
            fault = f"{fault or 'the answer was stopped'} ({json.dumps(message.stop_details, ensure_ascii=False)})"
        usage = message.usage or Usage()
        tokens_in = usage.input_tokens
        if tokens_in is not None:  # the API counts what it read from its cache apart
            tokens_in += (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        text = "".join(block.text if block.type == "text" else "\n" for block in message.content).lstrip("\n")
        return Reply(text, fault, message.model, tokens_in, usage.output_tokens, tokens_cached=usage.cached)


def _assembled(stream: bytes) -> dict[str, Any]:
    """The message that a stream's events add up to. Raises EOFError if it never ends."""
    message: dict[str, Any] = {}
    blocks: list[dict[str, Any]] = []
    for data in re.findall(rb"(?m)^data:(.*)\n", stream):
        event = convert(parse(data, strict=False), _Event)
        if event.type == "error":
            return {"error": event.error}
        if event.type == "message_stop":
            return message | {"content": blocks}
        if event.type == "content_block_start":
            blocks.append(event.content_block)
        elif event.delta.get("type") == "text_delta":
            blocks.append({"type": "text", "text": event.delta.get("text")})
        elif event.type in ("message_start", "message_delta"):
            counted = {name: tokens for name, tokens in event.usage.items() if tokens is not None}
            message |= event.message | event.delta
            message["usage"] = (message.get("usage") or {}) | counted
    raise EOFError
