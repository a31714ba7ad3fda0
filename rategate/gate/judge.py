"""The gate: give every record of a rate file its status. One judge for both axes, with no I/O."""

import shlex
from collections import Counter
from pathlib import PurePath
from typing import Any

from rategate.domain.evidence import Evidence
from rategate.domain.model import Detector, Domain
from rategate.domain.records import RateFile, Record, identity, typos
from rategate.gate.drift import drift
from rategate.gate.tally import Tally
from rategate.gate.verdicts import GateResult, Policy, Rate, Verdict
from rategate.storage.parsing import convert
from rategate.terms import MIN_K, PRECISION_METRIC, Axis, Pair, Status

REBUILD = "run `rategate rebuild`"

Fault = tuple[Status, str, str]  # with its reason and its fix


def judge(file: RateFile, domain: Domain, evidence: Evidence, tallies: dict[Pair, Tally], policy: Policy) -> GateResult:
    gate = _Gate(file, domain, tallies, policy)
    verdicts = [gate.verdict(entry) for entry in file.entries]
    recorded = {verdict.pair for verdict in verdicts}
    if not file.problem:
        verdicts += [
            Verdict(
                pair, Status.EVIDENCE_MISMATCH, None, "its current evidence makes a record that is missing", REBUILD
            )
            for pair in sorted(tallies.keys() - recorded)
            if pair.axis is gate.axis and tallies[pair].makes_record
        ]
    judged = {verdict.pair for verdict in verdicts}
    expected = domain.pairs(gate.axis)
    return GateResult(
        axis=gate.axis,
        path=file.name,
        comment=file.document.get("_comment"),
        policy=policy,
        verdicts=verdicts,
        rates={v.pair: Rate(v.record, v) for v in verdicts if v.record and not v.hard},
        expected=expected,
        unmeasured={p: len(tallies[p].errors) if p in tallies else 0 for p in expected if p not in judged},
        no_twin=[cell.id for cell in domain.cells.values() if not cell.counts_on(gate.axis)],
        pinned=[detector.id for detector in domain.detectors.values() if detector.pinned],
        problems=([file.problem] if file.problem else []) + domain.blockers + evidence.problems,
        warnings=gate.warnings + evidence.warnings,
    )


def how_to_measure(detector: Detector) -> str:
    name = shlex.quote(detector.id)
    if detector.adapter and not detector.pinned:
        return f"run `rategate roll --detector {name}`"
    return f"run `rategate import FILE --detector {name}`, or give it an adapter and `rategate roll`"


