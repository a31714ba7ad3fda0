"""Whose fault is a failed call: the answer's, the transport's or the setup's?

An error of the answer is a bad roll, so a prompt cannot pass by failing. One of the transport is left out, and one of
the setup stops the run. Only an HTTP status or a broken connection can clear the answer. A server's words are read
beside its status, as servers agree on few codes; but bare words decide nothing, since a review can hold them.
"""

import errno
import os
import re
from http import HTTPStatus

from rategate.gate.terms import Cause

BUSY = (429, 503, 529)
BY_EXIT_CODE: dict[int, Cause] = {75: "transport", 77: "setup", 78: "setup"}  # as in sysexits.h
ALWAYS_THE_SETUP = (401, 402, 404, 405, 407)
MODERATION = re.compile(r"(?i)moderation|(input|prompt|content)\b.{0,20}flagged|content[ _](filter|policy|management)")
# What else servers say when a filter stopped the input, or when it is too long.
ABOUT_THE_INPUT = re.compile(
    r"(?i)safety (system|filter)|invalid_prompt|guardrail"
    r"|context[ _](length|window|size)|(prompt|input|request) is too long|request[ _]too[ _]large"
)
# What they say of an unknown model, a wrong key, spent credit, or a parameter that they do not take. The last line is
# an error that blames any parameter but the one that holds the artifact.
ABOUT_THE_SETUP = re.compile(
    r"(?i)model_not_found|(invalid|unknown|no such) model|not a valid model|server is pinned"
    r"|model\b.{0,200}(not found|does not exist|decommissioned)"
    r"|(invalid|incorrect)[ _]api[ _]key|api key not valid"
    r"|insufficient[ _](quota|credits?|balance|funds)|credit balance|billing_|(usage|spend(ing)?) limit"
    r"|(unsupported|unknown|unrecognized|invalid)[ _](param|value|field|request argument|keys?\b|name)"
    r"|extra inputs are not permitted|(is not|isn't) supported|does not support|field required"
    r'|"param": ?"(?!messages|input|prompt)\w'
)
# The ways in which clients print a status: "HTTP/1.1 503", "Error code: 429", "429 Too Many Requests".
_PHRASES = "|".join(f"{status.value}(?=:? {status.phrase})" for status in HTTPStatus if status >= 400)
NAMED_STATUS = re.compile(
    r"(?i:\bHTTP(?:/[\d.]+| ?Error)?|status(?:[ _]?code)?|error code|API Error|returned error)\W{1,4}([45]\d\d)\b"
    rf"|\b({_PHRASES})"
)
BROKEN_CONNECTION = re.compile(
    r"\bE(CONNRESET|CONNREFUSED|TIMEDOUT|AI_AGAIN)\b|Connection (reset by peer|refused|aborted|timed out)"
    r"|\b(API)?Connect(ion)?(Reset|Refused)?Error\b|\b(APITimeoutError|ReadTimeout|ConnectTimeout)\b"
    r"|curl: \((6|7|28|52|56)\)"
)
FULL_DISK = os.strerror(errno.ENOSPC).lower(), os.strerror(errno.EDQUOT).lower()
# An error that comes after HTTP 200 has its status in its body, as a number or under a maker's name for it.
_CODE_INSIDE = re.compile(
    r"""["'](?:code|status|type)["']: ?["']?"""
    r"(?:([45]\d\d)\b|(overloaded|rate_limit|server|api|timeout)_(?:error|exceeded))"
)


def cause_of(status: int, words: str) -> Cause:
    """Say whose fault an HTTP error is, from its status and the server's words."""
    if MODERATION.search(words):
        return "answer"
    if status in ALWAYS_THE_SETUP or 300 <= status < 400 or (status < 500 and _asks_too_much(words)):
        return "setup"
    if ABOUT_THE_INPUT.search(words):
        return "answer"
    if status == 403 or (status < 500 and ABOUT_THE_SETUP.search(words)):
        return "setup"
    return "transport" if status >= 500 or status in (408, 409, 429) else "answer"


def status_inside(body: str, default: int = 200) -> int:
    """Return the status that the body of an HTTP 200 names for its error."""
    found = _CODE_INSIDE.search(body)
    return int(found[1] or 500) if found else default


def named_status(words: str) -> int | None:
    """Return the last HTTP status that a program's complaint names."""
    statuses = [int(found[1] or found[2]) for found in NAMED_STATUS.finditer(words)]
    return statuses[-1] if statuses else None


def cause_of_exit(code: int, stderr: str) -> Cause:
    """Say whose fault a failed command is, from its exit code and the end of its stderr."""
    if code in BY_EXIT_CODE:
        return BY_EXIT_CODE[code]
    if any(words in stderr.lower() for words in FULL_DISK):
        return "setup"
    if status := named_status(stderr):
        return cause_of(status, stderr)
    return "transport" if BROKEN_CONNECTION.search(stderr) else "answer"


def _asks_too_much(message: str) -> bool:
    """Say whether `max_tokens` alone fills the model's context, so that no input could fit."""
    found = re.search(r"context length is (\d+).*?(\d+) in the completion", message)
    return "max_tokens is too large" in message or (found is not None and int(found[2]) >= int(found[1]))
