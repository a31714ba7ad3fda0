"""Call a model server through its maker's library, for any `Server` adapter."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2

from rategate import limits
from rategate.domain.adapters.base import Reply
from rategate.domain.adapters.server import Server
from rategate.errors import RategateError
from rategate.measure.request import Request
from rategate.storage.parsing import parse

RETRIES = 2  # the library's own, after 408, 409, 429, 5xx or a time-out
LONGEST_WAIT = 120  # that it honours in a Retry-After
WRONG_SETUP = re.compile(
    r"(?i)model_not_found|insufficient_quota|(invalid|unknown|no such) model|(invalid|incorrect)[ _]api[ _]key"
    r"|api key not valid|not a valid model|server is pinned|model\b.{0,200}(not found|does not exist)"
)


class ServerCaller:
    def __init__(self, name: str, adapter: Server) -> None:
        self.name, self.adapter, self.answered = name, adapter, False
        key = os.environ.get(adapter.api_key_env, "").strip() if adapter.api_key_env else None
        if key is not None and not re.fullmatch(r"[ -~]+", key):
            what = f"{name}: {adapter.api_key_env} is not set to a key"
            raise RategateError(what, "export it, or correct `api_key_env`")
        self.secrets = [key] if key else []
        self.library, client = adapter.library()
        self.options = {} if key else {"headers": {adapter.KEY_HEADER: self.library.omit}}
        try:
            with _without_variables(adapter.VARIABLES):
                self.client = client(
                    base_url=adapter.base_url,
                    api_key=key or "unused",
                    max_retries=RETRIES,
                    timeout=httpx2.Timeout(adapter.timeout, connect=10),
                    http_client=self.library.DefaultAsyncHttpxClient(follow_redirects=False),
                )
        except httpx2.InvalidURL as error:
            raise RategateError(f"{name}: `base_url` is not an address: {error}") from None

    async def call(self, request: Request) -> Reply:
        system, user = request.messages()
        body = self.adapter.body(None if system is None else system.decode(), user.decode())
        try:
            # The library's time-out is for one read, which a dripping server would never reach.
            async with asyncio.timeout((RETRIES + 1) * self.adapter.timeout + RETRIES * LONGEST_WAIT):
                response = await self.client.post(
                    self.adapter.PATH, body=body, cast_to=httpx2.Response, options=self.options
                )
        except self.library.APIStatusError as error:
            return self._refused(error.status_code, error.response.text)
        except (self.library.APIConnectionError, TimeoutError) as error:
            return self._unanswered(error)
        self.answered = True
        return _reply(self.adapter, response.content)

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
        if isinstance(error, self.library.APITimeoutError | TimeoutError):
            return Reply(error=f"timed out after {self.adapter.timeout:g} s")
        return Reply(error=f"the connection broke: {type(cause).__name__}")


def _reply(adapter: Server, body: bytes) -> Reply:
    if len(body) > limits.OUTPUT_BYTES:
        return Reply(error=f"the answer is larger than {limits.in_words(limits.OUTPUT_BYTES)}")
    try:
        return adapter.reply(parse(body, strict=False))
    except ValueError as error:
        return Reply(body.decode(errors="replace"), f"the response is not a chat completion: {error}")


@contextmanager
def _without_variables(prefix: str) -> Iterator[None]:
    """The library would send the keys, ids and headers in these to any `base_url`."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)
