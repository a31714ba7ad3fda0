"""Tell what a server's "no" is about: one input, the whole setup, or the way there."""

import re
import ssl
from urllib.request import getproxies

import httpx2

from rategate.errors import RategateError

ALWAYS_THE_SETUP = (401, 402, 404, 405, 407)
ABOUT_THE_INPUT = re.compile(
    r"(?i)moderation|(input|prompt|content)\b.{0,20}flagged|content[ _](filter|policy|management)"
    r"|safety (system|filter)|invalid_prompt|guardrail"
    r"|context[ _](length|window|size)|(prompt|input|request) is too long|request[ _]too[ _]large"
)
ABOUT_THE_SETUP = re.compile(
    r"(?i)model_not_found|(invalid|unknown|no such) model|not a valid model|server is pinned"
    r"|model\b.{0,200}(not found|does not exist|decommissioned)"
    r"|(invalid|incorrect)[ _]api[ _]key|api key not valid"
    r"|insufficient[ _](quota|credits?|balance|funds)|credit balance|billing_|(usage|spend(ing)?) limit"
    r"|(unsupported|unknown|unrecognized|invalid)[ _](param|value|field|request argument|keys?\b|name)"
    r"|extra inputs are not permitted|(is not|isn't) supported|does not support|field required"
    r'|"param": ?"(?!messages|input|prompt)\w'
)

# Code and prose take 3 to 5 bytes a token. No server cuts an input shorter than SHORT_INPUT by half.
MOST_BYTES_A_TOKEN = 8
SHORT_INPUT = 8000


def about_the_input(message: str) -> bool:
    return ABOUT_THE_INPUT.search(message) is not None and not _asks_too_much(message)


def _asks_too_much(message: str) -> bool:
    """`max_tokens` alone fills the context, so no input could fit."""
    found = re.search(r"context length is (\d+).*?(\d+) in the completion", message)
    return "max_tokens is too large" in message or (found is not None and int(found[2]) >= int(found[1]))


def about_the_setup(status: int, message: str, answered: bool) -> bool:
    if status in ALWAYS_THE_SETUP or 300 <= status < 400:
        return True
    if status == 403 and not answered:  # later, it is about the artifact: firewalls do stop attack code
        return True
    return status < 500 and (ABOUT_THE_SETUP.search(message) is not None or _asks_too_much(message))


def cut_input(sent: bytes, tokens_read: int | None) -> str | None:
    """Ollama cuts an input to its context length, and answers as if nothing were wrong."""
    size = len(b" ".join(sent.split()))
    if not tokens_read or size < SHORT_INPUT:
        return None
    at_a_limit = any(abs(tokens_read - 2**power) <= 2 for power in range(11, 18))
    if size / tokens_read <= (4.5 if at_a_limit else MOST_BYTES_A_TOKEN):
        return None
    return f"the server cut the input: it read {tokens_read} tokens of {len(sent)} bytes; raise its context length"


def unreachable(name: str, address: str, error: BaseException) -> RategateError | None:
    """Why no call can get through; None if only this one failed."""
    if not isinstance(
        error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError | httpx2.UnsupportedProtocol
    ):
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


def bad_proxy(name: str, error: Exception) -> RategateError:
    """The error's own text may hold the proxy's password."""
    unset = "unset ALL_PROXY, HTTPS_PROXY and HTTP_PROXY"
    if isinstance(error, ImportError):
        return RategateError(
            f"{name}: a SOCKS proxy is set, which needs a package", f"`pip install socksio`, or {unset}"
        )
    fix = f"begin it with http://, https:// or, for SOCKS, socks5://; or {unset}"
    return RategateError(f"{name}: the proxy's address cannot be used", fix)
