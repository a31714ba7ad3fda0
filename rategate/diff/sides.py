"""The two sides of a diff. Both are counted with today's rules, and a red base still has a before."""

from msgspec import Struct
from msgspec.structs import replace

from rategate.diff.base import Past
from rategate.domain.evidence import R
from rategate.domain.model import Domain
from rategate.domain.records import Record
from rategate.gate.bound import Bound, bound_rolls, bound_tallies, of_records
from rategate.gate.drift import drift
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Tally, count
from rategate.terms import MIN_K, Binding, Pair
from rategate.wording import plural

STALE = "STALE"
UNBACKED = "as recorded"  # its rolls are missing, or today's rule cannot judge them


class Was(Struct, frozen=True, gc=False):
    """What the base had measured for one pair."""

    pair: Pair  # under its old names
    tally: Tally
    binding: Binding
    record: Record | None
    label: str = ""


class Before(Struct, frozen=True):
    past: Past
    yardstick: Domain  # the base's domain, with today's rules
    pairs: dict[Pair, Was]  # by today's names
    evidence: dict[str, str]  # the sha256 of each of its files
    notes: list[str]

    def bound(self, pairs: list[Pair]) -> Bound:
        """The hashes behind these pairs' counts, under the base's names."""
        known = (self.pairs[pair] for pair in pairs if pair in self.pairs)
        return {was.pair: (was.tally.provenance, was.binding) for was in known}

    def rolls(self, pairs: list[Pair], kind: type[R]) -> dict[Pair, list[R]]:
        found = bound_rolls(self.yardstick, self.bound(pairs), kind)
        return {pair: found[self.pairs[pair].pair] if pair in self.pairs else [] for pair in pairs}


def validated(snapshot: Snapshot) -> dict[Pair, Tally]:
    """The count behind each validated record."""
    tallies = {}
    for result in snapshot.results:
        for pair, rate in result.rates.items():
            if rate.record.provenance == "transcribed":
                tallies[pair] = Tally("transcribed", rate.record.catches, rate.record.k, rate.verdict.errors)
            else:
                tallies[pair] = snapshot.counts.of(rate.record.provenance)[pair]
    return tallies


def before(past: Past, today: Domain) -> Before:
    yardstick = _with_todays_rules(past, today)
    counts = count(yardstick)
    records, notes = _records(past)
    pairs = {}
    for pair, tally in counts.speaking().items():
        record, detector = records.get(pair), yardstick.detectors[pair.detector]
        if tally.may_replace(record and record.provenance, record and record.measured_against, detector):
            binding = detector.binding(yardstick.cells[pair.cell_id], pair.axis, tally.provenance)
            pairs[pair] = Was(pair, tally, binding, record)
    others = [_as_recorded(pair, record, yardstick) for pair, record in records.items() if pair not in pairs]
    for was in _recounted(others, yardstick):
        pairs[was.pair] = was
    problems = [file.problem for file in past.files.values() if file.problem] + yardstick.blockers + counts.problems
    notes += [f"at the base, {problem.brief}" for problem in problems]
    renamed = {past.names.pair(pair): was for pair, was in pairs.items()}
    return Before(past, yardstick, renamed, counts.inputs, notes)


def _with_todays_rules(past: Past, today: Domain) -> Domain:
    cells = dict(past.domain.cells)
    for name, cell in cells.items():
        now = today.cells.get(past.names.cell(name))
        if now and now.rule != cell.rule:
            cells[name] = replace(cell, rule=now.rule)
    return replace(past.domain, cells=cells, overrulings=today.overrulings, overruling_files=today.overruling_files)


def _records(past: Past) -> tuple[dict[Pair, Record], list[str]]:
    """Of two records for one pair, the higher is the before: a duplicate must not hide a drop."""
    records: dict[Pair, Record] = {}
    unusable = 0
    for axis, file in past.files.items():
        for record in file.entries:
            if not isinstance(record, Record) or record.k < MIN_K:
                unusable += 1
                continue
            pair = Pair(record.detector, record.cell_id, axis)
            if pair not in records or records[pair].rate < record.rate:
                records[pair] = record
    if unusable:
        return records, [f"the base has {plural(unusable, 'record')} with no usable count"]
    return records, []


def _as_recorded(pair: Pair, record: Record, domain: Domain) -> Was:
    cell, detector = domain.cells.get(pair.cell_id), domain.detectors.get(pair.detector)
    label = "" if record.provenance == "transcribed" else UNBACKED
    if cell and detector and drift(record, cell, detector, pair.axis):
        label = STALE
    tally = Tally(record.provenance, record.catches, record.k, record.errors or 0)
    return Was(pair, tally, record.binding, record, label)


def _recounted(recorded: list[Was], yardstick: Domain) -> list[Was]:
    """A STALE record's rolls are most likely still there, and are counted like any others."""
    stale = {was.pair: was.record for was in recorded if was.record and was.label == STALE}
    tallies = bound_tallies(yardstick, of_records(stale))
    pairs = []
    for was in recorded:
        tally = tallies.get(was.pair)
        pairs.append(replace(was, tally=tally) if tally and tally.makes_record else was)
    return pairs
