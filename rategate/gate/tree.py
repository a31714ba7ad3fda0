"""A repository's files, by name. A name is a path from the root, with `/`, and is what messages call the file.

CI reads a stranger's pull request through this, so no name can lead out of the repository, and every read is
bounded. The tree of a commit has the same interface, which lets one loader read both sides of a diff.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

from rategate.gate import limits
from rategate.gate.errors import FileError, MissingFileError, RategateError, UsageError
from rategate.gate.terms import natural

SET_IN_A_HOOK = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
LITTER = {".DS_Store", "Thumbs.db", "__pycache__"}
Kind = Literal["file", "folder", "link"]


class Disk:
    """Reads files and folders as they are at each moment. `rategate.load` has a disk that remembers them."""

    def read(self, path: str | Path, limit: int, name: str) -> bytes:
        return read_file(path, limit, name)

    def lines(self, path: str | Path, limit: int, name: str) -> Iterator[bytes]:
        try:
            with _open(path, limit, name, buffering=2**16) as file:
                yield from file
        except OSError as error:
            raise _unreadable(name, error) from None

    def entries(self, folder: str) -> dict[str, Kind]:
        with os.scandir(folder) as found:
            return {entry.name: _kind_of(entry) for entry in found}


def read_file(path: str | Path, limit: int, name: str) -> bytes:
    """Read a regular file of at most `limit` bytes. Any fault is a FileError that calls the file `name`."""
    try:
        with _open(path, limit, name, buffering=0) as file:
            return file.read()
    except OSError as error:
        raise _unreadable(name, error) from None


def _open(path: str | Path, limit: int, name: str, buffering: int) -> BinaryIO:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # a pipe would block
        raise FileError(name, "is not a regular file")
    if status.st_size > limit:
        raise FileError(name, f"is larger than {limits.in_words(limit)}")
    return open(path, "rb", buffering)


def _unreadable(name: str, error: OSError) -> FileError:
    if isinstance(error, FileNotFoundError):
        return MissingFileError(name)
    return FileError(name, f"cannot be read: {error.strerror}")


class Tree:
    """The working tree. `root` holds `domains/`, and `top` is the git repository around it, or else `root` too."""

    def __init__(self, root: Path, top: Path | None = None, flag: str | None = None, disk: Disk | None = None) -> None:
        self.root = root.resolve()
        self.top = top or _nearest(self.root, ".git")
        self.flag = flag  # --root as it was typed, for the commands that messages suggest
        self._root = os.path.join(self.root, "")
        self._top = os.path.join(self.top, "")
        self._real_folders = {str(self.top): str(self.top)}
        self.disk = disk or Disk()

    @classmethod
    def find(cls, root: str | Path | None = None) -> "Tree":
        """Open the given root, or else the nearest folder at or above the current one that holds `domains/`."""
        if root is None:
            return cls(_nearest(Path.cwd(), "domains/"))
        return cls(Path(root), flag=root if isinstance(root, str) else None)

    def domains(self) -> list[str]:
        return self.folders("domains")

    def pick(self, domain: str | None) -> list[str]:
        """List the domain that was asked for, or all domains if none was."""
        known = self.domains()
        if not known:
            fix = "make one with `rategate init`; if a sparse checkout hides it, run `git sparse-checkout add domains`"
            raise RategateError(f"no domain in {self.root / 'domains'}", fix)
        if domain is None:
            return known
        if domain not in known:
            raise UsageError(f"no domain named {domain}; there is: {', '.join(known)}")
        return [domain]

    def pick_one(self, domain: str | None) -> str:
        picked = self.pick(domain)
        if len(picked) > 1:
            raise UsageError(f"there are several domains; choose one with --domain: {', '.join(picked)}")
        return picked[0]

    def name(self, path: str | Path) -> str:
        """Turn a path into a name from the root, with no needless `.` or `..`."""
        return os.path.relpath(self.root / path, self.root).replace(os.sep, "/")

    def locate(self, name: str) -> str:
        """Return the real path of a name. Refuse a name that leads out of the repository, or into `.git`."""
        real = self._resolve(os.path.normpath(self._root + name))
        if not (real + os.sep).startswith(self._top):
            raise FileError(name, "leads outside the repository", "keep the file inside it")
        if ".git" in real[len(self._top) :].lower().split(os.sep):
            raise FileError(name, "leads into .git", "name a file of the working tree")
        return real

    def exists(self, name: str) -> bool:
        """Say whether anything has this name. A broken link counts, so that it is reported and not skipped."""
        folder, _, last = name.rpartition("/")
        return self._kind(os.path.join(self.locate(folder), last)) is not None

    def is_folder(self, name: str) -> bool:
        return self._kind(self.locate(name)) == "folder"

    def entries(self, folder: str) -> dict[str, Kind]:
        """List a folder in a fixed order. An absent folder is empty."""
        real = self.locate(folder)
        try:
            found = self._list(real)
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise FileError(folder, f"cannot be listed: {error.strerror}") from None
        return {name: kind for name, kind in sorted(found.items()) if name not in LITTER}

    def folders(self, parent: str) -> list[str]:
        """List the visible subfolders. Links are listed too, since they may lead to folders."""
        names = [name for name, kind in self.entries(parent).items() if kind != "file" and name[0] != "."]
        return sorted(names, key=natural)

    def walk(self, folder: str, prefix: str = "") -> Iterator[str]:
        """Yield a folder's files at any depth, as paths in it. Links to folders are not followed."""
        if prefix.count("/") > limits.NESTING:
            raise FileError(folder, f"is nested more than {limits.NESTING} levels deep")
        for name, kind in self.entries(folder).items():
            if kind == "folder":
                yield from self.walk(f"{folder}/{name}", f"{prefix}{name}/")
            else:
                yield prefix + name

    def all_files(self) -> set[str]:
        """List, by path from `top`, the files that git tracks or would add. With no git, list every file."""
        import subprocess  # noqa: PLC0415 (only an agent's instructions need it)

        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        env = {name: value for name, value in os.environ.items() if name not in SET_IN_A_HOOK}
        with suppress(OSError, subprocess.CalledProcessError):
            listing = subprocess.check_output(command, cwd=self.top, env=env, stderr=subprocess.DEVNULL)
            return set(os.fsdecode(listing).split("\0")[:-1])
        files = (path.relative_to(self.top) for path in self.top.rglob("*") if path.is_symlink() or path.is_file())
        return {path.as_posix() for path in files if ".git" not in path.parts}

    def read(self, name: str, limit: int) -> bytes:
        return self.disk.read(self._source(self.locate(name)), limit, name)

    def read_lines(self, name: str, limit: int) -> Iterator[bytes]:
        return self.disk.lines(self._source(self.locate(name)), limit, name)

    def _resolve(self, path: str) -> str:
        """Follow the links in a path, one part at a time, so that the tree of a commit can follow its own links."""
        if path in self._real_folders:
            return self._real_folders[path]
        parent, _, name = path.rpartition(os.sep)
        if not name:
            return path
        if parent not in self._real_folders:
            self._real_folders[parent] = self._resolve(parent)
        return self._follow(self._real_folders[parent].rstrip(os.sep) + os.sep + name)

    # The tree of a commit replaces these four.

    def _kind(self, real: str) -> Kind | None:
        if os.path.isdir(real):
            return "folder"
        return "file" if os.path.lexists(real) else None

    def _list(self, real: str) -> dict[str, Kind]:
        return self.disk.entries(real)

    def _follow(self, path: str) -> str:
        return os.path.realpath(path) if os.path.islink(path) else path

    def _source(self, real: str) -> str:
        return real


def _nearest(start: Path, holding: str) -> Path:
    for folder in (start, *start.parents):
        if os.path.exists(os.path.join(folder, holding)):
            return folder
    return start


def folder_name(name: str, what: str) -> str:
    """Refuse an id that cannot safely be one folder's name, or one word of a command."""
    if not re.fullmatch(r"[^\s.-]([^\n]*[^\s.])?", name) or re.search(r"[/\\]", name) or not name.isprintable():
        raise ValueError(
            f"the {what} `{name}` cannot name a folder: use no slash or control character, "
            "no leading `-`, and no dot or space at either end"
        )
    if len(name.encode()) > 200:
        raise ValueError(f"the {what} `{name[:40]}...` is longer than 200 bytes")
    return name


def _kind_of(entry: os.DirEntry[str]) -> Kind:
    if entry.is_symlink():
        return "link"
    return "folder" if entry.is_dir() else "file"
