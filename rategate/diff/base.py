"""Find a domain at the merge base, as git holds it, wherever it lay and whatever it was called."""

import os
from pathlib import Path

from msgspec import Struct

from rategate.diff.renames import Names, contents, follow_names
from rategate.domain.loading import load_domain
from rategate.domain.model import Domain
from rategate.domain.records import RateFile, load_rate_file
from rategate.errors import RategateError
from rategate.gate.snapshot import Snapshot
from rategate.repository import git
from rategate.repository.commit import Commit, CommitTree
from rategate.terms import Axis
from rategate.wording import plural, some

CELL_DEPTH = 4  # domains/<domain>/corpus/<cell>


class Past(Struct, frozen=True):
    """A domain at the base, under its old names."""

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
    return Base(ref, commit.sha, Past(commit.sha, domain, files, names), notes + names.notes(), removed)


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
