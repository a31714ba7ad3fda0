"""Call a model server through its maker's library.

After a fault of the transport the call is tried again, and a busy server is waited out. After one of the setup every
call would fail alike, so the run stops before it fills the evidence with errors. Each API's own file says only how to
write a request and how to read an answer.
"""

import asyncio
import json
import os
import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, cast
from urllib.request import getproxies

import httpx2
from msgspec import Struct
from msgspec.structs import replace

from rategate.gate import limits
from rategate.gate.errors import RategateError
from rategate.gate.manifests import Server
from rategate.gate.parsing import parse
from rategate.gate.terms import Cause
from rategate.measure.adapters.call import Reply, Request, Setup, filled, key_of, no_reply, redacted
from rategate.measure.adapters.causes import ABOUT_THE_INPUT, BUSY, MODERATION, cause_of, status_inside
from rategate.measure.adapters.pace import Pace, retry_after

RETRIES = 2  # within one try, after a broken connection, 408, 409 or 5xx. A time-out is likely billed, and gets none
OVERLOADED = re.compile(rb"(?m)^event: error\s+data:.*(overloaded|rate_limit)_error")  # a stream says so after its 200
KEY_HEADERS = ("Authorization", "X-Api-Key")
NO_WAY_THERE = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol)
ALIKE_REFUSALS = 4  # so many inputs refused, and none answered: the fault is not in an input
# Code and prose take 3 to 5 bytes a token. No server cuts an input shorter than SHORT_INPUT by half.
MOST_BYTES_A_TOKEN = 8
SHORT_INPUT = 8000


class Part(Struct, frozen=True):
    """A piece of a message, in any of the APIs."""

    type: str
    text: str = ""
    refusal: str | None = ""


