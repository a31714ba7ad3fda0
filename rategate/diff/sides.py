"""The two sides of a diff: each pair's count before, and after."""

from msgspec import Struct

from rategate.domain.model import Domain
from rategate.domain.records import Record
from rategate.gate.snapshot import Snapshot, judge_domain
from rategate.gate.tally import Counts, Tally, count
from rategate.gate.verdicts import Policy
from rategate.terms import Pair
from rategate.wording import plural


class Before(Struct, frozen=True):
    """What the base had measured."""

    domain: Domain
    counts: Counts
    tallies: dict[Pair, Tally]
    records: dict[Pair, Record]
    notes: list[str]


def validated(snapshot: Snapshot) -> dict[Pair, Tally]:
    """The count behind each validated record."""
    tallies = {}
    for pair, rate in snapshot.rates().items():
        record = rate.record
        if record.provenance == "transcribed":
            tallies[pair] = Tally("transcribed", record.catches, record.k, rate.verdict.errors)
        else:
            tallies[pair] = snapshot.counts.of(record.provenance)[pair]
    return tallies


def before(domain: Domain, policy: Policy) -> Before:
    base = judge_domain(domain, count(domain), policy)
    tallies = validated(base)
    verdicts = base.verdicts()
    notes = [f"at the base, {problem}" for problem in base.problems]
    if invalid := len(verdicts) - len(tallies):
        notes.append(f"not compared: {plural(invalid, 'record')} that the base's own gate fails")
    records = {pair: verdict.record for pair, verdict in verdicts.items() if verdict.record}
    return Before(domain, base.counts, tallies, records, notes)
