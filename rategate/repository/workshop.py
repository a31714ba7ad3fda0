"""A scratch repository that borrows another's objects, to build trees and patches without writing to that one."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from rategate.repository import git
from rategate.writing import lay_out

CONFIG = f"""\
[core]
\tautocrlf = false
\tcheckStat = minimal
\ttrustctime = false
\tquotePath = false
\tlogAllRefUpdates = false
\texcludesFile = {os.devnull}
\tattributesFile = {os.devnull}
[user]
\tname = Developer
\temail = developer@example.com
"""
AS_COMMITTED = "* -text -filter -ident -working-tree-encoding\n"


class Blob(NamedTuple):
    mode: str
    id: str
    size: int | None = None  # None if it is a submodule, or git lacks it


def init(folder: Path, like: str) -> None:
    """An empty repository that leaves bytes as they are, for object ids as long as `like`."""
    folder.mkdir(parents=True)
    hashing = "sha1" if len(like) == 40 else "sha256"
    git.run(folder, "init", "--quiet", "--template=", f"--object-format={hashing}", alone=True)
    with (folder / ".git/config").open("a") as config:
        config.write(CONFIG)
    lay_out(folder, {".git/info/attributes": AS_COMMITTED.encode()})


class Workshop:
    def __init__(self, folder: Path, lenders: list[Path], like: str) -> None:
        self.folder = folder
        init(folder, like)
        lay_out(folder, {".git/objects/info/alternates": b"".join(os.fsencode(path) + b"\n" for path in lenders)})

    def run(self, *args: str, stdin: Iterable[str] | bytes = ()) -> bytes:
        return git.run(self.folder, *args, stdin=stdin, alone=True)

    def line(self, *args: str, stdin: bytes = b"") -> str:
        return self.run(*args, stdin=stdin).decode().strip()

    def has(self, commit: str) -> bool:
        return self.line("cat-file", "--batch-check=%(objecttype)", stdin=commit.encode()) == "commit"

    def files(self, tree: str) -> dict[str, Blob]:
        files = {}
        for entry in os.fsdecode(self.run("ls-tree", "-r", "-l", "-z", tree)).split("\0")[:-1]:
            facts, _, name = entry.partition("\t")
            mode, _, object_id, size = facts.split()
            files[name] = Blob(mode, object_id, int(size) if size.isdigit() else None)
        return files

    def read(self, blob: Blob) -> bytes:
        return self.run("cat-file", "blob", blob.id)

    def blob(self, mode: str, data: bytes) -> Blob:
        return Blob(mode, self.line("hash-object", "-w", "--stdin", stdin=data), len(data))

    def patched(self, tree: str, patch: bytes) -> str:
        """Only the index is touched, and git refuses a path that leaves it."""
        self.run("read-tree", tree)
        self.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        return self.line("write-tree")

    def edited(self, tree: str, changes: Mapping[str, Blob | None]) -> str:
        """None deletes a file."""
        self.run("read-tree", tree)
        entries = []
        for name, blob in changes.items():
            entries.append(f"{blob.mode} {blob.id}\t{name}" if blob else f"0 {'0' * len(tree)}\t{name}")
        self.run("update-index", "-z", "--index-info", stdin=entries)
        return self.line("write-tree")

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.run("diff-tree", "-p", *options, old, new)
