"""Bytes to JSON to typed values, and values back to bytes and hashes.

Parsing is strict, since a repeated key or a NaN would let two readers see two different files.
"""

import hashlib
import json
import math
import re
from functools import lru_cache
from itertools import pairwise
from types import UnionType
from typing import Annotated, Any, TypeVar, overload

import msgspec

from rategate.gate import limits

T = TypeVar("T")
Text = Annotated[str, msgspec.Meta(min_length=1)]
HEX_HASH = "[0-9a-fA-F]{64}"
# `$` lets a trailing newline through, hence the length.
Sha256 = Annotated[str, msgspec.Meta(pattern=f"^{HEX_HASH}$", max_length=64)]
CONFLICT = "holds a merge conflict"
TOO_DEEP = f"is nested more than {limits.NESTING} levels deep"
_CONTAINERS = {dict, list}
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def parse(data: bytes | str, *, strict: bool = True) -> Any:
    """Parse JSON, or raise a ValueError that names the cause. Strict also refuses NaN, and limits nesting."""
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data), "surrogatepass")
        value = (_STRICT if strict else _LENIENT).decode(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(diagnose(error)) from None
    if strict and text.count("[") + text.count("{") > limits.NESTING:
        check_nesting(value)
    return value


def diagnose(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, UnicodeDecodeError):
        return f"is not UTF-8 (byte {error.start}); save it as UTF-8"
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    if not error.doc.strip():
        return "is empty"
    if re.search(r"^(<{7}|>{7})", error.doc, re.MULTILINE):
        return CONFLICT
    place = f"line {error.lineno}, column {error.colno}"
    if not error.doc[error.pos :].strip("` \t\r\n") or error.msg.startswith("Unterminated"):
        return f"is not valid JSON: it is cut off at {place}"
    return f"is not valid JSON: {error.msg} ({place})"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        twice = next(a for a, b in pairwise(keys) if a == b)
        raise ValueError(f"has the key `{twice}` twice in one object")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"holds {text}, which is not a JSON number")
    return number


HOOKS: dict[str, Any] = {"object_pairs_hook": _unique, "parse_float": _finite, "parse_constant": _finite}
_STRICT = json.JSONDecoder(**HOOKS)
_LENIENT = json.JSONDecoder(object_pairs_hook=_unique)


def check_nesting(value: Any) -> None:
    level: list[Any] = [[value]]
    for _ in range(limits.NESTING + 1):
        below = []
        for container in level:
            for child in container.values() if type(container) is dict else container:
                if type(child) in _CONTAINERS:
                    below.append(child)
        if not below:
            return
        level = below
    raise ValueError(TOO_DEEP)


@overload
def convert(value: Any, kind: type[T]) -> T: ...
@overload
def convert(value: Any, kind: UnionType) -> Any: ...
def convert(value: Any, kind: Any) -> Any:
    """Give parsed JSON its type, or raise a ValueError that names the field."""
    try:
        return msgspec.convert(value, kind)
    except UnicodeEncodeError:
        raise ValueError("a key or a fixed value holds a lone surrogate") from None
    except msgspec.ValidationError as error:
        message, _, field = str(error).partition(" - at `$")
        message = re.sub(r"`str` matching regex .*\{40\}.*", "a full commit id, as `git rev-parse` gives it", message)
        message = re.sub(r"`str` (matching regex .*\{64\}.*|of length <= 64)", "a 64-digit hex hash", message)
        raise ValueError(f"`{field.lstrip('.')}: {message}" if field else message) from None


def near_misses(value: Any, known: tuple[str, ...]) -> list[str]:
    """Complaints about unknown keys that look like a known key which is absent."""
    if not isinstance(value, dict):
        return []
    return _near_misses(tuple(value), known)


@lru_cache(maxsize=256)
def _near_misses(keys: tuple[str, ...], known: tuple[str, ...]) -> list[str]:
    complaints = []
    for key in sorted(set(keys).difference(known)):
        for name in known:
            if name not in keys and _alike(key, name):
                complaints.append(f"unknown key `{key}`: did you mean `{name}`?")
    return complaints


def _alike(key: str, name: str) -> bool:
    from difflib import SequenceMatcher  # noqa: PLC0415 (slow)

    key, name = (re.sub(r"[-_ ]", "", word.lower()) for word in (key[:100], name))
    return sorted(key) == sorted(name) or SequenceMatcher(None, key, name).ratio() > 0.82


def dump(value: Any) -> bytes:
    """JSON in the layout of every file that rategate writes. A lone surrogate keeps its JSON escape."""
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    """The hash of a JSON value. Stored records rest on this exact form."""
    return sha256(_canonical(value).encode())
