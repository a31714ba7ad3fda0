"""Whose key is it? A manifest's owner may add keys, and a later release may come to use the same word.

A type with later keys names those of the first release in FIRST_KEYS. Every other key of it is a later one.
"""

import re
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct

from rategate.storage.parsing import convert, near_misses

M = TypeVar("M", bound=Struct)

# How msgspec says that a key's value as a whole has the wrong type. To JSON, 2.5 is a number as 3 is.
OTHER_TYPE = re.compile(r"`(\w+)`: Expected `(?!int(?: \| null)?`, got `float)[^`]+`, got `\w+`")


def read_keys(raw: Any, kind: type[M], warnings: list[str], where: str = "") -> M:
    """`where` names an object inside a manifest. There, only a key that starts with `_` or `x-` is the owner's."""
    first, later = _keys(kind)
    if isinstance(raw, dict) and not raw.keys() <= {*first, *later}:
        warnings += _unknown(raw, kind, where)
    while True:
        try:
            return convert(raw, kind)
        except ValueError as error:
            found = OTHER_TYPE.fullmatch(str(error))
            if not found or found[1] not in later:
                raise
            warnings.append(f"{error}, so it is taken for a key of your own, and is ignored")
            raw = {key: value for key, value in raw.items() if key != found[1]}


def _unknown(raw: dict[str, Any], kind: type[Struct], where: str) -> list[str]:
    """A key that looks like a typo of a first key is an error, and of a later key a warning."""
    first, later = _keys(kind)
    own = [key for key in raw if not (where and key.startswith(("_", "x-")))]
    if errors := near_misses(dict.fromkeys(key for key in own if key not in later), first):
        raise ValueError(errors[0])
    hints = {
        hint.split("`")[1]: hint for hint in near_misses(dict.fromkeys(key for key in own if key not in first), later)
    }
    if not where:
        return list(hints.values())
    unknown = [key for key in own if key not in (*first, *later, kind.__struct_config__.tag_field)]
    return [hints.get(key, f"`{key}` is not a key of `{where}`, and is ignored") for key in unknown]


@cache
def _keys(kind: type[Struct]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    keys = kind.__struct_encode_fields__
    first = getattr(kind, "FIRST_KEYS", "").split() or keys
    return tuple(first), tuple(key for key in keys if key not in first)
