"""The `openai` adapter: any server with the chat completions API."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
import openai
from msgspec import Struct

from rategate import limits
from rategate.domain.manifests import OpenAIAdapter
from rategate.measure.call import Reply, Request
from rategate.storage.parsing import convert, parse
from rategate.terms import RategateError

RETRIES = 2  # the library's own, after 408, 409, 429, 5xx or a time-out
LONGEST_WAIT = 120  # that it honours in a Retry-After
UNFINISHED = ("length", "max_tokens", "content_filter", "tool_calls", "function_call", "error", "abort", "refusal")
WRONG_SETUP = re.compile(
    r"(?i)model_not_found|insufficient_quota|(invalid|unknown|no such) model|(invalid|incorrect)[ _]api[ _]key"
    r"|api key not valid|not a valid model|server is pinned|model\b.{0,200}(not found|does not exist)"
)


class _Message(Struct, frozen=True):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct, frozen=True):
    message: _Message = _Message()
    finish_reason: str | None = None


class _Usage(Struct, frozen=True):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct, frozen=True):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None


class Chat:
    def __init__(self, name: str, adapter: OpenAIAdapter) -> None:
        self.name, self.adapter, self.answered = name, adapter, False
        key = os.environ.get(adapter.api_key_env, "").strip() if adapter.api_key_env else None
        if key is not None and not re.fullmatch(r"[ -~]+", key):
            raise RategateError(
                f"{name}: {adapter.api_key_env} is not set to a key; export it, or correct `api_key_env`"
            )
        self.secrets = [key] if key else []
        self.options: openai.RequestOptions = {} if key else {"headers": {"Authorization": openai.omit}}
        try:
            with _without_openai_variables():
                self.client = openai.AsyncOpenAI(
                    base_url=adapter.base_url,
                    api_key=key or "unused",
                    max_retries=RETRIES,
                    timeout=httpx2.Timeout(adapter.timeout, connect=10),
                    http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
                )
        except httpx2.InvalidURL as error:
            raise RategateError(f"{name}: `base_url` is not an address: {error}") from None

    async def call(self, request: Request) -> Reply:
        messages = [{"role": role, "content": content.decode()} for role, content in request.messages()]
        body = self.adapter.params | {"model": self.adapter.model, "messages": messages}
        try:
            # The library's time-out is for one read, which a dripping server would never reach.
            async with asyncio.timeout((RETRIES + 1) * self.adapter.timeout + RETRIES * LONGEST_WAIT):
                response = await self.client.post(
                    "/chat/completions", body=body, cast_to=httpx2.Response, options=self.options
                )
        except openai.APIStatusError as error:
            return self._refused(error.status_code, error.response.text)
        except (openai.APIConnectionError, TimeoutError) as error:
            return self._unanswered(error)
        self.answered = True
        return _reply(response.content)

    async def close(self) -> None:
        await self.client.close()

    def _refused(self, status: int, body: str) -> Reply:
        for secret in self.secrets:
            body = body.replace(secret, "[redacted]")
        message = f"HTTP {status}: {' '.join(body.split())[:300]}"
        # Once a server has answered, a 403 is about this artifact: firewalls do stop attack code.
        wrong = status in (401, 402, 404, 405) or status < 400 or (status == 403 and not self.answered)
        if wrong or (status < 500 and WRONG_SETUP.search(message)):
            fix = "check its key (`api_key_env`), `model` and `base_url`"
            raise RategateError(f"{self.name}: {self.adapter.base_url} answered {message}; {fix}")
        return Reply(error=message)

    def _unanswered(self, error: Exception) -> Reply:
        cause = error.__cause__
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol):
            fix = "start the server, or correct `base_url`"
            raise RategateError(f"{self.name}: cannot connect to {self.adapter.base_url}; {fix}")
        if isinstance(error, openai.APITimeoutError | TimeoutError):
            return Reply(error=f"timed out after {self.adapter.timeout:g} s")
        return Reply(error=f"the connection broke: {type(cause).__name__}")


def _reply(body: bytes) -> Reply:
    if len(body) > limits.OUTPUT_BYTES:
        return Reply(error=f"the answer is larger than {limits.in_words(limits.OUTPUT_BYTES)}")
    try:
        completion = convert(parse(body, strict=False), _Completion)
    except ValueError as error:
        return Reply(body.decode(errors="replace"), f"the response is not a chat completion: {error}")
    if not completion.choices:
        return Reply(body.decode(errors="replace"), "the response has no choices")
    choice, usage, fault = completion.choices[0], completion.usage or _Usage(), None
    if choice.message.refusal:
        fault = f"the model refused: {choice.message.refusal}"
    elif (choice.finish_reason or "").lower() in UNFINISHED:
        fault = f"the answer is unfinished: finish_reason is {choice.finish_reason}"
    return Reply(choice.message.content or "", fault, completion.model, usage.prompt_tokens, usage.completion_tokens)


@contextmanager
def _without_openai_variables() -> Iterator[None]:
    """The library would send the keys, ids and headers in these to any `base_url`."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)
