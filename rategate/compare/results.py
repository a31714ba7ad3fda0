"""What a comparison is made of, and what it concludes.

A `Change` is one pair on both sides, and a `Comparison` one detector on one axis. Each test looks at those and
yields `Result`s, which the `Diff` holds. Outputs read only this file, so it imports neither numpy nor git.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import exp, log
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec import Struct, field

from rategate.gate.errors import FOLLOWS, RategateError
from rategate.gate.tally import Tally
from rategate.gate.terms import Axis, Pair

if TYPE_CHECKING:
    from rategate.compare.before import Before

SAME_ROLLS = "same rolls"
SAME_HASHES = "same hashes"
WAIVED = "waived"
TOLERANCE = 1e-12  # so that p = 1/20 fails at alpha = 0.05
Table = tuple[int, int, int, int]  # one cell: good and k before, then good and k after
State = Literal["regressed", "open", "clear"]
DROPS = ((0.95, 0.05), (0.95, 0.5), (0.5, 0.05))  # the rates before and after that a real drop might have
LARGEST_LOG = 700  # that a float can hold


class Net(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def direction(self) -> str:
        if self.low > 0:
            return "better"
        return "worse" if self.high < 0 else "no clear difference"


class Change(Struct, gc=False):
    """One pair's count on both sides."""

    pair: Pair
    before: Tally
    after: Tally
    left_out: str | None = None  # why it is not in the test: SAME_ROLLS, SAME_HASHES or WAIVED
    label: str = ""  # what was wrong with the count before, such as STALE
    state: State | None = None  # only for a detector that settles
    scene: str | None = None
    rehashed: bool = True  # its prompt, settings or artifact changed
    added: Table | None = None  # the base's rolls, and those added since under the same hashes
    control: tuple[int, int] | None = None  # the good and the answered rolls of the base's prompt on a new release
    drop: float = 0  # the rate before, less the rate after
    accepted: bool = False  # it fell, and a new waiver accepts that

    def __post_init__(self) -> None:
        good_before, n, good_after, m = self.table
        self.drop = (good_before * m - good_after * n) / (n * m)

    @property
    def table(self) -> Table:
        """The good and the answered rolls of each side. An unusable answer is a bad roll."""
        return self.before.catches, self.before.answered, self.after.catches, self.after.answered

    @property
    def new_release(self) -> bool:
        """Whether the two sides were made by different releases of an agent's program."""
        old, new = set(self.before.versions), set(self.after.versions)
        return bool(old and new) and old != new

    @property
    def by_prompt(self) -> Table:
        """The base's prompt against today's, on whichever release."""
        (good_before, n, good_after, m), (good, answered) = self.table, self.control or (0, 0)
        return good_before + good, n + answered, good_after, m

    @property
    def by_release(self) -> Table:
        """The base's release against today's, with whichever prompt."""
        (good_before, n, good_after, m), (good, answered) = self.table, self.control or (0, 0)
        return good_before, n, good_after + good, m + answered

    @property
    def rates(self) -> tuple[float, float]:
        good_before, n, good_after, m = self.table
        return good_before / n, good_after / m

    @property
    def in_words(self) -> str:
        if self.added and self.state == "regressed":
            return f"{self.before.in_words} -> {self.added[2]}/{self.added[3]} in the rolls added under the same hashes"
        control = " (the base's prompt on the new release: {}/{})".format(*self.control) if self.control else ""
        return f"{self.before.in_words} -> {self.after.in_words}{control}"

    @property
    def e_value(self) -> float | None:
        tables = [self.added] if self.added else [self.by_prompt, self.by_release]
        return max(map(e_value, tables)) if self.state else None

    @property
    def e_text(self) -> str:
        """How much better a real fall explains the rolls than chance does."""
        odds = self.e_value or 0
        return f"{odds:,.0f} to 1 against chance" if 1000 <= odds < 10**9 else f"{odds:.3g} to 1 against chance"

    @property
    def unmatched_rose(self) -> bool:
        return more_unmatched(self.after, self.before)

    @property
    def suspect(self) -> bool:
        return self.drop >= 2 / 3


