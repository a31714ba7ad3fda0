"""Read manifests into their types, and keep an account of what was read and what was wrong.

A key that rategate knows must have a valid value, since ignoring it could turn a test off. For the same reason, a key
that looks like a typo of a known key is an error. Any other key is the user's own.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args

from msgspec import Struct, structs

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.manifests import Known
from rategate.gate.model import Cell, Detector, Scene, Solution
from rategate.gate.parsing import convert, near_misses, parse
from rategate.gate.terms import restore
from rategate.gate.tree import Tree

M = TypeVar("M", bound=Struct)
V = TypeVar("V")
T = TypeVar("T", Cell, Scene, Detector, Solution)
OWN = ("_", "x-")  # a key that starts so is always the user's own


class Reader:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.warnings: list[str] = []
        self.sources: dict[str, bytes] = {}
        self.problems: dict[str, list[RategateError]] = defaultdict(list)

    def each(
        self, part: str, parent: str, load: Callable[["Reader", str, str], T], known: Iterable[T] = ()
    ) -> dict[str, T]:
        """Load each subfolder of `parent`, by id. A fault is noted under `part`, and the other folders still load."""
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
        """Load a file that may be absent. A fault is noted under `part`."""
        try:
            return load() if self.tree.exists(path) else None
        except FileError as problem:
            self.problems[part].append(problem)
            return None

    def manifest(self, path: str, kind: type[M]) -> M:
        try:
            return _typed(parse(self.read(path, limits.MANIFEST_BYTES)), kind)
        except ValueError as error:
            raise FileError(path, str(error), f"correct it, or run {restore(path)}") from None

    def part(self, path: str, raw: dict[str, Any], kind: type[M], where: str) -> M:
        """Type the object that a manifest has under the key `where`. An unknown key in it gets a warning."""
        try:
            value = _typed(raw, kind)
        except ValueError as error:
            raise FileError(path, f"in `{where}`, {error}", f"correct it, or run {restore(path)}") from None
        for key in raw:
            if key not in (*_types(kind), kind.__struct_config__.tag_field) and not key.startswith(OWN):
                self.warnings.append(f"{path}: `{key}` is not a key of `{where}`, and is ignored")
        return value

    def adapter(self, path: str, raw: dict[str, Any]) -> Known:
        kinds: dict[object, type[Known]] = {kind.__struct_config__.tag: kind for kind in get_args(Known)}
        if not isinstance(raw.get("type"), str) or raw["type"] not in kinds:
            raise FileError(path, f"in `adapter`, `type` must be one of {', '.join(map(str, kinds))}")
        return self.part(path, raw, kinds[raw["type"]], "adapter")

    def read(self, path: str, limit: int = limits.ARTIFACT_BYTES) -> bytes:
        data = self.sources[path] = self.tree.read(path, limit)
        return data


def _check_id(item: T, found: dict[str, T]) -> None:
    if re.search("[\ud800-\udfff]", item.id):
        raise FileError(item.folder, "its id is not valid Unicode", "give it another `id`")
    if item.id in found:
        what = f"has the id {item.id}, as does {found[item.id].folder}"
        raise FileError(item.folder, what, "change one", "duplicate_id")


def _typed(raw: Any, kind: type[M]) -> M:
    """Give a JSON object its type, or raise a ValueError that names the key at fault."""
    types = _types(kind)
    given = {key: value for key, value in convert(raw, dict).items() if not key.startswith(OWN)}
    if typos := near_misses(given, tuple(types)):
        raise ValueError(f"{typos[0]} If the key is your own, start it with `x-`")
    known = {key: value for key, value in given.items() if key in types}
    with suppress(ValueError):
        return convert(known, kind)
    return convert({key: _checked(key, value, types[key]) for key, value in known.items()}, kind)


@cache
def _types(kind: type[Struct]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in structs.fields(kind)}


def _checked(key: str, value: Any, kind: Any) -> Any:
    """Return a key's value if it is valid. Where text will not do, a number or a boolean in quotes is that value."""
    with suppress(ValueError):
        convert(value, kind)
        return value
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        meant = value.strip().lower() == "true"
    else:
        meant = _with_numbers(value)
    try:
        convert(meant, kind)
    except ValueError as error:
        fault = f"is not valid ({error})" if isinstance(value, list | dict) else f"cannot be {json.dumps(value)[:80]}"
        raise ValueError(f"`{key}` {fault}: it takes {valid_value(key)}") from None
    return meant


def _with_numbers(value: Any) -> Any:
    """Return a JSON value with each quoted number in it turned into that number."""
    if isinstance(value, dict):
        return {key: _with_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_numbers(inner) for inner in value]
    with suppress(ValueError):
        if isinstance(value, str) and math.isfinite(number := float(value)):
            return int(number) if number.is_integer() else number
    return value


def valid_value(key: str) -> str:
    """Say what a key takes, with an example."""
    import tomllib  # noqa: PLC0415 (only an error needs it)

    described: dict[str, str] = tomllib.loads(Path(__file__).with_name("valid_values.toml").read_text("utf-8"))
    return described.get(key, "another kind of value")
