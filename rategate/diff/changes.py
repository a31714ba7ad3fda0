"""What `diff` concludes."""

from msgspec import Struct, field

from rategate.domain.records import Record
from rategate.terms import Axis, Cause, Pair, plural, some

SAME_ROLLS = "same rolls"
WAIVER = '"waiver": {"regression_ok": true, "reason": "why this drop is acceptable"}'


class Change(Struct, frozen=True, gc=False):
    """One cell's validated record on both sides."""

    pair: Pair
    before: Record
    after: Record
    errors_before: int
    errors_after: int
    left_out: str | None  # why it is not in the test: SAME_ROLLS or "waived"

    @property
    def drop(self) -> float:
        before, after = self.before, self.after
        return (before.catches * after.k - after.catches * before.k) / (before.k * after.k)

    @property
    def suspect(self) -> bool:
        return self.drop >= 2 / 3


class Comparison(Struct, frozen=True):
    """One detector on one axis. Its cells are in order, worst first."""

    detector: str
    axis: Axis
    cells: list[Change]
    p_value: float
    regressed: bool

    @property
    def fell(self) -> list[Change]:
        return [change for change in self.cells if change.drop > 0]

    @property
    def rose(self) -> list[Change]:
        return [change for change in self.cells if change.drop < 0]

    @property
    def blamed(self) -> list[Change]:
        return [change for change in self.fell if not change.left_out]

    @property
    def p_text(self) -> str:
        return "p < 1e-9" if self.p_value < 1e-9 else f"p = {self.p_value:.3g}"


class Entry(Struct, frozen=True):
    """A pair that could not simply be compared."""

    pair: Pair
    reason: str


class Diff(Struct, frozen=True):
    title: str
    alpha: float
    paths: dict[Axis, str]
    comparisons: list[Comparison] = field(default_factory=list)
    lost: list[Entry] = field(default_factory=list)
    restamped: list[Entry] = field(default_factory=list)
    dropped: list[Entry] = field(default_factory=list)  # no longer measured, for a reason that passes
    notes: list[str] = field(default_factory=list)
    problems: list[Cause] = field(default_factory=list)
    by_base: bool = True

    @property
    def changes(self) -> list[Change]:
        """Every cell whose rate moved, or whose errors rose, worst first."""
        cells = (change for comparison in self.comparisons for change in comparison.cells)
        moved = [change for change in cells if change.drop or change.errors_after > change.errors_before]
        return sorted(moved, key=lambda change: -change.drop)

    @property
    def passed(self) -> bool:
        return not self.causes()

    @property
    def headline(self) -> str:
        axes = sorted({comparison.axis for comparison in self.comparisons if comparison.regressed})
        faults = [f"{axis} regression" for axis in axes]
        faults += [f"lost coverage of {plural(len(self.lost), 'pair')}"] if self.lost else []
        faults += [plural(len(self.restamped), "re-stamped record")] if self.restamped else []
        faults += ["the comparison is incomplete"] if self.problems else []
        if faults:
            return ", ".join(faults)
        suspects = sum(change.suspect for change in self.changes)
        doubts = [f"{plural(suspects, 'cell')} SUSPECT"] if suspects else []
        doubts += [f"{plural(len(self.dropped), 'pair')} no longer measured"] if self.dropped else []
        verdict = "no regression detected" if self.comparisons else "nothing to compare"
        return f"{verdict}, but {' and '.join(doubts)}" if doubts else verdict

    def causes(self) -> list[Cause]:
        causes = list(self.problems)
        for comparison in self.comparisons:
            if comparison.regressed:
                causes.append(Cause(self._regression(comparison), self.paths[comparison.axis]))
        for label, entries in (("lost coverage", self.lost), ("re-stamp", self.restamped)):
            for (detector, axis, reason), cells in grouped(entries).items():
                causes.append(Cause(f"{label}, {detector} {axis} ({some(cells)}): {reason}", self.paths[axis]))
        return causes

    def _regression(self, comparison: Comparison) -> str:
        cells = some([f"{c.pair.cell_id} {c.before.counts} -> {c.after.counts}" for c in comparison.blamed])
        message = f"{comparison.axis} regression of {comparison.detector}, {comparison.p_text}: {cells}"
        if not self.by_base:
            return message
        return f"{message}. Fix: mend it, or give each of these records in {self.paths[comparison.axis]} a {WAIVER}"


def grouped(entries: list[Entry]) -> dict[tuple[str, Axis, str], list[str]]:
    """Cell ids by detector, axis and reason."""
    groups: dict[tuple[str, Axis, str], list[str]] = {}
    for entry in entries:
        groups.setdefault((entry.pair.detector, entry.pair.axis, entry.reason), []).append(entry.pair.cell_id)
    return groups
