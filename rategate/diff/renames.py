"""Follow a renamed detector or cell, so that a new name does not leave nothing to compare."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from functools import cache
from typing import TypeVar

from msgspec import Struct

from rategate.domain.evidence import Reading
from rategate.domain.model import Cell, Detector, Domain
from rategate.domain.records import RateFile
from rategate.domain.rolls import Roll
from rategate.errors import RategateError
from rategate.gate.snapshot import Snapshot
from rategate.recount.bound import any_roll, stored_rolls
from rategate.repository import git
from rategate.repository.commit import Commit
from rategate.terms import Axis, Pair
from rategate.wording import some

T = TypeVar("T")

# What an old and a new name would have in common. It is asked of one side's domain.
Clue = Callable[[Domain, str], Set[Hashable]]


class Names(Struct, frozen=True):
    """Today's name for each that changed since the base."""

    detectors: dict[str, str]
    cells: dict[str, str]

    def detector(self, old: str) -> str:
        return self.detectors.get(old, old)

    def cell(self, old: str) -> str:
        return self.cells.get(old, old)

    def pair(self, old: Pair) -> Pair:
        return Pair(self.detector(old.detector), self.cell(old.cell_id), old.axis)

    def rekeyed(self, by_old_pair: dict[Pair, T]) -> dict[Pair, T]:
        if not self.detectors and not self.cells:
            return by_old_pair
        return {self.pair(old): value for old, value in by_old_pair.items()}

    def notes(self) -> list[str]:
        notes = []
        for kind, names in (("detector", self.detectors), ("cell", self.cells)):
            if names:
                notes.append(f"compared under a new {kind} name: {some([f'{a} -> {b}' for a, b in names.items()])}")
        return notes


def follow_names(commit: Commit, past: Domain, files: dict[Axis, RateFile], head: Snapshot) -> Names:
    clues = _Clues(commit, past, head.domain)
    measured = _measured(past, {entry.detector for file in files.values() for entry in file.entries})
    gone = {name for name in measured if name not in head.domain.detectors or _retired(name, past, head.domain)}
    detectors = _follow_detectors(gone, measured, past, head, clues) if gone else {}
    old, new = past.cells.keys() - head.domain.cells.keys(), head.domain.cells.keys() - past.cells.keys()
    by = [clues.cell_folder, clues.both_sides, clues.cell_rolls, clues.one_side, clues.cell_files]
    cells, unsure = _match(old, new, past, head.domain, by)
    if unsure:
        raise _ambiguous("cell", unsure, new - set(cells.values()))
    return Names(detectors, cells)


def contents(cell: Cell) -> set[Hashable]:
    """Each side's text, whatever its files are called and however it is spaced. A scene's cell has only its rule."""
    if cell.scene:
        return {(axis, artifact.sha256, repr(cell.rule)) for axis, artifact in cell.artifacts.items()}
    return {(axis, b"".join(b"".join(artifact.files.values()).split())) for axis, artifact in cell.artifacts.items()}


def _follow_detectors(
    gone: set[str], was_measured: set[str], past: Domain, head: Snapshot, clues: "_Clues"
) -> dict[str, str]:
    measured = _measured(head.domain, {pair.detector for pair in head.verdicts()})
    unseen = {detector.id for detector in head.domain.detectors.values() if detector.id not in past.detectors}
    came = (measured - was_measured) | unseen
    by = [clues.detector_folder, clues.detector_rolls, clues.prompt, clues.detector_files]
    names, _ = _match(gone, came, past, head.domain, by)
    gone, came = gone - names.keys(), came - set(names.values())
    came = came & measured or {name for name in came if not head.domain.detectors[name].deterministic}
    if len(gone) == len(came) == 1:
        names[gone.pop()] = came.pop()
    elif gone and came:
        raise _ambiguous("detector", gone, came)
    return names


def _retired(name: str, past: Domain, today: Domain) -> bool:
    """Its folder is still there, but it is no longer routed to any cell."""
    then, now = (any(map(domain.detectors[name].routed_to, domain.cells.values())) for domain in (past, today))
    return then and not now


