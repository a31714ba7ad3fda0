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
from rategate.measure.adapters.call import Reply, Request, Setup, filled, key_of, redacted
from rategate.measure.adapters.causes import ABOUT_THE_INPUT, BUSY, MODERATION, cause_of, status_inside
from rategate.measure.adapters.pace import Pace, retry_after

RETRIES = 2  # within one try, after a broken connection, 408, 409 or 5xx. A time-out is likely billed, and gets none
OVERLOADED = re.compile(rb"(?m)^event: error\s+data:.*(overloaded|rate_limit)_error")  # a stream says so after its 200
CONNECTIONS = 8  # for each client, whose pool looks at all of its connections on every request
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

    @property
    def cached(self) -> int | None:
        details = self.prompt_tokens_details or self.input_tokens_details or _TokenDetails()
        return self.cache_read_input_tokens or details.cached_tokens

    def billed(self, tokens_in: int | None, tokens_out: int | None) -> tuple[int | None, int | None]:
        """Some servers leave reasoning out of `tokens_out`, and bill it. The total shows that, or else its size."""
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
        self.address = base.rstrip("/") + self.path() + mark + query  # or the library would join it for each call
        self.trust = _trust(name)
        self.clients: list[Any] = []
        self.idle: list[Any] = []  # a client for each free connection
        self._add_client()

    @abstractmethod
    def path(self) -> str:
        """Below `base_url`."""

    @abstractmethod
    def body(self, system: str | None, user: str) -> dict[str, Any]: ...

    @abstractmethod
    def reply(self, document: Any) -> Reply:
        """Read the JSON of an HTTP 200, or raise a ValueError."""

    def patience(self) -> float:
        """The default `timeout`."""
        return limits.CALL_SECONDS

    def document(self, response: httpx2.Response) -> Any:
        """The JSON of an HTTP 200."""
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
        for client in self.clients:
            await client.close()

    async def _attempt(self, body: dict[str, Any], request: Request, retry: int) -> tuple[Reply, float | None]:
        """The reply and, if its fault may pass, the pause before another attempt. A busy server is waited out."""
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
                    return self._answer(response, request), None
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
        """What goes with each request, and the secrets in it."""
        headers, in_headers = filled(self.name, self.adapter.headers)
        query, in_query = filled(self.name, self.adapter.query)
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+: [ -~]*", f"{name}: {value}", re.ASCII):
                raise RategateError(f"{self.name}: the header {name} holds a character that HTTP cannot carry")
        named = {name.lower() for name in headers}
        unsent = [] if self.key else [name for name in KEY_HEADERS if name.lower() not in named]
        options = {"headers": dict.fromkeys(unsent, self.LIBRARY.omit) | headers, "params": query}
        return options, in_headers + in_query

    def _add_client(self) -> None:
        try:
            with _without_variables(self.VARIABLES):
                client = self.CLIENT(
                    base_url=self.adapter.base_url,
                    api_key=self.key or "unused",
                    max_retries=0,  # the library waits unseen, and each call for itself
                    timeout=httpx2.Timeout(self.timeout, connect=10),
                    http_client=self._transport(),
                )
        except httpx2.InvalidURL as error:
            raise RategateError(f"{self.name}: `base_url` is not an address: {error}") from None
        self.clients.append(client)
        self.idle += [client] * CONNECTIONS

    def _transport(self) -> Any:
        """Only a proxy can make this fail. The error's own text is not shown: it may hold the proxy's password."""
        unset = "unset ALL_PROXY, HTTPS_PROXY and HTTP_PROXY"
        try:
            return self.LIBRARY.DefaultAsyncHttpxClient(follow_redirects=False, verify=self.trust)
        except ImportError:
            what = f"{self.name}: a SOCKS proxy is set, which needs a package"
            raise RategateError(what, f"`pip install socksio`, or {unset}") from None
        except (ValueError, httpx2.InvalidURL):
            fix = f"begin it with http://, https:// or, for SOCKS, socks5://; or {unset}"
            raise RategateError(f"{self.name}: the proxy's address cannot be used", fix) from None

    async def _post(self, body: dict[str, Any]) -> httpx2.Response | Reply:
        """The response, whatever its status, or else a Reply that says why there is none."""
        if not self.idle:
            self._add_client()
        client = self.idle.pop()
        try:
            # The library's time-out is for one read, which a dripping server would never reach.
            async with asyncio.timeout(self.timeout + 10):
                response: httpx2.Response = await client.post(
                    self.address, body=body, cast_to=httpx2.Response, options=self.options
                )
        except self.LIBRARY.APIStatusError as error:
            response = error.response
        except (self.LIBRARY.APIConnectionError, TimeoutError) as error:
            if unreachable := why_unreachable(self.name, self.adapter.base_url, error):
                raise unreachable from None
            if isinstance(error, self.LIBRARY.APITimeoutError | TimeoutError):
                return Reply(error=f"timed out after {self.timeout:g} s", answered=False, lost=True, cause="transport")
            return Reply(
                error=f"the connection broke: {type(error.__cause__).__name__}", answered=False, cause="transport"
            )
        finally:
            self.idle.append(client)
        return response

    def _answer(self, response: httpx2.Response, request: Request) -> Reply:
        if len(response.content) > limits.OUTPUT_BYTES:
            return Reply(error=f"the answer is larger than {limits.in_words(limits.OUTPUT_BYTES)}")
        document = None
        try:
            document = self.document(response)
            if isinstance(document, dict) and document.get("error") and document.get("object") != "response":
                return self._refusal(response.status_code, json.dumps(document, ensure_ascii=False), request)
            reply = self.reply(document)
        except EOFError:
            return Reply(
                error="the connection broke: the stream ended early", answered=False, lost=True, cause="transport"
            )
        except ValueError as error:
            cause: Cause = "transport" if document is None else "answer"  # a proxy's page, or a filter's empty result
            return Reply(response.text, f"the response is not an answer of this API: {error}", cause=cause)
        self.answered = True
        return replace(reply, error=reply.error or cut_input(request.text(), reply.tokens_in))

    def _refusal(self, status: int, body: str, request: Request) -> Reply:
        """An error roll, unless every call would get the same."""
        message = f"HTTP {status}: {' '.join(redacted(body, self.secrets).split())[:400]}"
        if status == 403 and self.answered:  # the key has worked, and firewalls do stop attack code
            status = 400
        cause = cause_of(status_inside(body) if status < 300 else status, message)
        if (
            status in (400, 422)
            and not self.answered
            and not (MODERATION.search(message) or ABOUT_THE_INPUT.search(message))
        ):
            self.refused.add(request.artifact.sha256)
        if cause == "setup" or len(self.refused) >= ALIKE_REFUSALS:
            fix = "check its key (`api_key_env`) and credit, `model`, `params` and `base_url`"
            raise RategateError(f"{self.name}: {self.adapter.base_url} answered {message}", fix)
        return Reply(error=message, answered=False, cause=cause)


