"""Tallies that keep more than the gate needs: when their rolls were made, and what each came to."""

from itertools import chain
from operator import itemgetter
from sys import intern
from typing import Any, TypeVar, cast
from zlib import crc32

from msgspec import field

from rategate.domain.rolls import Roll
from rategate.gate.outcome import Outcome
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Counts, Tally, count
from rategate.recount.unusable import caused_by_answer
from rategate.wording import plural

ID_BITS = 2**32 - 1  # the part of a time that is the same wherever the roll's file lies

UNUSABLE = Outcome("bad", "its answer was unusable")

Mark = tuple[int, Outcome, str | None]  # when a roll was asked for, its outcome and its scan


class Marked(Tally, gc=False):
    """For those who compare. Rolls go by when they were asked for, since short, clean answers land first."""

    unusable: int = 0  # the errors that the answer caused
    flat: list[Any] = field(default_factory=list)  # the marks end to end: a tuple for each would double the memory

    def add(self, roll: Roll, found: Outcome, file_number: int = 0) -> None:
        Tally.add(self, roll, found)
        if found.kind == "error":
            if not caused_by_answer(found.why, roll.provenance):
                return
            self.unusable += 1
            found = UNUSABLE
        elif found.kind == "unjudged":
            return
        self.flat += roll.started or _stand_in(roll, file_number), found, roll.scan

    @property
    def answered(self) -> int:
        return self.k + self.unusable

    @property
    def told(self) -> str:
        if not self.unusable:
            return self.counts
        verb = "was" if self.unusable == 1 else "were"
        return f"{self.counts}, and {plural(self.unusable, 'more answer')} {verb} unusable"

    def marks(self) -> list[Mark]:
        """Of the answered rolls, in order."""
        return sorted(zip(self.flat[::3], self.flat[1::3], self.flat[2::3], strict=True), key=itemgetter(0))

    def has(self, roll: Roll) -> bool:
        own = roll.started or _stand_in(roll, 0)
        return any(time & ID_BITS == own & ID_BITS for time in self.flat[::3])

    def first(self, n: int) -> tuple[int, int]:
        """The good and the answered among its first n answers. A count with no rolls behind it is taken whole."""
        answered = self.k + self.unusable
        if answered <= n or not self.flat:
            return self.catches, answered
        if self.catches in (0, answered):
            return min(self.catches, n), n
        return [found.kind for _, found, _ in self.marks()[:n]].count("good"), n

    def only_first(self, n: int) -> "Marked":
        marks = self.marks()[:n]
        unusable = sum(found is UNUSABLE for _, found, _ in marks)
        flat = [part for mark in marks for part in mark]
        unmatched = min(self.unmatched, sum(found.kind == "good" and bool(found.others) for _, found, _ in marks))
        return Marked(
            self.provenance,
            self.first(n)[0],
            len(marks) - unusable,
            unusable,
            0,
            unmatched,
            unusable=unusable,
            flat=flat,
        )

    @property
    def scanned(self) -> bool:
        return any(self.flat[2::3])

    def scans(self, n: int) -> dict[str, tuple[int, int]]:
        """The good and the answered rolls of each scan, among the first n."""
        scans: dict[str, tuple[int, int]] = {}
        for _, found, scan in self.marks()[:n]:
            if scan:
                good, answered = scans.get(scan, (0, 0))
                scans[scan] = good + (found.kind == "good"), answered + 1
        return scans


class Dated(Marked, gc=False):
    """For those who write records."""

    latest: str = ""  # the time of its last roll
    models: tuple[str, ...] = ()  # as the server named them
    has_prose: bool = False
    has_findings: bool = False

    def add(self, roll: Roll, found: Outcome, file_number: int = 0) -> None:
        Marked.add(self, roll, found, file_number)
        self.has_prose |= roll.prose is not None
        self.has_findings |= roll.findings is not None
        if roll.time and roll.time > self.latest:
            self.latest = roll.time
        if roll.model and roll.model not in self.models:
            self.models += (intern(roll.model),)


M = TypeVar("M", bound=Marked)


def more_unmatched(after: Tally, before: Tally) -> bool:
    """As a share, since k may differ."""
    return after.unmatched * max(1, before.k) > before.unmatched * after.k


def _stand_in(roll: Roll, file_number: int) -> int:
    """The time of a roll with no `started`: it goes by its run's place, and then by its id."""
    return file_number << 32 | crc32(roll.id.encode())


def counted_as(kind: type[M], head: Snapshot) -> Counts[M]:
    """The evidence is read again only if the snapshot's tallies keep too little."""
    counts = head.counts
    if isinstance(next(chain(counts.rolled.values(), counts.imported.values()), None), kind):
        return cast(Counts[M], counts)
    return count(head.domain, kind)