class _TokenDetails(Struct, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Usage(Struct, frozen=True):
    """The token counts of every API. Each fills in the names that it knows."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    reasoning_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    completion_tokens_details: _TokenDetails | None = None
    output_tokens_details: _TokenDetails | None = None
    prompt_tokens_details: _TokenDetails | None = None
    input_tokens_details: _TokenDetails | None = None

    def with_cache(self, reply: Reply) -> Reply:
        """Add to a reply how many of its tokens were read from the cache, and how many were written to it."""
        details = self.prompt_tokens_details or self.input_tokens_details or _TokenDetails()
        read = self.cache_read_input_tokens or details.cached_tokens
        written = self.cache_creation_input_tokens or details.cache_write_tokens
        return replace(reply, tokens_cached=read, tokens_to_cache=written or None)

    def billed(self, tokens_in: int | None, tokens_out: int | None) -> tuple[int | None, int | None]:
        """Return the tokens in and out that the server bills.

        Some servers leave reasoning out of `tokens_out`. That shows in the total, or in reasoning that is longer than
        the output.
        """
        details = self.completion_tokens_details or self.output_tokens_details or _TokenDetails()
        reasoning = self.reasoning_tokens or details.reasoning_tokens
        total, stated = self.total_tokens, tokens_out or 0
        if total and tokens_in is not None and total - tokens_in > stated:
            return tokens_in, total - tokens_in
        if reasoning and reasoning >= stated and not (total and reasoning == stated):
            return tokens_in, reasoning + stated
        return tokens_in, tokens_out


class ServerCaller(ABC):
    """All that the APIs share: the key, the connections, the retries and the reading of a refusal."""

    LIBRARY: ClassVar[Any]
    CLIENT: ClassVar[Any]
    VARIABLES: ClassVar[str]  # the prefix of those that the library reads unasked

    def __init__(self, setup: Setup, pace: Pace) -> None:
        name, adapter = setup.name, cast(Server, setup.adapter)
        self.name, self.adapter, self.pace = name, adapter, pace
        self.timeout = adapter.timeout or self.patience()
        self.answered = False
        self.refused: set[str] = set()  # the artifacts that it refused for no known reason
        self.key = key_of(name, adapter)
        self.options, secrets = self._options()
        self.secrets = [self.key, *secrets] if self.key else secrets
        base, mark, query = adapter.base_url.partition("?")
        self.address = base.rstrip("/") + self.path() + mark + query
        self.client = self._connect()

    @abstractmethod
    def path(self) -> str:
        """Return the API's path below `base_url`."""

    @abstractmethod
    def body(self, system: str | None, user: str) -> dict[str, Any]:
        """Return the JSON of a request."""

    @abstractmethod
    def reply(self, document: Any) -> Reply:
        """Read the JSON of an HTTP 200, or raise a ValueError."""

    def patience(self) -> float:
        """Return the seconds that a call may take when the adapter sets no `timeout`."""
        return limits.CALL_SECONDS

    async def document(self, response: httpx2.Response) -> Any:
        """Return the JSON of an HTTP 200. Raise EOFError if the response broke off."""
        return parse(response.content, strict=False)

    async def call(self, request: Request) -> Reply:
        system, user = request.messages()
        body = self.body(None if system is None else system.decode(), user.decode())
        for retry in range(RETRIES + 1):
            reply, pause = await self._attempt(body, request, retry)
            if pause is None or retry == RETRIES:
                break
            await asyncio.sleep(pause)
        return reply

    async def close(self) -> None:
        await self.client.close()

    async def _attempt(self, body: dict[str, Any], request: Request, retry: int) -> tuple[Reply, float | None]:
        """Send a request once, waiting out a busy server.

        Return the reply, and the seconds to pause before another attempt, or None if another attempt would not help.
        """
        backoff = (retry + 1) / 2
        while True:
            async with self.pace.turn() as started:
                response = await self._post(body)
                if isinstance(response, Reply):
                    return response, None if response.lost else backoff
                status, asked = response.status_code, retry_after(response.headers)
                if response.is_success and OVERLOADED.search(response.content):
                    status = 529
                elif response.is_success:
                    self.pace.succeeded()
                    return await self._answer(response, request), None
                reply = self._refusal(status, response.text, request)
                if reply.cause == "answer":
                    return reply, None
                if status in BUSY:
                    self.pace.slow_down(started, asked, str(reply.error))
                elif asked is None:
                    return reply, backoff
                else:
                    self.pace.hold(asked, str(reply.error))
                    return reply, 0

    def _options(self) -> tuple[dict[str, Any], list[str]]:
        """Return the headers and the query of every request, and the secrets in them."""
        headers, in_headers = filled(self.name, self.adapter.headers)
        query, in_query = filled(self.name, self.adapter.query)
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+: [ -~]*", f"{name}: {value}", re.ASCII):
                raise RategateError(f"{self.name}: the header {name} holds a character that HTTP cannot carry")
        named = {name.lower() for name in headers}
        unsent = [] if self.key else [name for name in KEY_HEADERS if name.lower() not in named]
        options = {"headers": dict.fromkeys(unsent, self.LIBRARY.omit) | headers, "params": query}
        return options, in_headers + in_query

    def _connect(self) -> Any:
        try:
            with _without_variables(self.VARIABLES):
                return self.CLIENT(
                    base_url=self.adapter.base_url,
                    api_key=self.key or "unused",
                    max_retries=0,  # the library waits unseen, and each call for itself
                    timeout=httpx2.Timeout(self.timeout, connect=10),
                    http_client=self._transport(),
                )
        except httpx2.InvalidURL as error:
            raise RategateError(f"{self.name}: `base_url` is not an address: {error}") from None

    def _transport(self) -> Any:
        """Make the HTTP client. An error about the proxy is not quoted, as it may hold the proxy's password."""
        unset = "unset ALL_PROXY, HTTPS_PROXY and HTTP_PROXY"
        try:
            return self.LIBRARY.DefaultAsyncHttpxClient(follow_redirects=False, verify=httpx2.create_ssl_context())
        except OSError as error:
            what = f"{self.name}: the certificate authorities cannot be loaded ({error})"
            raise RategateError(what, "correct SSL_CERT_FILE or SSL_CERT_DIR") from None
        except ImportError:
            what = f"{self.name}: a SOCKS proxy is set, which needs a package"
            raise RategateError(what, f"`pip install socksio`, or {unset}") from None
        except (ValueError, httpx2.InvalidURL):
            fix = f"begin it with http://, https:// or, for SOCKS, socks5://; or {unset}"
            raise RategateError(f"{self.name}: the proxy's address cannot be used", fix) from None

    async def _post(self, body: dict[str, Any]) -> httpx2.Response | Reply:
        """Return the server's response, whatever its status, or else a Reply that says why there is none."""
        try:
            # The library's time-out is for one read, which a dripping server would never reach.
            async with asyncio.timeout(self.timeout + 10):
                response: httpx2.Response = await self.client.post(
                    self.address, body=body, cast_to=httpx2.Response, options=self.options
                )
        except self.LIBRARY.APIStatusError as error:
            response = error.response
        except (self.LIBRARY.APIConnectionError, TimeoutError) as error:
            refuse_unreachable(self.name, self.adapter.base_url, error)
            if isinstance(error, self.LIBRARY.APITimeoutError | TimeoutError):
                return no_reply(f"timed out after {self.timeout:g} s")
            broke = f"the connection broke: {type(error.__cause__).__name__}"
            return Reply(error=broke, answered=False, cause="transport")
        return response

    async def _answer(self, response: httpx2.Response, request: Request) -> Reply:
        if len(response.content) > limits.OUTPUT_BYTES:
            return Reply(error=f"the answer is larger than {limits.in_words(limits.OUTPUT_BYTES)}")
        document = None
        try:
            document = await self.document(response)
            if isinstance(document, dict) and document.get("error") and document.get("object") != "response":
                return self._refusal(response.status_code, json.dumps(document, ensure_ascii=False), request)
            reply = self.reply(document)
        except EOFError:
            return no_reply("the connection broke: the stream ended early")
        except ValueError as error:
            cause: Cause = "transport" if document is None else "answer"  # a proxy's page, or a filter's empty result
            return Reply(response.text, f"the response is not an answer of this API: {error}", cause=cause)
        self.answered = True
        if not reply.error and (cut := cut_input(request.text(), reply.tokens_in)):
            return replace(reply, error=cut, fix="name a server or a model with a longer context")
        return reply

    def _refusal(self, status: int, body: str, request: Request) -> Reply:
        """Turn a refused request into a reply with an error. Stop the run if every call would be refused alike."""
        message = f"HTTP {status}: {' '.join(redacted(body, self.secrets).split())[:400]}"
        if status == 403 and self.answered:  # the key has worked, and firewalls do stop attack code
            status = 400
        cause = cause_of(status_inside(body) if status < 300 else status, message)
        blames_the_input = MODERATION.search(message) or ABOUT_THE_INPUT.search(message)
        if status in (400, 422) and not self.answered and not blames_the_input:
            self.refused.add(request.artifact.sha256)
        if cause == "setup" or len(self.refused) >= ALIKE_REFUSALS:
            fix = "check its key (`api_key_env`) and credit, `model`, `params` and `base_url`"
            raise RategateError(f"{self.name}: {self.adapter.base_url} answered {message}", fix)
        return Reply(error=message, answered=False, cause=cause)


@contextmanager
def _without_variables(prefix: str) -> Iterator[None]:
    """Hide the library's environment variables, whose keys and headers it would send to any `base_url`."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def cut_input(sent: bytes, tokens_read: int | None) -> str | None:
    """Return an error if the server read far less than it was sent. Ollama does so, and answers as usual."""
    size = len(b" ".join(sent.split()))
    if not tokens_read or size < SHORT_INPUT:
        return None
    # A count next to a usual context length, from 2,048 to 131,072, needs less proof.
    at_a_limit = any(abs(tokens_read - 2**power) <= 2 for power in range(11, 18))
    if size / tokens_read <= (4.5 if at_a_limit else MOST_BYTES_A_TOKEN):
        return None
    return f"the server cut the input: it read {tokens_read} tokens of {len(sent)} bytes; raise its context length"


def refuse_unreachable(name: str, address: str, error: BaseException) -> None:
    """Stop the run if a connection error shows that no call can reach the server."""
    if not isinstance(error.__cause__, NO_WAY_THERE):
        return
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        what = f"{name}: the certificate of {address} is not trusted ({cause})"
        raise RategateError(what, "set SSL_CERT_FILE to a file that holds its certificate authority")
    if cause:
        raise RategateError(f"{name}: TLS with {address} failed ({cause})", "see whether `base_url` should be http://")
    fix = "start the server, or correct `base_url`"
    if getproxies().keys() - {"no"}:
        fix += "; a proxy is set too: correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, or put the host in NO_PROXY"
    raise RategateError(f"{name}: cannot connect to {address}", fix)


def foreign_part(kinds: Iterable[str]) -> str | None:
    """Return an error if a message holds anything but text, reasoning and the work of the server's own tools."""
    for kind in kinds:
        if not re.fullmatch(r"text|(redacted_)?thinking|reasoning|(server|mcp)_tool_use|\w+_tool_result", kind):
            return f"the answer holds a part of the type {kind}"
    return None