def _measured(domain: Domain, recorded: set[str]) -> set[str]:
    return {name for name in domain.detectors if name in recorded or Reading(domain).files(name)}


def _match(
    old: Set[str], new: Set[str], past: Domain, today: Domain, clues: Sequence[Clue]
) -> tuple[dict[str, str], set[str]]:
    """Pair the names that a clue links one to one. Also gives the old names that were only ever linked to several."""
    names: dict[str, str] = {}
    unsure: dict[str, set[str]] = {}
    for clue in clues:
        old, new = old - names.keys(), new - set(names.values())
        if not old or not new:
            break
        holders = defaultdict(set)
        for name in new:
            for mark in clue(today, name):
                holders[mark].add(name)
        links = {name: set().union(*(holders[mark] for mark in clue(past, name))) for name in sorted(old)}
        claims = [linked for found in links.values() for linked in found]
        for name, found in links.items():
            if len(found) == 1 and claims.count(*found) == 1:
                [names[name]] = found
            elif found:
                unsure[name] = found
    taken = set(names.values())
    return names, {name for name, found in unsure.items() if name not in names and found - taken}


def _ambiguous(kind: str, old: Iterable[str], new: Iterable[str]) -> RategateError:
    what = f"it is ambiguous which {kind} became which: {some(sorted(old))} went, and {some(sorted(new))} came"
    return RategateError(what, "rename in a change of its own, one at a time, and merge that first")


class _Clues:
    def __init__(self, commit: Commit, past: Domain, today: Domain) -> None:
        self.commit, self.past, self.today = commit, past, today
        self._renamed = cache(self._ask_git)
        self._roll_ids: dict[bool, dict[str, set[Hashable]]] = {}

    def cell_folder(self, domain: Domain, name: str) -> Set[Hashable]:
        return {os.path.basename(domain.cells[name].folder)}

    def detector_folder(self, domain: Domain, name: str) -> Set[Hashable]:
        return {os.path.basename(domain.detectors[name].folder)}

    def both_sides(self, domain: Domain, name: str) -> Set[Hashable]:
        sides = frozenset(contents(domain.cells[name]))
        return {sides} if sides else set()

    def one_side(self, domain: Domain, name: str) -> Set[Hashable]:
        return contents(domain.cells[name])

    def prompt(self, domain: Domain, name: str) -> Set[Hashable]:
        detector = domain.detectors[name]
        return {(detector.prompt_sha256, detector.settings_sha256)}

    def detector_rolls(self, domain: Domain, name: str) -> Set[Hashable]:
        return {roll.id for roll in stored_rolls(domain, name, Roll, any_roll)}

    def cell_rolls(self, domain: Domain, name: str) -> Set[Hashable]:
        is_past = domain is self.past
        if is_past not in self._roll_ids:
            by_cell = self._roll_ids[is_past] = defaultdict(set)
            for detector in domain.detectors:
                for roll in stored_rolls(domain, detector, Roll, lambda roll: not roll.scene):
                    by_cell[roll.cell_id].add(roll.id)
        return self._roll_ids[is_past][name]

    def cell_files(self, domain: Domain, name: str) -> Set[Hashable]:
        """Manifests are alike by nature, so they count only where a cell has nothing else."""
        cell = domain.cells[name]
        return {new for new in self._files(domain, cell) if not cell.artifacts or not new.endswith("canonical.json")}

    def detector_files(self, domain: Domain, name: str) -> Set[Hashable]:
        return {new for new in self._files(domain, domain.detectors[name]) if not new.endswith("detector.json")}

    def _files(self, domain: Domain, item: Cell | Detector) -> list[str]:
        """Today's paths of those of its files that git takes for renamed."""
        folder = (domain.tree.root / item.folder).relative_to(self.commit.top).as_posix() + "/"
        side = 0 if domain is self.past else 1
        return [paths[1] for paths in self._renamed() if paths[side].startswith(folder)]

    def _ask_git(self) -> list[tuple[str, str]]:
        options = "-M", "--diff-filter=R", "--name-status", "-z"
        words = git.names(self.commit.top, "diff-index", *options, self.commit.sha, "--")
        return list(zip(words[1::3], words[2::3], strict=True))