class _Gate:
    def __init__(self, file: RateFile, domain: Domain, tallies: dict[Pair, Tally], policy: Policy) -> None:
        self.domain, self.tallies, self.policy = domain, tallies, policy
        self.copies = Counter(map(identity, file.entries))
        self.warnings: list[str] = []
        # A file of another name takes any metric: each record's metric gives its axis.
        self.fixed = next((axis for axis in Axis if axis.filename == PurePath(file.name).name), None)
        all_precision = not self.fixed and set(map(_axis_by_metric, file.entries)) == {Axis.PRECISION}
        self.axis = self.fixed or (Axis.PRECISION if all_precision else Axis.RECALL)

    def verdict(self, entry: Any) -> Verdict:
        pair = Pair(*identity(entry), self.fixed or _axis_by_metric(entry))
        self.warnings += [f"{pair.cell_id} ({pair.detector}): {typo}" for typo in typos(entry)]
        try:
            record = convert(entry, Record)
        except ValueError as error:
            return Verdict(pair, Status.MALFORMED, None, str(error), "correct the record")
        pinned = pair.detector in self.domain.detectors and self.domain.detectors[pair.detector].pinned
        tally = self.tallies.get(pair)
        errors = len(tally.errors) if tally else record.errors or 0
        notes: tuple[str, ...] = (record.note,) if record.note else ()
        fault = self._misfiled(record, pair) or self._misnamed(pair) or self._unsound(record, pair, tally)
        if fault:
            return Verdict(pair, fault[0], record, *fault[1:], pinned=pinned, errors=errors, notes=notes)
        self._warn_if_unexpected(pair)
        floor = self.policy.floor
        below = record.catches * floor.denominator < floor.numerator * record.k
        waived, waiver_notes = self._waiver(record, below)
        notes += waiver_notes
        if not below:
            return Verdict(pair, Status.OK, record, pinned=pinned, errors=errors, notes=notes)
        fix = 'improve the detector, or add "waiver": {"below_floor_ok": true, "reason": "..."}'
        return Verdict(
            pair, Status.BELOW_FLOOR, record, f"below the floor of {floor}", fix, waived, pinned, errors, notes
        )

    def _misfiled(self, record: Record, pair: Pair) -> Fault | None:
        if pair.axis is Axis.RECALL and record.metric.strip().lower() == PRECISION_METRIC:
            return Status.MALFORMED, "`metric` is the precision metric", "move it to precision_records.json"
        if pair.axis is Axis.PRECISION and record.metric != PRECISION_METRIC:
            return (Status.MALFORMED, f"`metric` is not {PRECISION_METRIC}", "correct it, or move it to records.json")
        detector = self.domain.detectors.get(pair.detector)
        if detector and detector.deterministic:
            reason = f"{detector.id} is deterministic (no prompt, pin or adapter), so it has no rate"
            return Status.MALFORMED, reason, "name its `prompt` in detector.json, or delete the record"
        return None

    def _misnamed(self, pair: Pair) -> Fault | None:
        if pair.cell_id not in self.domain.cells:
            owner = next((d.id for d in self.domain.detectors.values() if pair.cell_id in d.own_cells), None)
            reason = "not a readable corpus cell"
            if owner:
                reason = f"a conformance cell of the detector {owner}: its own cells are never corpus cells"
            return (Status.UNKNOWN_CELL, reason, "correct `cell_id`, add or mend the cell, or delete the record")
        if pair.detector not in self.domain.detectors:
            fix = "correct `detector`, add or mend its detector.json, or delete the record"
            return Status.UNKNOWN_DETECTOR, f"no readable detector is named {pair.detector}", fix
        if self.copies[pair.detector, pair.cell_id] > 1:
            fix = f"keep one; if the pair has evidence, {REBUILD}"
            return Status.DUPLICATE, "another record has the same detector and cell", fix
        return None

    def _unsound(self, record: Record, pair: Pair, tally: Tally | None) -> Fault | None:
        detector = self.domain.detectors[pair.detector]
        backing = tally if tally and tally.may_replace(record.provenance, record.measured_against, detector) else None
        if record.k < MIN_K:
            return (Status.SINGLE_RUN, f"k is below {MIN_K}: too few rolls for a rate", how_to_measure(detector))
        if reasons := drift(record, self.domain.cells[pair.cell_id], detector, pair.axis):
            fix = REBUILD if backing else f"undo the change, or {how_to_measure(detector)}"
            return Status.STALE, "; ".join(reasons), fix
        if backing is None:
            if record.provenance == "transcribed":
                return None
            fix = f"restore its files under rolls/, or {how_to_measure(detector)}"
            return (Status.EVIDENCE_MISMATCH, f"it says {record.provenance}, but too few current rolls back it", fix)
        if record.provenance != backing.provenance:
            reason = f"it is {record.provenance}, but {backing.provenance} evidence makes a record"
            return Status.EVIDENCE_MISMATCH, reason, REBUILD
        if (record.catches, record.k) != (backing.catches, backing.k):
            return (Status.EVIDENCE_MISMATCH, f"its evidence recounts to {backing.catches}/{backing.k}", REBUILD)
        return None

    def _waiver(self, record: Record, below: bool) -> tuple[bool, tuple[str, ...]]:
        """Whether a low rate is waived, and what to say about the waiver."""
        waiver = record.waiver
        if waiver is None:
            return False, ()
        if not waiver.holds(self.policy.today):
            return False, (f"its waiver expired on {waiver.expires}",)
        waived = below and waiver.below_floor_ok
        if waived or waiver.regression_ok:
            until = f" until {waiver.expires}" if waiver.expires else ""
            return waived, (f"{'waived' if waived else 'drop accepted'}{until}: {waiver.reason}",)
        if below:
            return False, ("its waiver lacks `below_floor_ok`, so it waives nothing",)
        return False, ("its waiver is not needed; remove it",)

    def _warn_if_unexpected(self, pair: Pair) -> None:
        cell = self.domain.cells[pair.cell_id]
        if not self.domain.detectors[pair.detector].routed_to(cell):
            self.warnings.append(f"{cell.id} has a record, but {pair.detector} is not routed to it")
        elif not cell.counts_on(pair.axis):
            self.warnings.append(f"{cell.id} has a precision record of {pair.detector}, but no safe twin")


def _axis_by_metric(entry: Any) -> Axis:
    metric = entry.get("metric") if isinstance(entry, dict) else None
    return Axis.PRECISION if metric == PRECISION_METRIC else Axis.RECALL