def _trust(name: str) -> ssl.SSLContext:
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        what = f"{name}: the certificate authorities cannot be loaded ({error})"
        raise RategateError(what, "correct SSL_CERT_FILE or SSL_CERT_DIR") from None


@contextmanager
def _without_variables(prefix: str) -> Iterator[None]:
    """The library would send the keys, ids and headers in these to any `base_url`."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def cut_input(sent: bytes, tokens_read: int | None) -> str | None:
    """Ollama cuts an input to its context length, and answers as if nothing were wrong."""
    size = len(b" ".join(sent.split()))
    if not tokens_read or size < SHORT_INPUT:
        return None
    # A count next to a usual context length, from 2,048 to 131,072, needs less proof.
    at_a_limit = any(abs(tokens_read - 2**power) <= 2 for power in range(11, 18))
    if size / tokens_read <= (4.5 if at_a_limit else MOST_BYTES_A_TOKEN):
        return None
    return f"the server cut the input: it read {tokens_read} tokens of {len(sent)} bytes; raise its context length"


def why_unreachable(name: str, address: str, error: BaseException) -> RategateError | None:
    """Why no call can get through; None if only this one failed."""
    if not isinstance(error.__cause__, NO_WAY_THERE):
        return None
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        what = f"{name}: the certificate of {address} is not trusted ({cause})"
        return RategateError(what, "set SSL_CERT_FILE to a file that holds its certificate authority")
    if cause:
        return RategateError(f"{name}: TLS with {address} failed ({cause})", "see whether `base_url` should be http://")
    fix = "start the server, or correct `base_url`"
    if getproxies().keys() - {"no"}:
        fix += "; a proxy is set too: correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, or put the host in NO_PROXY"
    return RategateError(f"{name}: cannot connect to {address}", fix)


def foreign_part(kinds: Iterable[str]) -> str | None:
    """A message may hold text, reasoning, and the work of tools that the server ran. Anything else is no review."""
    for kind in kinds:
        if not re.fullmatch(r"text|(redacted_)?thinking|reasoning|(server|mcp)_tool_use|\w+_tool_result", kind):
            return f"the answer holds a part of the type {kind}"
    return None
