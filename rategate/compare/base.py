"""Find a domain at the merge base, as git holds it, wherever it lay and whatever its parts were called.

A removed cell or detector passes, so a rename that was taken for a removal would hide a regression. Renames are
therefore followed by several clues, and one that stays ambiguous is an error.
"""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from pathlib import Path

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

# For each cell or detector of one side, marks that it would keep under a new name.
Clue = Mapping[str, Set[Hashable]]
CELL_DEPTH = 4  # domains/<domain>/corpus/<cell>


class Names(Struct, frozen=True):
    """Today's name for each detector and cell that was renamed since the base."""

    detectors: dict[str, str]
    cells: dict[str, str]

    def detector(self, old: str) -> str:
        return self.detectors.get(old, old)

    def cell(self, old: str) -> str:
        return self.cells.get(old, old)

    def pair(self, old: Pair) -> Pair:
        if old.detector not in self.detectors and old.cell_id not in self.cells:
            return old
        return Pair(self.detector(old.detector), self.cell(old.cell_id), old.axis)

    def notes(self) -> list[str]:
        notes = []
        for kind, names in (("detector", self.detectors), ("cell", self.cells)):
            if names:
                notes.append(f"compared under a new {kind} name: {some([f'{a} -> {b}' for a, b in names.items()])}")
        return notes


def follow_names(commit: Commit, past: Domain, files: dict[Axis, RateFile], head: Snapshot) -> Names:
    today = head.domain
    measured = _measured(past, {entry.detector for file in files.values() for entry in file.entries})
    detectors = _follow_detectors(commit, measured, past, head)
    gone, came = past.cells.keys() - today.cells.keys(), today.cells.keys() - past.cells.keys()
    cells, unsure = _match(gone, came, _cell_clues(commit, past, gone), _cell_clues(commit, today, came))
    if unsure:
        raise _ambiguous("cell", unsure, came - set(cells.values()))
    return Names(detectors, cells)


def contents(cell: Cell) -> set[Hashable]:
    """Return each side's text, without file names or spacing. The cells of a scene differ only in their rules."""
    if cell.scene:
        return {(axis, artifact.sha256, repr(cell.rule)) for axis, artifact in cell.artifacts.items()}
    return {(axis, b"".join(b"".join(artifact.files.values()).split())) for axis, artifact in cell.artifacts.items()}


def _follow_detectors(commit: Commit, was_measured: set[str], past: Domain, head: Snapshot) -> dict[str, str]:
    """Match detectors by their clues. If just one went and one came, that is a rename even with no clue."""
    today = head.domain
    gone = {name for name in was_measured if name not in today.detectors or _retired(name, past, today)}
    measured = _measured(today, {pair.detector for pair in head.verdicts()})
    came = (measured - was_measured) | (today.detectors.keys() - past.detectors.keys())
    names, _ = _match(gone, came, _detector_clues(commit, past, gone), _detector_clues(commit, today, came))
    gone, came = gone - names.keys(), came - set(names.values())
    came = came & measured or {name for name in came if not today.detectors[name].deterministic}
    if len(gone) == len(came) == 1:
        names[gone.pop()] = came.pop()
    elif gone and came:
        raise _ambiguous("detector", gone, came)
    return names


def _retired(name: str, past: Domain, today: Domain) -> bool:
    """Whether a detector that is still there is no longer routed to any cell."""
    then, now = (any(map(domain.detectors[name].routed_to, domain.cells.values())) for domain in (past, today))
    return then and not now


def _measured(domain: Domain, recorded: set[str]) -> set[str]:
    return {name for name in domain.detectors if name in recorded or Evidence(domain).files(name)}


