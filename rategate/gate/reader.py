"""Read manifests into their types, and keep an account of what was read and what was wrong.

A manifest's owner may add keys, and a later release may come to use the same word. So a type names the keys of the
first release in FIRST_KEYS, and any other key that has a value of another JSON type is taken for the owner's.
But where only a number will do, a number in quotes is that number: to ignore it could turn a test off.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar, get_args

from msgspec import Struct

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.manifests import Known
from rategate.gate.model import Cell, Detector, Scene, Solution
from rategate.gate.parsing import convert, near_misses, parse
from rategate.gate.terms import restore
from rategate.gate.tree import Tree

M = TypeVar("M", bound=Struct)
# How msgspec says that a key's value as a whole has the wrong type. To JSON, 2.5 is a number as 3 is.
OTHER_TYPE = re.compile(r"`(\w+)`: Expected `(?!int(?: \| null)?`, got `float)[^`]+`, got `\w+`")
WANTS_NUMBER = re.compile(r"`(\w+)\S*`: Expected `(?:int|float)(?: \| null)?`, got `str`")
QUOTED_NUMBER = re.compile(r'(?<!\\)" *([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) *"(?!:)')
V = TypeVar("V")
T = TypeVar("T", Cell, Scene, Detector, Solution)


def read_keys(raw: Any, kind: type[M], warnings: list[str], where: str = "") -> M:
    """`where` names an object inside a manifest. There, only a key that starts with `_` or `x-` is the owner's."""
    first, later = _keys(kind)
    if isinstance(raw, dict) and not raw.keys() <= {*first, *later}:
        warnings += _unknown(raw, kind, where)
    while True:
        try:
            return convert(raw, kind)
        except ValueError as error:
            wanted = WANTS_NUMBER.fullmatch(str(error))
            if wanted and QUOTED_NUMBER.search(text := json.dumps(raw[wanted[1]])):
                raw = raw | {wanted[1]: parse(QUOTED_NUMBER.sub(lambda number: f"{float(number[1]):.17g}", text))}
                continue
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


class Reader:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.warnings: list[str] = []
        self.sources: dict[str, bytes] = {}
        self.problems: dict[str, list[RategateError]] = defaultdict(list)

    def each(
        self, part: str, parent: str, load: Callable[["Reader", str, str], T], known: Iterable[T] = ()
    ) -> dict[str, T]:
        problems = self.problems[part]
        try:
            names = self.tree.folders(parent)
        except FileError as problem:
            problems.append(problem)
            return {}
        in_hand = {item.folder: item for item in known}
        found: dict[str, T] = {}
        for name in names:
            folder = f"{parent}/{name}"
            try:
                item = in_hand.get(folder) or load(self, folder, name)
                _check_id(item, found)
                found[item.id] = item
            except FileError as problem:
                if problem not in problems:
                    problems.append(problem)
        return found

    def optional(self, part: str, path: str, load: Callable[[], V]) -> V | None:
        try:
            return load() if self.tree.exists(path) else None
        except FileError as problem:
            self.problems[part].append(problem)
            return None

    def manifest(self, path: str, kind: type[M]) -> M:
        try:
            raw = parse(self.read(path, limits.MANIFEST_BYTES))
        except ValueError as error:
            raise FileError(path, str(error), f"correct it, or run {restore(path)}") from None
        return self.part(path, raw, kind)

    def part(self, path: str, raw: Any, kind: type[M], where: str = "") -> M:
        """A manifest's JSON, or the object under its key `where`, as a typed value."""
        warnings: list[str] = []
        try:
            value = read_keys(raw, kind, warnings, where)
        except ValueError as error:
            what = f"in `{where}`, {error}" if where else str(error)
            raise FileError(path, what, f"correct it, or run {restore(path)}") from None
        self.warnings += [f"{path}: {warning}" for warning in warnings]
        return value

    def adapter(self, path: str, raw: dict[str, Any]) -> Known:
        kinds: dict[object, type[Known]] = {kind.__struct_config__.tag: kind for kind in get_args(Known)}
        if not isinstance(raw.get("type"), str) or raw["type"] not in kinds:
            raise FileError(path, f"in `adapter`, `type` must be one of {', '.join(map(str, kinds))}")
        return self.part(path, raw, kinds[raw["type"]], "adapter")

    def read(self, path: str, limit: int) -> bytes:
        data = self.sources[path] = self.tree.read(path, limit)
        return data


def _check_id(item: T, found: dict[str, T]) -> None:
    if re.search("[\ud800-\udfff]", item.id):
        raise FileError(item.folder, "its id is not valid Unicode", "give it another `id`")
    if item.id in found:
        what = f"has the id {item.id}, as does {found[item.id].folder}"
        raise FileError(item.folder, what, "change one", "duplicate_id")
