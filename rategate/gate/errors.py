"""All that can be wrong, each time with the command that mends it.

An error is raised where work must stop, and collected as a value where one run should show them all.
"""

FOLLOWS = "follows"  # the kind of an error whose cause another gate tells


class RategateError(Exception):
    """What is wrong, how to mend it, and the file that it concerns. Exit code 1."""

    def __init__(self, what: str, fix: str = "", path: str | None = None, kind: str = "unreadable_manifest") -> None:
        super().__init__(what)
        self.what = what
        self.fix = fix
        self.path = path
        self.kind = kind  # what the ledger calls it, if it is a gap

    @property
    def brief(self) -> str:
        return self.what

    @property
    def detail(self) -> str:
        return f"{self.what}. Fix: {self.fix}" if self.fix else self.what

    def __str__(self) -> str:
        return self.detail

    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows in place of a traceback."""
        return [f"rategate: {self}"]


class FileError(RategateError):
    """A fault of one file, whose message begins with the file's name."""

    def __init__(self, path: str, what: str, fix: str = "", kind: str = "unreadable_manifest") -> None:
        super().__init__(what, fix, path, kind)

    @property
    def brief(self) -> str:
        return f"{self.path}: {self.what}"

    def __str__(self) -> str:
        return f"{self.path}: {self.detail}"


class MissingFileError(FileError):
    def __init__(self, path: str, fix: str = "") -> None:
        super().__init__(path, "is missing", fix)


class GitError(RategateError):
    """git ran, and refused."""


class UsageError(RategateError):
    """The caller asks for something that cannot be. Exit code 2."""
