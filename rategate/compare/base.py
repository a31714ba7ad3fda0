"""Find a domain at the merge base, as git holds it, wherever it lay and whatever its parts were called.

A removed cell or detector passes, so a rename that was taken for a removal would hide a regression. Renames are
therefore followed by several clues, and one that stays ambiguous is an error.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from functools import cache
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from rategate.gate.errors import RategateError
from rategate.gate.evidence import Evidence
from rategate.gate.loading import load_domain
from rategate.gate.model import Cell, Detector, Domain
from rategate.gate.records import RateFile, load_rate_file
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import Axis, Pair, plural, some
from rategate.history import git
from rategate.history.commit import Commit, CommitTree

T = TypeVar("T")
# What an old and a new name would have in common. It is asked of one side's domain.
Clue = Callable[[Domain, str], Set[Hashable]]
CELL_DEPTH = 4  # domains/<domain>/corpus/<cell>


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
    return {name for name in domain.detectors if name in recorded or Evidence(domain).files(name)}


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
        return {roll.id for roll in Evidence(domain).rolls(name)}

    def cell_rolls(self, domain: Domain, name: str) -> Set[Hashable]:
        is_past = domain is self.past
        if is_past not in self._roll_ids:
            by_cell = self._roll_ids[is_past] = defaultdict(set)
            for detector in domain.detectors:
                for roll in Evidence(domain).rolls(detector, lambda roll: not roll.scene):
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


class Past(Struct, frozen=True):
    """A domain at the base, under its old names."""

    ref: str
    sha: str
    domain: Domain
    files: dict[Axis, RateFile]
    names: Names


class Base(Struct, frozen=True):
    ref: str
    sha: str
    past: Past | None  # None if the domain is new
    notes: list[str]
    removed: list[str]  # its neighbours that are gone

    @property
    def title(self) -> str:
        return f"against {self.ref} (merge base {self.sha[:10]})"


def open_base(head: Snapshot, ref: str) -> Base:
    """Raises when git cannot give the base."""
    tree = head.domain.tree
    commit = Commit(git.toplevel(tree.root), git.merge_base(tree.root, ref))
    refuse_hidden(tree.root)
    here = tree.root / head.domain.folder
    homes = _domain_folders(commit)
    if head.domain.name in CommitTree(tree.root, commit).domains():
        domain: Domain | None = _load(commit, here, head.domain)
    else:
        domain = _moved_here(commit, homes, head.domain)
    notes = []
    home = None
    if domain is None:
        notes.append("the base has no such domain, so there is nothing to compare")
    elif (home := domain.tree.root / domain.folder) != here:
        notes.append(f"compared with {home.relative_to(commit.top).as_posix()}, where its cells were at the base")
    removed = [other.name for other in homes if other != home and other.parent == here.parent and _is_gone(other)]
    notes += [f"the domain {name} was removed or renamed, with all that it measured" for name in removed]
    if domain is None:
        return Base(ref, commit.sha, None, notes, removed)
    files = {axis: load_rate_file(domain.rate_file(axis), domain.tree.read) for axis in Axis}
    names = follow_names(commit, domain, files, head)
    return Base(ref, commit.sha, Past(ref, commit.sha, domain, files, names), notes + names.notes(), removed)


def refuse_hidden(root: Path) -> None:
    """What a sparse checkout hides would look removed, and a removal passes."""
    skipped = [entry[2:] for entry in git.names(root, "ls-files", "-t", "-z", "--", "domains") if entry[0] == "S"]
    if hidden := [name for name in skipped if not os.path.lexists(root / name)]:
        what = f"a sparse checkout hides {plural(len(hidden), 'file')} of the domains: {some(hidden)}"
        raise RategateError(what, "run `git sparse-checkout add domains`, or `git sparse-checkout disable`")


def _domain_folders(commit: Commit) -> list[Path]:
    homes = []
    for folder, entries in commit.folders.items():
        if folder.endswith(os.sep + "domains"):
            homes += [Path(folder, name) for name, kind in entries.items() if kind != "file"]
    return homes


def _is_gone(home: Path) -> bool:
    return not (home / "corpus").exists()


def _load(commit: Commit, home: Path, head: Domain) -> Domain:
    """A cell that has the same files with the same bytes is today's, and is not read again."""
    tree = CommitTree(home.parent.parent, commit)
    differing = tree.prepare(f"domains/{home.name}", head.sources)
    touched = {"/".join(name.split("/")[:CELL_DEPTH]) for name in differing}
    same = [cell for cell in head.cells.values() if touched.isdisjoint([cell.folder, (cell.scene or cell).folder])]
    return load_domain(tree, home.name, same)


def _moved_here(commit: Commit, homes: list[Path], head: Domain) -> Domain | None:
    """The domain that this one's cells came from; or else the only one that went."""
    held = {side for cell in head.cells.values() for side in contents(cell)}
    found = []
    for home in homes:
        cells = [home / "corpus" / name for name in commit.folders[str(home / "corpus")]]
        left = {cell.name for cell in cells if home.name == head.name or not (cell / "canonical.json").exists()}
        if left:
            domain = _load(commit, home, head)
            leavers = [cell for cell in domain.cells.values() if os.path.basename(cell.folder) in left]
            if any(cell.id in head.cells or held & contents(cell) for cell in leavers):
                found.append(domain)
    vanished = [home for home in homes if _is_gone(home) and commit.folders[str(home / "corpus")]]
    if not found and len(vanished) == 1:
        return _load(commit, vanished[0], head)
    found = [domain for domain in found if _is_gone(domain.tree.root / domain.folder)] or found
    found = [domain for domain in found if domain.name == head.name] or found
    if len(found) > 1:
        what = f"{head.name} has cells of several domains of the base: {some([domain.name for domain in found])}"
        raise RategateError(what, "move them in a change of its own, one domain at a time")
    return found[0] if found else None
