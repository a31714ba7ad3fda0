"""What the gate concludes: a verdict for each record, and a result for each rate file."""

from collections import defaultdict
from datetime import date
from fractions import Fraction
from typing import Literal

from msgspec import Struct, field

from rategate.domain.records import Record
from rategate.stats.rates import mean_rate
from rategate.terms import Axis, Cause, Pair, Problem, Status, plural, some

DEFAULT_FLOOR = Fraction(2, 3)

State = Literal["failed", "below floor", "pending", "measured"]


class Policy(Struct, frozen=True):
    floor: Fraction = DEFAULT_FLOOR
    strict_floor: bool = False
    require_measured: bool = False
    today: date = field(default_factory=date.today)


class Verdict(Struct, frozen=True, gc=False):
    pair: Pair
    status: Status
    record: Record | None  # None if it is malformed, or missing though its evidence is there
    reason: str = ""
    fix: str = ""
    waived: bool = False
    pinned: bool = False
    errors: int = 0
    notes: tuple[str, ...] = ()

    @property
    def hard(self) -> bool:
        return self.status not in ("OK", "BELOW_FLOOR")


class Rate(Struct, frozen=True, gc=False):
    """A validated record. Nothing else may be shown or compared as a rate."""

    record: Record
    verdict: Verdict


class Standing(Struct, frozen=True):
    """One detector on one axis."""

    rates: list[float]
    routed: int
    in_doubt: bool  # an unreadable file may hide a cell or a roll

    @property
    def overall(self) -> tuple[float, tuple[float, float]] | None:
        """No detector-wide rate while any routed cell is pending."""
        return mean_rate(self.rates) if len(self.rates) == self.routed and not self.in_doubt else None


class GateResult(Struct, frozen=True):
    axis: Axis
    path: str
    comment: str | None
    policy: Policy
    verdicts: list[Verdict]
    rates: dict[Pair, Rate]
    expected: list[Pair]  # the pairs that ought to have a record
    unmeasured: dict[Pair, int]  # those with none, and how many of their rolls errored
    no_twin: list[str]
    pinned: list[str]
    problems: list[Problem]
    warnings: list[str]

    def fails(self, verdict: Verdict) -> bool:
        below = verdict.status is Status.BELOW_FLOOR
        return verdict.hard or (below and self.policy.strict_floor and not verdict.waived)

    @property
    def hard_failure(self) -> bool:
        return bool(self.problems) or len(self.rates) < len(self.verdicts)

    @property
    def passed(self) -> bool:
        return not self.causes()

    @property
    def progress(self) -> str:
        return f"{self.measured} of {len(self.expected)} measured"

    @property
    def measured(self) -> int:
        return sum(pair in self.rates for pair in self.expected)

    def standings(self) -> dict[str, Standing]:
        pairs = defaultdict(list)
        for pair in self.expected:
            pairs[pair.detector].append(pair)
        rates = {name: [self.rates[p].record.rate for p in own if p in self.rates] for name, own in pairs.items()}
        return {name: Standing(rates[name], len(own), bool(self.problems)) for name, own in pairs.items()}

    def states(self) -> dict[Pair, State]:
        """Where each pair stands, the worst first."""
        states: dict[Pair, State] = {verdict.pair: "failed" for verdict in self.verdicts if verdict.hard}
        states |= {pair: "below floor" for pair, rate in self.rates.items() if rate.verdict.status is not Status.OK}
        states |= dict.fromkeys(self.unmeasured, "pending")
        return states | {pair: "measured" for pair in self.rates if pair not in states}

    def failures(self) -> list[list[Verdict]]:
        """The failing verdicts, grouped by cause."""
        groups = defaultdict(list)
        for verdict in filter(self.fails, self.verdicts):
            groups[verdict.status, verdict.reason, verdict.fix].append(verdict)
        return list(groups.values())

    def causes(self) -> list[Cause]:
        causes = [problem.cause for problem in self.problems]
        for group in self.failures():
            first, cells = group[0], some([verdict.pair.cell_id or "?" for verdict in group])
            message = f"{plural(len(group), 'record')} {first.status} ({cells}): {first.reason}. Fix: {first.fix}"
            causes.append(Cause(message, self.path))
        if self.policy.require_measured and self.unmeasured:
            message = f"{plural(len(self.unmeasured), 'pair')} UNMEASURED under --require-measured"
            causes.append(Cause(f"{message}. Fix: run `rategate roll` or `rategate import`", self.path))
        return causes
