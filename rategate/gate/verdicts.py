"""What the gate concludes: a verdict for each record, and a result for each rate file.

Only a `Rate` may be shown as a rate, so a stale or faulty count cannot reach a table by mistake.
"""

from collections import Counter, defaultdict
from datetime import date
from fractions import Fraction

from msgspec import Struct, field

from rategate.gate.errors import RategateError
from rategate.gate.records import Record, mean_rate
from rategate.gate.terms import DEFAULT_FLOOR, Axis, Pair, Status, plural, some

SOUND = {Status.OK, Status.BELOW_FLOOR}  # every other status is hard: its record is no rate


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
    carried: bool = False  # it was measured before a waived edit of instruction files
    errors: int = 0
    notes: tuple[str, ...] = ()
    overruled: int = 0
    unmatched: int = 0
    judged: bool = False
    in_doubt: bool = False  # the judge found the flaw that was raised on the safe twin to be real
    follows: bool = False  # it fails only because a file cannot be read
    covered: bool = False  # it is STALE, but the stored rolls already cover the edit

    @property
    def hard(self) -> bool:
        return self.status not in SOUND

    def fails(self, policy: Policy) -> bool:
        if self.status is Status.BELOW_FLOOR:
            return policy.strict_floor and not self.waived
        return self.hard


class Rate(Struct, frozen=True, gc=False):
    """A validated record. Nothing else may be shown as a rate."""

    record: Record
    verdict: Verdict


class Standing(Struct, frozen=True):
    """One detector on one axis."""

    rates: list[float]
    routed: int
    in_doubt: bool  # an unreadable file may hide a cell or a roll

    @property
    def overall(self) -> tuple[float, tuple[float, float]] | None:
        """The detector's mean rate and its interval, or None while any routed cell is pending."""
        if self.in_doubt or len(self.rates) < self.routed:
            return None
        return mean_rate(self.rates)


class GateResult(Struct, frozen=True):
    axis: Axis
    path: str
    readable: bool
    comment: str | None
    policy: Policy
    verdicts: list[Verdict]
    failing: list[Verdict]
    rates: dict[Pair, Rate]
    expected: list[Pair]  # the pairs that ought to have a record
    without_rate: list[Pair]  # those of them that have no valid one
    strays: set[Pair]  # the pairs that have a rate, though nobody asks for one
    unmeasured: dict[Pair, int]  # those with no record, and how many of their rolls errored
    one_sided: list[str]  # the cells that lack this axis's artifact
    skipped: dict[Pair, str]  # with their reasons
    pinned: list[str]
    problems: list[RategateError]
    warnings: list[str]
    measure: str  # how to make what is unmeasured

    @property
    def hard_failure(self) -> bool:
        return bool(self.problems) or any(verdict.hard for verdict in self.failing)

    @property
    def passed(self) -> bool:
        return not self.causes()

    @property
    def progress(self) -> str:
        measured = len(self.expected) - len(self.without_rate)
        return f"{measured} of {len(self.expected)} measured"

    def standings(self) -> dict[str, Standing]:
        rates = defaultdict(list)
        for pair, rate in self.rates.items():
            if pair not in self.strays:
                rates[pair.detector].append(rate.record.rate)
        routed = Counter(pair.detector for pair in self.expected)
        return {name: Standing(rates[name], count, bool(self.problems)) for name, count in routed.items()}

    @property
    def failed(self) -> list[Pair]:
        """The routed pairs whose record fails. If the file cannot be read, that is all of them."""
        return [pair for pair in self.without_rate if not self.readable or pair not in self.unmeasured]

    def failures(self) -> list[list[Verdict]]:
        """Group the failing verdicts by cause, leaving out those that only follow from an unreadable file."""
        groups = defaultdict(list)
        for verdict in self.failing:
            if not verdict.follows:
                groups[verdict.status, verdict.reason, verdict.fix].append(verdict)
        return list(groups.values())

    def causes(self) -> list[RategateError]:
        """Return each reason why the gate fails, once, however many records share it."""
        causes = list(self.problems)
        for group in self.failures():
            first = group[0]
            cells = some([verdict.pair.cell_id or "?" for verdict in group])
            what = f"{plural(len(group), 'record')} {first.status} ({cells}): {first.reason}"
            causes.append(RategateError(what, first.fix, self.path))
        if self.policy.require_measured and self.unmeasured and not self.problems:
            what = f"{plural(len(self.unmeasured), 'pair')} UNMEASURED under --require-measured"
            causes.append(RategateError(what, self.measure, self.path))
        return causes