def _match(
    gone: Set[str], came: Set[str], then: Iterator[Clue], now: Iterator[Clue]
) -> tuple[dict[str, str], set[str]]:
    """Pair the names that a clue links one to one. Also return the old names that were only ever linked to several."""
    names: dict[str, str] = {}
    unsure: dict[str, set[str]] = {}
    while gone and came and (old_marks := next(then, None)):
        new_marks, holders = next(now), defaultdict(set)
        for name in came:
            for mark in new_marks[name]:
                holders[mark].add(name)
        links = {name: set().union(*(holders[mark] for mark in old_marks[name])) for name in sorted(gone)}
        claims = [linked for found in links.values() for linked in found]
        for name, found in links.items():
            if len(found) == 1 and claims.count(*found) == 1:
                [names[name]] = found
            elif found:
                unsure[name] = found
        gone, came = gone - names.keys(), came - set(names.values())
    return names, {name for name in gone if unsure.get(name, set()) & came}


def _ambiguous(kind: str, old: Iterable[str], new: Iterable[str]) -> RategateError:
    what = f"it is ambiguous which {kind} became which: {some(sorted(old))} went, and {some(sorted(new))} came"
    return RategateError(what, "rename in a change of its own, one at a time, and merge that first")


def _cell_clues(commit: Commit, domain: Domain, names: Set[str]) -> Iterator[Clue]:
    """Yield these cells' clues, the surest first: the folder, both sides, the rolls, one side, and git's renames."""
    cells = [domain.cells[name] for name in names]
    yield {cell.id: {os.path.basename(cell.folder)} for cell in cells}
    yield {cell.id: {frozenset(contents(cell))} if cell.artifacts else set() for cell in cells}
    roll_ids: dict[str, set[Hashable]] = {name: set() for name in names}
    for detector in domain.detectors:
        for roll in Evidence(domain).rolls(detector, lambda roll: roll.cell_id in names and not roll.scene):
            roll_ids[roll.cell_id].add(roll.id)
    yield roll_ids
    yield {cell.id: contents(cell) for cell in cells}
    yield _renamed_files(commit, domain, cells)


def _detector_clues(commit: Commit, domain: Domain, names: Set[str]) -> Iterator[Clue]:
    """Yield these detectors' clues, the surest first: the folder, the rolls, the hashes, and git's renames."""
    detectors = [domain.detectors[name] for name in names]
    yield {one.id: {os.path.basename(one.folder)} for one in detectors}
    yield {one.id: {roll.id for roll in Evidence(domain).rolls(one.id)} for one in detectors}
    yield {one.id: {(one.prompt_sha256, one.settings_sha256)} for one in detectors}
    yield _renamed_files(commit, domain, detectors)


def _renamed_files(commit: Commit, domain: Domain, parts: Iterable[Cell | Detector]) -> Clue:
    """Mark each part with those files that git saw renamed. Manifests are alike, so they count only if alone."""
    renames = [change for change in git.changes(commit.top, commit.sha) if change.name != change.new_name]
    clue = {}
    for part in parts:
        folder = (domain.tree.root / part.folder).relative_to(commit.top).as_posix() + "/"
        files = {one.new_name for one in renames if one.name.startswith(folder) or one.new_name.startswith(folder)}
        if isinstance(part, Detector) or part.artifacts:
            files = {name for name in files if not name.endswith(("canonical.json", "detector.json"))}
        clue[part.id] = files
    return clue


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
    removed: list[str]  # the domains beside it that are gone

    @property
    def title(self) -> str:
        return f"against {self.ref} (merge base {self.sha[:10]})"


def open_base(head: Snapshot, ref: str) -> Base:
    """Load this domain as it was at the merge base with `ref`. Raises if git cannot give the base."""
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
    """Refuse a sparse checkout that hides files of a domain. They would look removed, and a removal passes."""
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
    """Load a domain of the base. A cell that has the same files as today, byte for byte, is not read again."""
    tree = CommitTree(home.parent.parent, commit, head.tree.disk)
    differing = tree.prepare(f"domains/{home.name}", head.sources)
    touched = {"/".join(name.split("/")[:CELL_DEPTH]) for name in differing}
    same = [cell for cell in head.cells.values() if touched.isdisjoint([cell.folder, (cell.scene or cell).folder])]
    return load_domain(tree, home.name, same)


def _moved_here(commit: Commit, homes: list[Path], head: Domain) -> Domain | None:
    """Return the base's domain that today's cells came from. Failing that, return the only domain that is gone."""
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
