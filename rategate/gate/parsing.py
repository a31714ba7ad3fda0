"""Bytes to JSON to typed values, and values back to bytes and hashes.

Parsing is strict, since a repeated key or a NaN would let two readers see two different files.
"""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import chain, pairwise
from typing import Annotated, Any, TypeVar

import msgspec

from rategate.gate import limits

T = TypeVar("T")
Text = Annotated[str, msgspec.Meta(min_length=1)]
HEX_HASH = "[0-9a-fA-F]{64}"
WHOLE_HASH = rf"^{HEX_HASH}(?!\n)$"  # `$` alone lets a trailing newline through
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))
_NESTS = {dict, list}
_CUT_OFF = re.compile(r'[`\s]*|"(?:[^"\\]|\\.)*+\\?', re.DOTALL)  # what is left: nothing, or a string that never closes


class ConflictError(ValueError):
    def __init__(self) -> None:
        super().__init__("holds a merge conflict")


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"is nested more than {limits.NESTING} levels deep")


def parse(data: bytes | str, *, strict: bool = True) -> Any:
    """Parse JSON, or raise a ValueError that names the cause. Strict also refuses NaN, and limits nesting."""
    try:
        value = json.loads(data, **HOOKS) if strict else json.loads(data, object_pairs_hook=_unique)
        if strict:
            check_nesting(value)
    except (ValueError, RecursionError) as error:
        raise diagnose(error) from None
    return value


def diagnose(error: ValueError | RecursionError) -> ValueError:
    """Turn the JSON parser's error into one whose message can follow a file's name."""
    if isinstance(error, RecursionError):
        return TooDeepError()
    if isinstance(error, UnicodeDecodeError):
        return ValueError(f"is not UTF-8 (byte {error.start}); save it as UTF-8")
    if not isinstance(error, json.JSONDecodeError):
        return error
    if not error.doc.strip():
        return ValueError("is empty")
    if re.search(r"^(<{7}|>{7})", error.doc, re.MULTILINE):
        return ConflictError()
    place = f"line {error.lineno}, column {error.colno}"
    if _CUT_OFF.fullmatch(error.doc, error.pos):
        return ValueError(f"is not valid JSON: it is cut off at {place}")
    return ValueError(f"is not valid JSON: {error.msg} ({place})")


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


def check_nesting(value: Any) -> None:
    """Go down one level at a time, and raise if lists or objects are left below the limit."""
    level: Iterable[Any] = [value]
    for _ in range(limits.NESTING + 1):
        nests = [one.values() if type(one) is dict else one for one in level if type(one) in _NESTS]
        if not nests:
            return
        level = chain.from_iterable(nests)
    raise TooDeepError


def convert(value: Any, kind: type[T]) -> T:
    """Give parsed JSON its type, or raise a ValueError that names the field."""
    try:
        return msgspec.convert(value, kind)
    except UnicodeEncodeError:
        raise ValueError("a key or a fixed value holds a lone surrogate") from None
    except msgspec.ValidationError as error:
        message, _, field = str(error).partition(" - at `$")
        message = message.replace(f"`str` matching regex {WHOLE_HASH!r}", "a 64-digit hex hash")
        raise ValueError(f"`{field.lstrip('.')}: {message}" if field else message) from None


def near_misses(value: Any, known: tuple[str, ...]) -> list[str]:
    """Complain of each unknown key that looks like a known key which is absent."""
    if not isinstance(value, dict):
        return []
    complaints = []
    for key in sorted(value.keys() - known):
        for name in known:
            if name not in value and _alike(key, name):
                complaints.append(f"unknown key `{key}`: did you mean `{name}`?")
    return complaints


def _alike(key: str, name: str) -> bool:
    key, name = (re.sub(r"[-_ ]", "", word.lower()) for word in (key[:100], name))
    return sorted(key) == sorted(name) or SequenceMatcher(None, key, name).ratio() > 0.82


def dump(value: Any) -> bytes:
    """Write JSON in the layout of every file that rategate writes. A lone surrogate keeps its JSON escape."""
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    """Hash a JSON value. Stored records rest on this exact form."""
    return sha256(_CANONICAL.encode(value).encode())
