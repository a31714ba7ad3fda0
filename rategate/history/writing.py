"""Writes that happen in one step, so that a kill or a full disk never leaves half a file.

`name` is always what a message calls the file.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rategate.gate.errors import FileError
from rategate.gate.tree import Tree


def write_file(path: Path, data: bytes, name: str) -> None:
    """Replace a file in one step, so that a kill or a full disk leaves the old one whole."""
    draft = _draft_beside(path)
    with writing(name):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise FileError(name, "is not a regular file")
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def store_file(tree: Tree, name: str, data: bytes) -> None:
    write_file(Path(tree.locate(name)), data, name)


def delete(tree: Tree, name: str) -> None:
    folder, _, last = name.rpartition("/")
    with writing(name):
        os.unlink(os.path.join(tree.locate(folder), last))


def create(tree: Tree, name: str, contents: dict[str, bytes]) -> None:
    """Make a new folder in one step, so that no half of it is ever seen."""
    folder = Path(tree.locate(name))
    draft = _draft_beside(folder)
    with writing(name):
        try:
            lay_out(draft, contents)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def lay_out(folder: Path, contents: dict[str, bytes]) -> None:
    for name, data in contents.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".{os.urandom(6).hex()}.tmp")


@contextmanager
def writing(name: str) -> Iterator[None]:
    """Turn an OSError into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise FileError(name, f"cannot be written: {error.strerror}") from None
