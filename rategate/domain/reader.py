"""One reading of one domain. What it read, and what was wrong, become part of the Domain."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from rategate import limits
from rategate.domain import manifests
from rategate.domain.manifests import M
from rategate.domain.model import Cell, Detector, Solution
from rategate.errors import FileError, RategateError
from rategate.storage.parsing import parse
from rategate.storage.tree import Tree

T = TypeVar("T", Cell, Detector, Solution)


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
                problems.append(problem)
        return found

    def manifest(self, path: str, kind: type[M]) -> M:
        try:
            manifest, warnings = manifests.read(parse(self.read(path, limits.MANIFEST_BYTES)), kind)
        except ValueError as error:
            raise FileError(path, str(error)) from None
        for warning in warnings:
            self.warnings.append(f"{path}: {warning}")
        return manifest

    def read(self, path: str, limit: int) -> bytes:
        data = self.sources[path] = self.tree.read(path, limit)
        return data


def _check_id(item: T, found: dict[str, T]) -> None:
    if re.search("[\ud800-\udfff]", item.id):
        raise FileError(item.folder, "its id is not valid Unicode", "give it another `id`")
    if item.id in found:
        what = f"has the id {item.id}, as does {found[item.id].folder}"
        raise FileError(item.folder, what, "change one", "duplicate_id")
