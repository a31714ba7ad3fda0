"""Give every record of a rate file its status, and say what changed under a STALE one. No I/O.

One validator serves both axes. A record gets the first status that applies, in the order of `Status`, and each comes
with the command that mends it.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from rategate.gate.model import Cell, Detector, Domain, artifact_hash, setting_hashes
from rategate.gate.outcome import Doubt
from rategate.gate.parsing import digest, sha256
from rategate.gate.records import Malformed, RateFile, Record, Waiver
from rategate.gate.settings import beyond_waiver, changed_settings
from rategate.gate.tally import Counts, Tally
from rategate.gate.terms import MIN_K, PRECISION_METRIC, Axis, Pair, Status, restore, some
from rategate.gate.verdicts import GateResult, Policy, Rate, Verdict

PROMPT_DRIFT = "measured_against != current prompt hash - re-roll required"
LINE_ENDS = b"\n", b"\r\n"  # git may turn either into the other
ONLY_LINE_ENDS = " (only the line ends differ: mark the file `-text` in .gitattributes and check it out again)"


class _Failure(NamedTuple):
    status: Status
    reason: str
    fix: str
    covered: bool = False


def validate_file(file: RateFile, domain: Domain, counts: Counts, policy: Policy) -> GateResult:
    axis, pairs = _axis_and_pairs(file)
    gate = _Gate(domain, counts.speaking(), policy, Counter(pairs))
    verdicts = [gate.verdict(entry, pair) for entry, pair in zip(file.entries, pairs, strict=True)]
    problems = domain.blockers + counts.problems
    if file.problem:
        problems.insert(0, file.problem)
    else:
        verdicts += gate.missing_records(axis)
    if problems:
        verdicts = [_traced(verdict, domain, counts, gate.tallies.get(verdict.pair)) for verdict in verdicts]
    rates = {v.pair: Rate(v.record, v) for v in verdicts if v.record and not v.hard}
    failing = [verdict for verdict in verdicts if verdict.fails(policy)]
    expected = domain.pairs(axis)
    without_rate = [pair for pair in expected if pair not in rates]
    strays = rates.keys() - expected
    failed = {verdict.pair for verdict in failing}
    return GateResult(
        axis=axis,
        path=file.name,
        readable=file.problem is None,
        comment=file.comment,
        policy=policy,
        verdicts=verdicts,
        failing=failing,
        rates=rates,
        expected=expected,
        without_rate=without_rate,
        strays=strays,
        unmeasured={pair: gate.errors(pair) for pair in without_rate if pair not in failed},
        one_sided=[cell.id for cell in domain.cells.values() if not cell.counts_on(axis)],
        skipped=domain.skipped(axis),
        pinned=[detector.id for detector in domain.detectors.values() if detector.pinned],
        problems=problems,
        warnings=[*domain.warnings, *file.warnings, *_stray_warnings(strays, domain), *counts.warnings],
        measure=f"run {domain.command('roll')} or {domain.command('import', 'FILE')}",
    )


def how_to_measure(domain: Domain, detector: Detector) -> str:
    if detector.adapter and not detector.pinned:
        return f"run {domain.command('roll', '--detector', detector.id)}"
    importing = domain.command("import", "FILE", "--detector", detector.id)
    return f"run {importing}, or give it an adapter and {domain.command('roll')}"


def how_to_judge(domain: Domain, doubt: Doubt) -> str:
    judge = f"run {domain.command('judge')}"
    if doubt.is_failed_control:
        return f"put a stronger model in judge.json, or reword a `says` that fails alone; then {judge}"
    return judge


def _traced(verdict: Verdict, domain: Domain, counts: Counts, tally: Tally | None) -> Verdict:
    """Blame a failure on the unreadable file that may have caused it. The usual cure would harm a sound record."""
    causes = {
        Status.UNKNOWN_CELL: domain.problems["corpus"],
        Status.UNKNOWN_DETECTOR: domain.problems["detectors"],
        Status.EVIDENCE_MISMATCH: counts.problems + domain.problems["overrulings"],
        Status.STALE: domain.problems["detectors"] if tally and tally.doubt and tally.is_enough else [],
    }.get(verdict.status)
    return replace(verdict, fix=f"first mend {causes[0].path}", follows=True) if causes else verdict


def _axis_and_pairs(file: RateFile) -> tuple[Axis, list[Pair]]:
    """Work out a file's axis from its name. If it has neither usual name, go by each record's metric."""
    for axis in Axis:
        if axis.filename == os.path.basename(file.name):
            return axis, [Pair(entry.detector, entry.cell_id, axis) for entry in file.entries]
    pairs = []
    for entry in file.entries:
        axis = Axis.PRECISION if entry.metric == PRECISION_METRIC else Axis.RECALL
        pairs.append(Pair(entry.detector, entry.cell_id, axis))
    only_precision = {pair.axis for pair in pairs} == {Axis.PRECISION}
    return Axis.PRECISION if only_precision else Axis.RECALL, pairs


def _stray_warnings(strays: set[Pair], domain: Domain) -> Iterator[str]:
    for pair in sorted(strays):
        cell, detector = domain.cells[pair.cell_id], domain.detectors[pair.detector]
        if not detector.reaches(cell):
            yield f"{cell.id} has a record, but {detector.id} is not routed to it"
        elif not cell.counts_on(pair.axis):
            yield f"{cell.id} has a {pair.axis} record of {detector.id}, but no {pair.axis.subject}"


class _Gate:
    """Gives the records of one file their verdicts. `copies` says how many records each pair has."""

    def __init__(self, domain: Domain, tallies: Mapping[Pair, Tally], policy: Policy, copies: Counter[Pair]) -> None:
        self.domain = domain
        self.tallies = tallies
        self.policy = policy
        self.copies = copies
        self.rebuild = f"run {domain.command('rebuild')}"
        self.drop = f"delete the record with {domain.command('rebuild', '--drop-orphans')}"

    def verdict(self, record: Record | Malformed, pair: Pair) -> Verdict:
        tally = self.tallies.get(pair)
        if isinstance(record, Malformed):
            return Verdict(pair, Status.MALFORMED, None, record.reason, self._or_rebuild(tally, "correct the record"))
        cell = self.domain.cells.get(pair.cell_id)
        detector = self.domain.detectors.get(pair.detector)
        failure = self._misfiled(record, pair, detector, tally)
        if failure is None:
            failure = self._unsound(record, pair, cell, detector, tally) if cell and detector else self._unknown(pair)
        if failure:
            verdict = Verdict(pair, failure.status, record, failure.reason, failure.fix, covered=failure.covered)
        else:
            verdict = self._sound(record, pair, tally)
        errors = tally.errors if tally else record.errors or 0
        notes = (record.note, *verdict.notes) if record.note else verdict.notes
        pinned = detector is not None and detector.pinned
        carried = detector is not None and detector.carried is not None and not failure
        return replace(verdict, pinned=pinned, carried=carried, errors=errors, notes=notes)

    def _sound(self, record: Record, pair: Pair, tally: Tally | None) -> Verdict:
        """Hold a valid record against the floor, and say what its waiver does."""
        floor, waiver = self.policy.floor, record.waiver
        below = record.catches * floor.denominator < floor.numerator * record.k
        notes = (self._waiver_note(waiver, below),) if waiver else ()
        verdict = Verdict(pair, Status.OK, record, notes=notes, overruled=record.overruled)
        if tally and tally.provenance == record.provenance:
            verdict = replace(verdict, unmatched=tally.unmatched, judged=tally.judged, in_doubt=tally.in_doubt)
        if not below:
            return verdict
        waived = waiver is not None and waiver.below_floor_ok and waiver.holds(self.policy.today)
        reason, fix = f"below the floor of {floor}", self._accept_low_rate(pair)
        return replace(verdict, status=Status.BELOW_FLOOR, reason=reason, fix=fix, waived=waived)

    def missing_records(self, axis: Axis) -> Iterator[Verdict]:
        """Yield a failure for each pair that has rolls enough for a record, and has none."""
        reason = "its current evidence makes a record that is missing"
        missing = _Failure(Status.EVIDENCE_MISMATCH, reason, self.rebuild)
        for pair in sorted(pair for pair in self.tallies if pair.axis is axis and pair not in self.copies):
            if self.tallies[pair].is_enough:
                failure = self._unjudged(self.tallies[pair]) or missing
                yield Verdict(pair, failure.status, None, failure.reason, failure.fix)

    def _unjudged(self, tally: Tally) -> _Failure | None:
        if tally.doubt is None:
            return None
        return _Failure(Status.STALE, f"it has an unjudged roll: {tally.doubt}", how_to_judge(self.domain, tally.doubt))

    def errors(self, pair: Pair) -> int:
        return self.tallies[pair].errors if pair in self.tallies else 0

    def _or_rebuild(self, tally: Tally | None, fix: str) -> str:
        """Return `rebuild` as the cure if the stored rolls can replace the faulty record, and `fix` if they cannot."""
        return self.rebuild if tally and tally.makes_record else fix

    def _accept_low_rate(self, pair: Pair) -> str:
        if not self.policy.strict_floor:
            return "improve the detector, or accept it with `rategate waive --below-floor`"
        show = self.domain.command("show", pair.cell_id, "--axis", pair.axis, "--detector", pair.detector)
        waive = self.domain.waive_command([pair], "--below-floor")
        return f"see why with {show}; mend it, or accept it with {waive}"

    def _misfiled(self, record: Record, pair: Pair, detector: Detector | None, tally: Tally | None) -> _Failure | None:
        if pair.axis == "recall" and record.metric.strip().lower() == PRECISION_METRIC:
            fix = self._or_rebuild(tally, "move it to precision_records.json")
            return _Failure(Status.MALFORMED, "`metric` is the precision metric", fix)
        if pair.axis == "precision" and record.metric != PRECISION_METRIC:
            fix = self._or_rebuild(tally, "correct it, or move it to records.json")
            return _Failure(Status.MALFORMED, f"`metric` is not {PRECISION_METRIC}", fix)
        if detector and detector.deterministic:
            reason = f"{detector.id} is deterministic (no prompt, pin or adapter), so it has no rate"
            return _Failure(Status.MALFORMED, reason, f"name its `prompt` in detector.json, or {self.drop}")
        return None

    def _unknown(self, pair: Pair) -> _Failure:
        if pair.cell_id in self.domain.cells:
            moved = f"if it was renamed, `git mv` {self.domain.rolls_folder(pair.detector)} too"
            fix = f"restore or mend the detector, or {self.drop} ({moved})"
            return _Failure(Status.UNKNOWN_DETECTOR, f"no readable detector is named {pair.detector}", fix)
        fix = f"restore or mend the cell, or {self.drop}"
        for detector in self.domain.detectors.values():
            if pair.cell_id in detector.own_cells:
                reason = f"a conformance cell of the detector {detector.id}: its own cells are never corpus cells"
                return _Failure(Status.UNKNOWN_CELL, reason, fix)
        return _Failure(Status.UNKNOWN_CELL, "not a readable corpus cell", fix)

    def _unsound(
        self, record: Record, pair: Pair, cell: Cell, detector: Detector, tally: Tally | None
    ) -> _Failure | None:
        if self.copies[pair] > 1:
            fix = self._or_rebuild(tally, f"keep one, or {how_to_measure(self.domain, detector)}")
            return _Failure(Status.DUPLICATE, "another record has the same detector and cell", fix)
        if record.k < MIN_K:
            reason = f"k is below {MIN_K}: too few rolls for a rate"
            return _Failure(Status.SINGLE_RUN, reason, self._or_rebuild(tally, how_to_measure(self.domain, detector)))
        if tally and tally.unjudged and tally.is_enough:
            return self._unjudged(tally)
        if tally and not tally.may_replace(record.provenance, record.measured_against, detector):
            tally = None
        if reasons := drift(record, cell, detector, pair.axis):
            if tally:
                reason = "it was counted before an edit that the stored rolls already cover"
                return _Failure(Status.STALE, reason, self.rebuild, covered=True)
            fix = f"undo the change, or {self._renew(pair, cell, detector)}"
            if record.artifact_sha256 == cell.artifact_sha256(pair.axis) and not beyond_waiver(record, detector):
                waive = self.domain.command("waive", "--detector", detector.id, "--instructions", "--reason", "WHY")
                fix += f"; if the edit does not touch the review, {waive}"
            return _Failure(Status.STALE, "; ".join(reasons), fix)
        if tally:
            return self._mismatch(record, tally)
        if record.provenance == "transcribed":
            return None
        reason = f"it says {record.provenance}, but too few current rolls back it"
        fix = f"run {restore(self.domain.rolls_folder(detector.id))}, or {self._renew(pair, cell, detector)}"
        return _Failure(Status.EVIDENCE_MISMATCH, reason, fix)

    def _renew(self, pair: Pair, cell: Cell, detector: Detector) -> str:
        routed = detector.routed_to(cell) and cell.counts_on(pair.axis)
        return how_to_measure(self.domain, detector) if routed else self.drop

    def _mismatch(self, record: Record, tally: Tally) -> _Failure | None:
        if record.provenance != tally.provenance:
            reason = f"it is {record.provenance}, but {tally.provenance} evidence makes a record"
        elif record.catches != tally.catches or record.k != tally.k:
            reason = f"its evidence recounts to {tally.catches}/{tally.k}"
        elif record.overruled != tally.overruled:
            reason = f"{tally.overruled} of its rolls are overruled, not {record.overruled}"
        else:
            return None
        return _Failure(Status.EVIDENCE_MISMATCH, reason, self.rebuild)

    def _waiver_note(self, waiver: Waiver, below: bool) -> str:
        if not waiver.holds(self.policy.today):
            return f"its waiver expired on {waiver.expires}"
        until = f" until {waiver.expires}" if waiver.expires else ""
        if below and waiver.below_floor_ok:
            return f"waived{until}: {waiver.reason}"
        if waiver.regression_ok:
            return f"drop accepted{until}: {waiver.reason}"
        if below:
            return "its waiver lacks `below_floor_ok`, so it waives nothing"
        return "its waiver is not needed; remove it"


def drift(record: Record, cell: Cell, detector: Detector, axis: Axis) -> list[str]:
    """Return one reason for each hash of the record that no longer holds."""
    artifact, settings = record.artifact_sha256, record.settings_sha256
    reasons = []
    if record.measured_against != detector.prompt_sha256:
        hashes = [sha256(with_line_ends(detector.prompt or b"", end)) for end in LINE_ENDS]
        reasons.append(PROMPT_DRIFT + (ONLY_LINE_ENDS if record.measured_against in hashes else ""))
    if artifact and artifact != cell.artifact_sha256(axis):
        reasons.append(_artifact_drift(artifact, cell, axis))
    if settings and settings != detector.settings_sha256:
        reasons.append(_settings_drift(settings, record, detector))
    return reasons


def _artifact_drift(old: str, cell: Cell, axis: Axis) -> str:
    if axis not in cell.artifacts:
        return f"artifact_sha256: the {axis.side} artifact is gone"
    reason = f"artifact_sha256: the {axis.side} artifact or its name changed"
    if old in map(artifact_hash, _respelled(cell.artifacts[axis].files)):
        reason += ONLY_LINE_ENDS
    return reason


def _settings_drift(old: str, record: Record, detector: Detector) -> str:
    reason = "settings_sha256: the settings changed"
    if changed := changed_settings(record, detector):
        reason += f" ({some(changed, 20)})"
    if any(old == digest(setting_hashes(detector.adapter, binds)) for binds in _respelled(detector.binds)):
        reason += ONLY_LINE_ENDS
    return reason


def with_line_ends(data: bytes, end: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\n", end)


def _respelled(files: dict[str, bytes]) -> Iterator[dict[str, bytes]]:
    """Yield the files with each kind of line end."""
    for end in LINE_ENDS if files else ():
        yield {name: with_line_ends(data, end) for name, data in files.items()}
