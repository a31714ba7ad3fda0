"""One reading of one domain. What it read, and what was wrong, become part of the Domain."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, get_args

from rategate import limits
from rategate.domain.adapters import Known
from rategate.domain.keys import M, read_keys
from rategate.domain.model import Cell, Detector, Scene, Solution
from rategate.errors import FileError, RategateError
from rategate.storage.parsing import parse
from rategate.storage.tree import Tree
from rategate.wording import restore

V = TypeVar("V")
T = TypeVar("T", Cell, Scene, Detector, Solution)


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
