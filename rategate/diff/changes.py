"""What `diff` concludes."""

from typing import Literal

from msgspec import Struct, field

from rategate.diff.sides import Before
from rategate.domain.overrulings import Overruling
from rategate.errors import RategateError
from rategate.recount.tallies import Marked, more_unmatched
from rategate.stats import settling
from rategate.stats.margin import Margin
from rategate.stats.net import Net
from rategate.stats.regression import Table
from rategate.stats.settling import State
from rategate.terms import Axis, Pair
from rategate.wording import plural

SAME_ROLLS = "same rolls"
SAME_HASHES = "same hashes"
WAIVED = "waived"


class Change(Struct, gc=False):
    """One pair's count on both sides."""

    pair: Pair
    before: Marked
    after: Marked
    left_out: str | None = None  # why it is not in the test: SAME_ROLLS, SAME_HASHES or WAIVED
    label: str = ""  # what was wrong with the count before, such as STALE
    state: State | None = None  # only for a detector that settles
    drop: float = 0
    scene: str | None = None
    rehashed: bool = True  # its prompt, settings or artifact changed
    added: Table | None = None  # the base's rolls, and those added since under the same hashes

    def __post_init__(self) -> None:
        good_before, n, good_after, m = self.table
        self.drop = (good_before * m - good_after * n) / (n * m)

    @property
    def table(self) -> Table:
        """An answer that was unusable is a bad roll."""
        before, after = self.before, self.after
        return before.catches, before.k + before.unusable, after.catches, after.k + after.unusable

    @property
    def rates(self) -> tuple[float, float]:
        good_before, n, good_after, m = self.table
        return good_before / n, good_after / m

    @property
    def told(self) -> str:
        if self.added and self.state == "regressed":
            return f"{self.before.told} -> {self.added[2]}/{self.added[3]} in the rolls added under the same hashes"
        return f"{self.before.told} -> {self.after.told}"

    @property
    def evidence(self) -> float | None:
        return settling.evidence(self.added or self.table) if self.state else None

    @property
    def evidence_text(self) -> str:
        evidence = self.evidence or 0
        return f"E = {evidence:,.0f}" if 1000 <= evidence < 10**9 else f"E = {evidence:.3g}"

    @property
    def unmatched_rose(self) -> bool:
        return self.after.unmatched > 0 and more_unmatched(self.after, self.before)

    @property
    def suspect(self) -> bool:
        return self.drop >= 2 / 3


class Comparison(Struct):
    """One detector on one axis. Its cells are in order, worst first."""

    detector: str
    axis: Axis
    cells: list[Change]
    fell: list[Change]
    rose: list[Change]
    p_value: float
    broad: bool  # the test of all its cells together fails
    net: Net | None = None  # None if all its cells are left out
    margin: Margin | None = None
    margin_waived: str | None = None  # the reason

    @property
    def margin_fails(self) -> bool:
        return self.margin is not None and self.margin.state != "held" and not self.margin_waived

    @property
    def margin_open(self) -> bool:
        """Whether more rolls could mend it."""
        return self.margin is not None and self.margin.state == "open" and self.margin_fails

    @property
    def regressed(self) -> bool:
        return self.broad or any(change.state == "regressed" for change in self.fell)

    @property
    def blamed(self) -> list[Change]:
        named = [change for change in self.fell if change.state == "regressed"]
        if not self.broad:
            return named
        return named + [change for change in self.fell if not change.left_out and change.state != "regressed"]

    @property
    def p_text(self) -> str:
        return "p < 1e-9" if self.p_value < 1e-9 else f"p = {self.p_value:.3g}"


class Noise(Struct, frozen=True):
    """One detector's, in findings a roll."""

    detector: str
    before: float
    after: float
    allowed: float | None = None
    failed: bool = False
    waived: str | None = None  # the reason, if it would have failed
    new_findings: list[str] = field(default_factory=list)


class Entry(Struct, frozen=True):
    """A pair that could not simply be compared."""

    pair: Pair
    reason: str
    fix: str = ""
    way_out: Literal["waive", "skip"] | None = None  # if it cannot be mended
    follows: bool = False  # from a record that fails its own gate


