"""A repository of its own for each roll. It holds the stage's two commits, and nothing that tells which stage."""

import os
import shutil
import threading
from pathlib import Path

from rategate.measure.scenes.stage import Stage
from rategate.repository import git, workshop
from rategate.repository.git import MOMENT
from rategate.repository.scratch import remove
from rategate.writing import lay_out

BRANCH = "review"


class Checkouts:
    """Keeps the `.git` folders of the stages in use, to copy from."""

    def __init__(self, folder: Path, most: int) -> None:
        self.folder, self.most = folder, most
        self._templates: dict[Stage, Path] = {}  # the one that was used last comes last
        self._lock = threading.Lock()

    def make(self, stage: Stage, work: Path) -> None:
        with self._lock:
            template = self._templates[stage] = self._take(stage)
            shutil.copytree(template / ".git", work / ".git")
            if len(self._templates) > self.most:
                remove(self._templates.pop(next(iter(self._templates))))
        git.run(work, "checkout-index", "--all", alone=True)
        _date(work)

    def _take(self, stage: Stage) -> Path:
        return self._templates.pop(stage) if stage in self._templates else self._template(stage)

    def _template(self, stage: Stage) -> Path:
        """Its index knows each file by size and time alone, so it fits every copy."""
        folder = self.folder / os.urandom(8).hex()
        workshop.init(folder, stage.tip)
        fresh = "--window=0", "--no-reuse-object"  # or the way an object is packed would show where it came from
        pack = str(folder / ".git/objects/pack/pack")
        stage.workshop.run("pack-objects", "--quiet", "--revs", *fresh, pack, stdin=f"{stage.tip}\n".encode())
        branch = "main" if stage.tip == stage.main else BRANCH
        refs = {"heads/main": stage.main, "remotes/origin/main": stage.main, f"heads/{branch}": stage.tip}
        lay_out(folder / ".git", {f"refs/{name}": f"{commit}\n".encode() for name, commit in refs.items()})
        lay_out(folder / ".git", {"HEAD": f"ref: refs/heads/{branch}\n".encode()})
        git.run(folder, "read-tree", stage.tip, alone=True)
        git.run(folder, "checkout-index", "--all", alone=True)
        _date(folder)
        git.run(folder, "update-index", "-q", "--refresh", alone=True)
        kept = self.folder / os.urandom(8).hex()
        kept.mkdir()
        (folder / ".git").rename(kept / ".git")
        remove(folder)
        return kept


def _date(folder: Path) -> None:
    """git would read every file again if its index were no newer than they are."""
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            os.utime(os.path.join(parent, name), (MOMENT, MOMENT), follow_symlinks=False)
    os.utime(folder, (MOMENT, MOMENT))
    os.utime(folder / ".git/index", (MOMENT + 60, MOMENT + 60))
