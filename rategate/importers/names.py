"""Match the ids in an imported file to a domain's cells or detectors, and admit new ones."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from rategate.domain.model import Cell, Detector, Scene
from rategate.storage.tree import folder_name


class Names:
    def __init__(self, kind: str, existing: Mapping[str, Cell | Scene | Detector], create: bool) -> None:
        self.kind, self.create = kind, create
        self.resolved = {name: name for name in existing}
        self.taken = {folded(item.folder.rpartition("/")[2]) for item in existing.values()}
        self.spellings = defaultdict(list)
        for name in existing:
            self.spellings[folded(name)].append(name)

    def resolve(self, name: str) -> str:
        """The id that `name` stands for, in any letter case or Unicode form."""
        if name not in self.resolved:
            alike = self.spellings.get(folded(name), [])
            if len(alike) > 1:
                raise ValueError(f"the {self.kind} {name} could be {' or '.join(alike)}; spell it exactly")
            self.resolved[name] = alike[0] if alike else self._admit(name)
        return self.resolved[name]

    def _admit(self, name: str) -> str:
        if not self.create:
            raise ValueError(f"unknown {self.kind} {name}; correct it, or give --create")
        if folded(name) in self.taken:
            raise ValueError(f"the new {self.kind} {name} would share a folder with another; spell each id one way")
        self.taken.add(folded(folder_name(name, f"{self.kind} id")))
        return name


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
