"""A repository's files. Every read and write goes through here, and none leaves the repository."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from rategate import limits
from rategate.storage import files
from rategate.storage.parsing import parse, sha256
from rategate.terms import Problem, RategateError, UsageError, natural

LITTER = {".DS_Store", "Thumbs.db", "__pycache__"}

Kind = Literal["file", "folder", "link"]


class Tree:
    """`root` holds `domains/`. `top` is the git repository around it, or else `root` too."""

    def __init__(self, root: Path, top: Path | None = None) -> None:
        self.root = root.resolve()
        around = (folder for folder in (self.root, *self.root.parents) if (folder / ".git").exists())
        self.top = top.resolve() if top else next(around, self.root)
        self.hashes: dict[str, str] = {}  # of every file read so far, by name
        self._root, self._top = os.path.join(self.root, ""), os.path.join(self.top, "")
        self._real: dict[str, str] = {str(self.top): str(self.top)}

    @classmethod
    def find(cls, root: str | Path | None = None) -> "Tree":
        """The given root, or the nearest folder at or above the current one that holds `domains/`."""
        if root is not None:
            return cls(Path(root))
        here = Path.cwd()
        return cls(next((folder for folder in (here, *here.parents) if (folder / "domains").is_dir()), here))

    def domain(self, name: str) -> Path:
        return self.root / "domains" / name

    def domain_names(self) -> list[str]:
        return [folder.name for folder in self.folders(self.root / "domains")]

    def pick(self, name: str | None) -> list[str]:
        """The domain that was asked for, or all of them."""
        names = self.domain_names()
        if not names:
            raise RategateError(f"no domain in {self.root / 'domains'}; make one with `rategate init`")
        if name is not None and name not in names:
            raise UsageError(f"no domain named {name}; there is: {', '.join(names)}")
        return names if name is None else [name]

    def pick_one(self, name: str | None) -> str:
        first, *others = self.pick(name)
        if others:
            raise UsageError(f"there are several domains; choose one with --domain: {', '.join([first, *others])}")
        return first

    def name(self, path: Path) -> str:
        """A path as messages give it: from the root, so the same on every machine."""
        text = str(path)
        text = text[len(self._root) :] if text.startswith(self._root) else os.path.relpath(text, self.root)
        return text.replace(os.sep, "/")

    def confine(self, path: Path) -> str:
        """Where a path really leads, if that is inside the repository and outside `.git`."""
        real = self._resolve(os.path.normpath(path))
        if not (real + os.sep).startswith(self._top):
            raise Problem(self.name(path), "leads outside the repository; keep the file inside it")
        if ".git" in real[len(self._top) :].lower().split(os.sep):
            raise Problem(self.name(path), "leads into .git; name a file of the working tree")
        return real

    def exists(self, path: Path) -> bool:
        """A broken link exists, so that it is reported and not skipped."""
        return self._kind(os.path.join(self.confine(path.parent), path.name)) is not None

    def is_folder(self, path: Path) -> bool:
        return self._kind(self.confine(path)) == "folder"

    def entries(self, folder: Path) -> dict[str, Kind]:
        """What a folder holds, in a fixed order; nothing if it is absent."""
        try:
            found = self._list(self.confine(folder))
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise Problem(self.name(folder), f"cannot be listed: {error.strerror}") from None
        return {name: found[name] for name in sorted(found) if name not in LITTER}

    def folders(self, parent: Path) -> list[Path]:
        """The visible subfolders, and the links, which may be such."""
        names = (name for name, kind in self.entries(parent).items() if kind != "file" and name[0] != ".")
        return [parent / name for name in sorted(names, key=natural)]

    def walk(self, folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
        """The files at any depth, with their names in the folder. Links to folders are not followed."""
        if prefix.count("/") > limits.NESTING:
            raise Problem(self.name(folder), f"is nested more than {limits.NESTING} levels deep")
        for name, kind in self.entries(folder).items():
            if kind == "folder":
                yield from self.walk(folder / name, f"{prefix}{name}/")
            else:
                yield prefix + name, folder / name

    def read(self, path: Path, limit: int) -> bytes:
        name = self.name(path)
        data = files.read(self._source(self.confine(path)), limit, name)
        self.hashes[name] = sha256(data)
        return data

    def json(self, path: Path, limit: int = limits.MANIFEST_BYTES) -> Any:
        try:
            return parse(self.read(path, limit))
        except ValueError as error:
            raise Problem(self.name(path), str(error)) from None

    def write(self, path: Path, data: bytes) -> None:
        files.write(Path(self.confine(path)), data, self.name(path))

    def create(self, folder: Path, contents: dict[str, bytes]) -> None:
        files.create(Path(self.confine(folder)), contents, self.name(folder))

    def _resolve(self, path: str) -> str:
        """`os.path.realpath`, with one look at each folder however many files it holds."""
        if path not in self._real:
            parent, name = os.path.split(path)
            self._real[path] = self._follow(os.path.join(self._resolve(parent), name)) if name else path
        return self._real[path]

    # A tree of another commit replaces these four.

    def _kind(self, real: str) -> Kind | None:
        return "folder" if os.path.isdir(real) else "file" if os.path.lexists(real) else None

    def _list(self, real: str) -> dict[str, Kind]:
        with os.scandir(real) as found:
            return {e.name: "link" if e.is_symlink() else "folder" if e.is_dir() else "file" for e in found}

    def _follow(self, path: str) -> str:
        return os.path.realpath(path) if os.path.islink(path) else path

    def _source(self, real: str) -> str:
        return real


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