class Comparison(Struct):
    """One detector on one axis. Its cells are in order, worst first."""

    detector: str
    axis: Axis
    cells: list[Change]
    p_value: float
    broad: bool  # the test of all its cells together fails
    net: Net | None = None  # None if all its cells are left out
    better: bool = False  # the mean rose, by more than chance
    data: dict[str, Any] = field(default_factory=dict)  # what the tests add to its JSON

    @property
    def fell(self) -> list[Change]:
        return [change for change in self.cells if change.drop > 0]

    @property
    def rose(self) -> list[Change]:
        return [change for change in self.cells if change.drop < 0]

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


class Result(Struct, frozen=True):
    """What one test found. Every output is made from these, and knows no `kind` by name.

    Failed and open results fail the diff. The others pass: what is accepted rests on a person's word, what is
    noted must be seen, and what has passed says what the test could rule out.
    """

    kind: str
    state: Literal["failed", "open", "accepted", "noted", "passed"]
    pairs: Sequence[Pair] = ()
    text: str = ""
    fix: str = ""
    headline: str = ""  # its few words in the diff's first line; results that share them show them once
    path: str | None = None  # the file that a failure points to
    follows: bool = False  # from a record that fails its own gate
    data: dict[str, list[Any]] = field(default_factory=dict)  # what it adds to the lists of the diff's JSON

    @property
    def fails(self) -> bool:
        return self.state in ("failed", "open")


class Diff(Struct, dict=True):
    title: str
    alpha: float
    cells: list[Change] = field(default_factory=list)  # every pair that both sides have
    comparisons: list[Comparison] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[RategateError] = field(default_factory=list)  # these kept it from comparing everything
    before: "Before | None" = None  # None unless there is a base that has the domain
    between: bool = False  # whether the sides are two detectors

    @cached_property
    def changes(self) -> list[Change]:
        """Every pair whose rate moved, or whose errors rose, worst first."""
        cells = [change for comparison in self.comparisons for change in comparison.cells]
        moved = [change for change in cells if change.drop or change.after.errors > change.before.errors]
        return sorted(moved, key=lambda change: -change.drop)

    @cached_property
    def causes(self) -> list[RategateError]:
        """Every reason why the diff fails, with its fix. Each is made once, so that an output can print it once."""
        causes = list(self.problems)
        first = "first mend or waive the regression; then " if any(one.regressed for one in self.comparisons) else ""
        for result in self.results:
            if result.fails:
                fix = first + result.fix if result.state == "open" else result.fix
                causes.append(RategateError(result.text, fix, result.path, FOLLOWS if result.follows else ""))
        return causes

    @property
    def open(self) -> list[Change]:
        return [change for change in self.changes if change.state == "open"]

    @property
    def passed(self) -> bool:
        return not self.causes

    @property
    def headline(self) -> str:
        shown = [result for result in self.results if result.headline]
        faults = [result.headline for result in shown if result.fails]
        if self.problems:
            faults.append("the comparison is incomplete")
        if faults:
            return ", ".join(dict.fromkeys(faults))
        passed = "no regression detected" if self.comparisons else "nothing to compare"
        doubts = ", ".join(dict.fromkeys(result.headline for result in shown))
        return f"{passed}, but {doubts}" if doubts else passed


@lru_cache(maxsize=4096)
def e_value(cell: Table) -> float:
    """Return E: how much likelier the rolls are under the three DROPS, on average, than under one common rate."""
    good_before, k_before, good_after, k_after = cell
    common = (good_before + good_after) / (k_before + k_after)
    no_change = _log_likelihood(cell, common, common)
    logs = [_log_likelihood(cell, before, after) - no_change for before, after in DROPS]
    return sum(exp(min(value, LARGEST_LOG)) for value in logs) / len(logs)


def _log_likelihood(cell: Table, before: float, after: float) -> float:
    good_before, k_before, good_after, k_after = cell
    return _log_chance(good_before, k_before, before) + _log_chance(good_after, k_after, after)


def _log_chance(good: int, k: int, rate: float) -> float:
    return sum(times * log(chance) for times, chance in ((good, rate), (k - good, 1 - rate)) if times)


def more_unmatched(after: Tally, before: Tally) -> bool:
    """Whether a larger share of the safe twin's rolls has findings that no rule matched."""
    return after.unmatched * max(1, before.k) > before.unmatched * after.k
