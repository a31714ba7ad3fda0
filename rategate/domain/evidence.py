"""Read the evidence under rolls/<detector>/ as a stream of rolls."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

from rategate.domain.model import Domain
from rategate.domain.rolls import Roll
from rategate.errors import FileError
from rategate.storage.lines import LineFiles
from rategate.wording import restore

R = TypeVar("R", bound=Roll)


class Reading(LineFiles):
    """One reading of a domain's evidence. Only a verification record needs it `hashed`, which costs a tenth more."""

    def __init__(self, domain: Domain, hashed: bool = False) -> None:
        super().__init__(domain.tree, "roll", hashed)
        self.domain = domain
        self.with_unwanted: set[str] = set()  # the files that hold a roll which was not wanted
        self.file_number = 0  # of the roll just given
        self.unseen = {overruling.roll for overruling in domain.overrulings.values()}  # that have not come by

    def files(self, detector: str) -> list[str]:
        return self.below(self.domain.rolls_folder(detector))

    def rolls(self, names: list[str], kind: type[R], wanted: Callable[[R], bool]) -> Iterator[R]:
        """The wanted rolls of one detector's files. A copied line is given once, and a scene's for each cell."""
        given = set()
        hashes = array("q")  # to find an id that is stored twice: 8 bytes for a roll that nobody wants
        for name in names:
            self.file_number += 1
            for batch in self.batches(name, kind):
                ids = [roll.id for roll in batch]
                hashes.extend(map(hash, ids))
                self.unseen.difference_update(ids)
                for roll in self._by_cell(batch):
                    if not wanted(roll):
                        self.with_unwanted.add(name)
                    elif (key := roll.key if roll.run or roll.scene else roll.id) not in given:
                        given.add(key)
                        yield roll
        if not self.problems and len(set(hashes)) < len(hashes):
            self._look_into(names, {short for short, times in Counter(hashes).items() if times > 1})

    def _by_cell(self, batch: list[R]) -> list[R]:
        rolls = []
        for roll in batch:
            if roll.cell_id:
                rolls.append(roll)
            else:
                rolls += roll.for_cells(self.domain.served[roll.scene, roll.artifact])
        return rolls

    def _look_into(self, names: list[str], repeated: set[int]) -> None:
        """Read the files again, now holding the rolls whose ids came up twice."""
        first: dict[str, tuple[str, Roll]] = {}
        namesakes = {}
        for name in names:
            batches = Reading(self.domain).batches(name, Roll)
            for roll in (roll for batch in batches for roll in batch if hash(roll.id) in repeated):
                home, known = first.setdefault(roll.id, (name, roll))
                if known.key != roll.key:
                    namesakes[home, name] = roll.run
                    home, known = first.setdefault(roll.key, (name, roll))
                if not known.agrees_with(roll):
                    self.problems.append(_stored_twice(roll, name, home))
                    break
        for (home, name), run in namesakes.items():
            self.warnings.append(
                f"{home} and {name} are two different tables named {run}, and count as two runs; "
                "if they are one table that grew, delete the shorter file and run `rategate rebuild`"
            )


def _stored_twice(roll: Roll, name: str, home: str) -> FileError:
    fix = f"if this is the edited file, run {restore(name)}"
    if roll.run:
        fix += f"; if two runs are named {roll.run}, delete one file and `rategate import` its rolls with --run NAME"
    return FileError(name, f"roll {roll.id} is stored twice, differently: here and in {home}", fix)