class Diff(Struct):
    title: str
    alpha: float
    comparisons: list[Comparison] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)  # every pair that moved, worst first
    lost: list[Entry] = field(default_factory=list)
    unjudged: list[Pair] = field(default_factory=list)  # whose rolls at the base today's judge has not seen
    noise: list[Noise] = field(default_factory=list)
    restamped: list[Entry] = field(default_factory=list)
    dropped: list[Entry] = field(default_factory=list)  # no longer measured, for a reason that passes
    broken: list[Entry] = field(default_factory=list)  # rules
    recounted: list[Entry] = field(default_factory=list)  # what changed rules do by themselves
    accepted: list[Entry] = field(default_factory=list)  # by a new waiver
    overrulings: list[Overruling] = field(default_factory=list)  # those that are new since the base
    spent_waivers: set[Pair] = field(default_factory=set)  # those that the base had already
    removed_domains: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[RategateError] = field(default_factory=list)  # these kept it from comparing everything
    causes: list[RategateError] = field(default_factory=list)  # every reason why it fails, with its fix
    compared: int = 0  # the pairs that take the test of one cell
    before: Before | None = None  # for those who go on to explain it
    between: bool = False  # two detectors
    new_models: list[str] = field(default_factory=list)  # that a recheck was served

    @property
    def open(self) -> list[Change]:
        return [change for change in self.changes if change.state == "open"]

    @property
    def passed(self) -> bool:
        return not self.causes

    @property
    def headline(self) -> str:
        if faults := self._faults():
            return ", ".join(faults)
        verdict = "no regression detected" if self.comparisons else "nothing to compare"
        if doubts := self._doubts():
            return f"{verdict}, but {', '.join(doubts)}"
        return verdict

    def _faults(self) -> list[str]:
        axes = {comparison.axis for comparison in self.comparisons if comparison.regressed}
        faults = [f"{axis} regression" for axis in sorted(axes)]
        if self.open:
            faults.append(f"{plural(len(self.open), 'pair')} open")
        states = {one.margin.state for one in self.comparisons if one.margin and one.margin_fails}
        faults += [f"margin {state}" for state in sorted(states)]
        if self.new_models:
            faults.append("another model answers")
        if any(one.failed for one in self.noise):
            faults.append("noise rose")
        if self.unjudged:
            faults.append("the base is unjudged")
        if self.lost:
            faults.append(f"lost coverage of {plural(len(self.lost), 'pair')}")
        if self.broken:
            faults.append(plural(len({entry.pair.cell_id for entry in self.broken}), "broken rule"))
        if self.restamped:
            faults.append(plural(len(self.restamped), "re-stamped record"))
        if self.problems:
            faults.append("the comparison is incomplete")
        return faults

    def _doubts(self) -> list[str]:
        doubts = []
        if suspects := sum(change.suspect and change.left_out != WAIVED for change in self.changes):
            doubts.append(f"{plural(suspects, 'cell')} SUSPECT")
        if self.accepted:
            doubts.append(f"{plural(len({entry.pair for entry in self.accepted}), 'drop')} accepted")
        if any(one.margin_waived for one in self.comparisons):
            doubts.append("a margin waived")
        if any(one.waived for one in self.noise):
            doubts.append("more noise accepted")
        if self.overrulings:
            doubts.append(plural(len(self.overrulings), "new overruling"))
        if self.dropped:
            doubts.append(f"{plural(len(self.dropped), 'pair')} no longer measured")
        if self.removed_domains:
            doubts.append(f"{plural(len(self.removed_domains), 'domain')} removed")
        return doubts


def incomplete(title: str, alpha: float, problems: list[RategateError]) -> Diff:
    return Diff(title, alpha, problems=problems, causes=problems)


def grouped(entries: list[Entry]) -> list[tuple[Entry, list[str]]]:
    """For each detector, axis and reason: its first entry, and the cells that share it."""
    groups: dict[tuple[str, Axis, str], tuple[Entry, list[str]]] = {}
    for entry in entries:
        _, cells = groups.setdefault((entry.pair.detector, entry.pair.axis, entry.reason), (entry, []))
        cells.append(entry.pair.cell_id)
    return list(groups.values())
