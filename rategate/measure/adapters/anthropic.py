"""The `anthropic` adapter: the Messages API.

An answer that may take longer than a call's usual time is asked for as a stream, as the API's maker requires. The
library puts the stream's events together into one message, so that one reader serves both.
"""

import json
from typing import Any, ClassVar, cast

import anthropic
import httpx2
from anthropic.types import RawMessageStreamEvent
from msgspec import Struct

from rategate.gate import limits
from rategate.gate.parsing import convert
from rategate.measure.adapters.call import Reply
from rategate.measure.adapters.server import Part, ServerCaller, Usage, foreign_part
from rategate.measure.answers.unusable import MORE_TOKENS

MAX_TOKENS = 4096  # the API needs a value; `params` may give another
TOKENS_A_SECOND = 128_000 / 3600  # as the library reckons it


class _Message(Struct, frozen=True):
    content: list[Part]
    stop_reason: str | None = None
    stop_details: Any = None
    model: str | None = None
    usage: Usage | None = None


class Caller(ServerCaller):
    LIBRARY: ClassVar[Any] = anthropic
    CLIENT: ClassVar[Any] = anthropic.AsyncAnthropic
    VARIABLES = "ANTHROPIC_"

    def patience(self) -> float:
        most = self.adapter.params.get("max_tokens")
        return max(limits.CALL_SECONDS, most / TOKENS_A_SECOND if isinstance(most, int) else 0)

    async def document(self, response: httpx2.Response) -> Any:
        if "text/event-stream" not in response.headers.get("content-type", ""):
            return await super().document(response)
        events = anthropic.AsyncStream(cast_to=cast(Any, RawMessageStreamEvent), response=response, client=self.client)
        try:
            async for event in anthropic.AsyncMessageStream[Any](events, anthropic.NOT_GIVEN):
                if event.type == "message_stop":
                    return event.message.to_dict(warnings=False)
        except anthropic.APIStatusError as error:
            return {"error": error.body}
        except (LookupError, AttributeError, TypeError, AssertionError):
            raise ValueError("its events do not add up to a message") from None
        raise EOFError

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
        fix = MORE_TOKENS if message.stop_reason == "max_tokens" else None
        return usage.with_cache(Reply(text, fault, message.model, tokens_in, usage.output_tokens, fix=fix))
