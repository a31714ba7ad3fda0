"""Make a cell from a real fix: `vuln` from the commit's parent, `safe` from the commit."""

import os
import re
from pathlib import Path, PurePosixPath

from msgspec import Struct

from rategate import limits
from rategate.domain.loading import load_domain
from rategate.errors import FileError, RategateError
from rategate.storage import git
from rategate.storage.parsing import dump
from rategate.storage.tree import Tree
from rategate.wording import some

# These would tell a detector what the flaw is, or which side it is looking at.
GIVES_IT_AWAY = re.compile(
    r"(?i:(^|/)(tests?|__tests__|specs?|testdata|e2e|\.changeset|changelogs?(\.d)?|newsfragments|releasenotes)/)"
    r"|(?i:(^|/)(test_[^/]*|tests?\.\w+|conftest\.py|[^/]*[._-](test|spec)s?\.\w+)$)"
    r"|[a-z0-9]Tests?\.\w+$"
    r"|(?i:(^|/)(change(log|s)[-\d.]*|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?$)"
)


class Added(Struct, frozen=True):
    folder: str
    files: list[str]
    left_out: list[str]
    warnings: list[str]


def add_cell(
    tree: Tree,
    domain_name: str,
    cell_id: str,
    class_id: str,
    repo: Path,
    ref: str,
    paths: list[str],
    symbol: str | None,
) -> Added:
    domain = load_domain(tree, domain_name)
    folder = f"{domain.folder}/corpus/{cell_id}"
    if cell_id in domain.cells or tree.exists(folder):
        raise FileError(folder, f"the cell {cell_id} exists already", "choose another id")
    if domain.taxonomy is not None and class_id not in domain.classes:
        raise RategateError(f"class {class_id} is not in taxonomy.json, which has {some(domain.classes, 20)}")
    repo = git.toplevel(repo)
    if (fix := git.commit(repo, ref)) is None:
        raise RategateError(f"unknown commit {ref} in {repo}; fetch it, or name its repository with --repo")
    if (parent := git.commit(repo, f"{fix}^")) is None:
        raise RategateError(f"{ref} has no parent here; in a shallow clone, run `git fetch --unshallow`")
    sides, left_out = _changed_files(repo, parent, fix, paths)
    if not sides["vuln"] or not sides["safe"]:
        hint = f" (left out: {some(left_out)})" if left_out else ""
        raise RategateError(f"{ref} changes no source file that could be both sides{hint}; name one with --path")
    names = sorted(sides["vuln"].keys() | sides["safe"].keys())
    canonical = {
        "id": cell_id,
        "class": class_id,
        "title": git.line(repo, "log", "-1", "--no-show-signature", "--format=%s", fix),
        "file": names[0] if len(names) == 1 else None,
        "canonical_symbol": symbol,
        "fix_sha": fix,
    }
    contents = {
        side + PurePosixPath(name).suffix if len(names) == 1 else f"{side}/{name}": data
        for side, found in sides.items()
        for name, data in found.items()
    }
    tree.create(folder, contents | {"canonical.json": dump({k: v for k, v in canonical.items() if v})})
    warnings = []
    if not symbol:
        warnings.append("add `canonical_symbol` or `match` to its canonical.json, or findings cannot raise it")
    elif not any(os.fsencode(symbol) in data for data in sides["vuln"].values()):
        warnings.append(f"the symbol {symbol} is not in the vuln artifact")
    return Added(folder, names, left_out, warnings)


def _changed_files(
    repo: Path, parent: str, fix: str, paths: list[str]
) -> tuple[dict[str, dict[str, bytes]], list[str]]:
    listing = git.names(repo, "diff-tree", "-r", "-z", "--no-renames", parent, fix, "--", *paths)
    changed = dict(zip(listing[1::2], listing[::2], strict=True))
    for path in map(PurePosixPath, paths):
        if not any(PurePosixPath(name).is_relative_to(path) for name in changed):
            raise RategateError(f"the commit does not change {path}; give paths from the top of its repository")
    sides: dict[str, dict[str, bytes]] = {"vuln": {}, "safe": {}}
    left_out = []
    for name, info in changed.items():
        old_mode, new_mode, old, new, _ = info.lstrip(":").split()
        blobs = {side: blob for side, blob in (("vuln", old), ("safe", new)) if blob.strip("0")}
        regular = all(mode.startswith(("100", "000")) for mode in (old_mode, new_mode))
        unsafe = {"..", ".git"} & set(re.split(r"[/\\]", name.lower()))
        if not regular or unsafe or old == new or (GIVES_IT_AWAY.search(name) and name not in paths):
            left_out.append(name)
            continue
        for side, blob in blobs.items():
            if (
                int(git.line(repo, "cat-file", "-s", blob)) + sum(map(len, sides[side].values()))
                > limits.ARTIFACT_BYTES
            ):
                limit = limits.in_words(limits.ARTIFACT_BYTES)
                raise RategateError(f"with {name} the artifact is larger than {limit}; narrow it with --path")
        found = {side: _checked_out(repo, name, blob) for side, blob in blobs.items()}
        if any(b"\0" in data for data in found.values()):
            left_out.append(name)
            continue
        for side, data in found.items():
            sides[side][name] = data
    return sides, left_out


def _checked_out(repo: Path, name: str, blob: str) -> bytes:
    """The file as a checkout gives it, through git's filters."""
    data = git.run(repo, "cat-file", "--filters", f"--path={name}", blob)
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        raise RategateError(f"{name} is only a Git LFS pointer here", "run `git lfs install` and `git lfs fetch --all`")
    return data
