"""What `rategate.load` gives: a checked domain as DataFrames.

Programs rest on the columns and their types, which are listed first: add at the end, and never change one.
The types allow missing values, since pandas would otherwise turn a count of 3 into 3.0.
"""

import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
import pandas as pd

from rategate.compare.before import Before
from rategate.compare.check import Check
from rategate.compare.effort import cost_of
from rategate.compare.results import Comparison
from rategate.compare.worth import noise_by_detector
from rategate.corpus.labels import stored_labels
from rategate.gate.errors import FileError, RategateError
from rategate.gate.evidence import Evidence, storable, stored_judgements
from rategate.gate.ledger import rows_of
from rategate.gate.model import Domain, Judgement
from rategate.gate.snapshot import Snapshot
from rategate.gate.status import how_to_measure
from rategate.gate.tally import Tally, current_for
from rategate.gate.terms import UNMEASURED, Pair, plural
from rategate.gate.verdicts import Verdict
from rategate.report.explain import ExplainedRoll, explain_rolls, resting_on_judge, rolls_before
from rategate.report.notes import TWIN_IN_DOUBT, incomplete

TEXT, COUNT, RATE, FLAG, TIME, LIST = "string", "Int64", "Float64", "boolean", "datetime64[us, UTC]", "object"
PAIR = {"detector": TEXT, "cell_id": TEXT, "axis": TEXT}
RECORDS = PAIR | {
    "class": TEXT,
    "status": TEXT,
    "catches": COUNT,
    "k": COUNT,
    "errors": COUNT,
    "overruled": COUNT,
    "unmatched": COUNT,
    "rate": RATE,
    "low": RATE,
    "high": RATE,
    "provenance": TEXT,
    "waived": FLAG,
    "pinned": FLAG,
    "remarks": TEXT,
    "judged": FLAG,
    "routed": FLAG,
}
ROLLS = {"id": TEXT, **PAIR} | {
    "current": FLAG,
    "outcome": TEXT,
    "why": TEXT,
    "overruled": FLAG,
    "provenance": TEXT,
    "model": TEXT,
    "tokens_in": COUNT,
    "tokens_out": COUNT,
    "seconds": RATE,
    "time": TIME,
    "scene": TEXT,
    "noise": COUNT,
    "cost": RATE,
    "class": TEXT,
    "prompt_sha256": TEXT,
    "answer": TEXT,
    "findings": LIST,
    "at_base": FLAG,
    "settings_sha256": TEXT,
    "cause": TEXT,
}
LEDGER = {
    "class": TEXT,
    "title": TEXT,
    "n_cells": COUNT,
    "sample": TEXT,
    "coverage": TEXT,
    "discriminator_tested": TEXT,
    "discriminator_rate": TEXT,
    "detectors": LIST,
    "recall": TEXT,
    "recall_waived": FLAG,
    "pending": COUNT,
    "routed_pairs": COUNT,
    "resolution": TEXT,
    "failed": COUNT,
    "recall_failed": COUNT,
    "recall_rate": RATE,
    "precision_rate": RATE,
}
CHANGES = PAIR | {
    "before": RATE,
    "after": RATE,
    "left_out": TEXT,
    "state": TEXT,
    "before_catches": COUNT,
    "before_k": COUNT,
    "before_errors": COUNT,
    "after_catches": COUNT,
    "after_k": COUNT,
    "after_errors": COUNT,
    "evidence": RATE,
    "p_value": RATE,
    "regressed": FLAG,
    "margin": TEXT,
}
FINDINGS = {"roll_id": TEXT} | PAIR
FINDINGS |= {"current": FLAG, "text": TEXT, "file": TEXT, "line": COUNT, "kept": FLAG, "raises": FLAG, "why": TEXT}
FINDINGS |= {"at_base": FLAG, "worth": TEXT, "worth_why": TEXT, "position": COUNT}
CALLS = {"id": TEXT, "kind": TEXT, "detector": TEXT, "cell_id": TEXT, "scene": TEXT, "artifact": TEXT}
CALLS |= {"model": TEXT, "time": TIME, "seconds": RATE, "error": TEXT}
CALLS |= {"tokens_in": COUNT, "tokens_cached": COUNT, "tokens_out": COUNT, "cost": RATE, "tokens_to_cache": COUNT}
DETECTORS = {"detector": TEXT, "deterministic": FLAG, "noise": RATE, "noise_limit": RATE, "margin": RATE}
DETECTORS |= {"next_step": TEXT}
PROBLEMS = {"domain": TEXT, "message": TEXT, "fix": TEXT}
Row = dict[str, Any]
MOST_SHOWN = 10
UNREADABLE = "UNREADABLE"  # the status of a pair whose rate file cannot be read

pd.set_option("display.html.use_mathjax", False)  # or Jupyter takes the code between two `$` for a formula


class Analysis:
    """A domain as frames. Each says in `attrs["incomplete"]` what it lacks."""

    def __init__(self, check: Check, others: Iterable[Check] = ()) -> None:
        """`others` are the domains that `check` would gate too. They are only read for `passed` and `problems`."""
        self.check, self.others = check, list(others)  # for the parts of the verification record
        self._checks = [check, *self.others]
        self._before = check.diff.before if check.diff else None
        self._of_base = list(check.diff.problems) if check.diff else []
        if self._before:
            self._of_base += [RategateError(f"at the base, {one.brief}") for one in self._before.problems]
        # A row for each stored call of a detector or the judge. It is built now, as it finds every unreadable file.
        reading = Evidence(check.domain)
        calls = [*detector_calls(reading), *judge_calls(reading)]
        self.calls = frame_of(calls, CALLS, check.domain.problems["detectors"] + reading.problems)
        of_parts = chain.from_iterable(check.domain.problems.values())
        if lacking := incomplete([*check.snapshot.problems, *of_parts, *self._of_base, *reading.problems]):
            warnings.warn(f"the frames are incomplete. {lacking}", stacklevel=3)

    def __repr__(self) -> str:
        lines = ["GREEN: all gates pass" if self.passed else f"RED: {plural(len(self.problems), 'problem')}"]
        for domain, message, fix in self.problems.head(MOST_SHOWN).itertuples(index=False):
            lines.append(f"  {domain}: {message}" + (f". Fix: {fix}" if fix else ""))
        frames = "records, detectors, rolls, findings, ledger, changes, calls, problems"
        lines.append(f"Analysis of {self.check.domain.name}: {frames}")
        return "\n".join(lines)

    @property
    def passed(self) -> bool:
        """Whether `rategate check` passes with the same arguments."""
        return all(check.passed for check in self._checks)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """A row for each cause of a failure that `rategate check` names."""
        rows = []
        for check in self._checks:
            rows += [{"domain": check.domain.name, "message": one.brief, "fix": one.fix} for one in check.causes]
        return frame_of(rows, PROBLEMS, [])

    @cached_property
    def records(self) -> pd.DataFrame:
        """A row for each record, and for each routed pair with none (status UNMEASURED)."""
        head = self.check.snapshot
        return frame_of(record_rows(head), RECORDS, head.problems)

    @cached_property
    def detectors(self) -> pd.DataFrame:
        """A row for each detector, with its noise, its limits, and the way to measure what it lacks."""
        head = self.check.snapshot
        noise = noise_by_detector(head.domain, head.counts.speaking())
        rows = []
        for name, one in head.domain.detectors.items():
            row = {"detector": name, "deterministic": one.deterministic, "next_step": how_to_measure(head.domain, one)}
            row |= {"noise": noise.get(name), "noise_limit": one.manifest.noise, "margin": one.manifest.margin}
            rows.append(row)
        return frame_of(rows, DETECTORS, head.problems)

    @cached_property
    def rolls(self) -> pd.DataFrame:
        """A row for each stored roll and cell, judged by the cell's rule of today. To add up cost, use `calls`."""
        rolls, faults = self._rolls
        return frame_of([roll_row(*one, self.check.domain) for one in rolls], ROLLS, faults)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each finding and cell of its roll."""
        rolls, faults = self._rolls
        return frame_of([row for one in rolls for row in finding_rows(*one)], FINDINGS, faults)

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """A row for each class."""
        rows = [msgspec.structs.asdict(row) | {"class": row.class_id} for row in rows_of(self.check.ledger)]
        parts = self.check.domain.problems
        faults = self.check.snapshot.problems + parts["taxonomy"] + parts["solutions"]
        return frame_of(rows, LEDGER, faults)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A row for each pair that `base` had measured. `left_out` says why one is in no test."""
        comparisons = self.check.diff.comparisons if self.check.diff else []
        rows = [row for one in comparisons for row in change_rows(one)]
        if self._before:
            rows += uncompared_rows(self._before, {change.pair for one in comparisons for change in one.cells})
        return frame_of(rows, CHANGES, self._of_base)

    @cached_property
    def _rolls(self) -> tuple[list[tuple[Row, ExplainedRoll]], list[RategateError]]:
        """Return each roll with the columns that `rolls` and `findings` share, and what could not be read."""
        before, diff, reading = self._before, self.check.diff, Evidence(self.check.domain)
        old = rolls_before(before, list(before.pairs)) if before else {}
        at_base = {(pair, one.roll.id, one.roll.source): one for pair, (own, _) in old.items() for one in own}
        found = []
        for pair, one in all_rolls(reading):
            row = ids_of(pair) | {"current": one.current}
            if diff and not diff.problems:
                today = before.past.names.pair(pair) if before else pair
                row["at_base"] = at_base.pop((today, one.roll.id, one.roll.source), None) is not None
            found.append((row, one))
        if diff and not diff.problems:  # what is left has been pruned, and only the base has it
            found += [(ids_of(key[0]) | {"current": False, "at_base": True}, one) for key, one in at_base.items()]
        return found, reading.domain.blockers + reading.problems + self._of_base


def ids_of(pair: Pair) -> Row:
    return {"detector": pair.detector, "cell_id": pair.cell_id, "axis": pair.axis.value}


def frame_of(rows: list[Row], columns: dict[str, str], faults: list[RategateError]) -> pd.DataFrame:
    """Return the rows as a frame, which notes the `faults` that make it incomplete."""
    frame = pd.DataFrame({name: _column([row.get(name) for row in rows], kind) for name, kind in columns.items()})
    frame.attrs["incomplete"] = incomplete(faults)
    return frame


def _column(values: list[Any], kind: str) -> "pd.Series[Any]":
    if kind == TEXT:
        values = [value and storable(value) for value in values]
    if kind == TIME:
        values = list(pd.to_datetime(values, utc=True, errors="coerce", format="ISO8601"))
    return pd.Series(values, dtype=kind)


def record_rows(head: Snapshot) -> list[Row]:
    classes = {cell.id: cell.class_id for cell in head.domain.cells.values()}
    on_judge = resting_on_judge(head)
    rows: list[Row] = []
    for result in head.results:
        routed = set(result.expected)
        for verdict in result.verdicts:
            rows.append(_record_row(verdict) | {"judged": verdict.pair in on_judge, "routed": verdict.pair in routed})
        status = UNMEASURED if result.readable else UNREADABLE
        for pair, errors in result.unmeasured.items():
            marks = {"waived": False, "pinned": pair.detector in result.pinned, "judged": False, "routed": True}
            rows.append(ids_of(pair) | {"status": status, "errors": errors} | marks)
    return [row | {"class": classes.get(row["cell_id"])} for row in rows]


def change_rows(comparison: Comparison) -> Iterator[Row]:
    """Yield a row for each pair. Every row repeats the test's result for the whole detector and axis."""
    margin = comparison.data.get("margin", {}).get("state")
    test = {"p_value": comparison.p_value, "regressed": comparison.regressed, "margin": margin}
    for change in comparison.cells:
        row = ids_of(change.pair) | {"left_out": change.left_out, "state": change.state, "evidence": change.e_value}
        yield row | _side("before", change.before) | _side("after", change.after) | test


def uncompared_rows(before: Before, compared: set[Pair]) -> Iterator[Row]:
    """Yield a row for each pair that has no valid record today, or whose old rolls wait for the judge."""
    tallies, verdicts = before.head.counts.speaking(), before.head.verdicts()
    for pair, was in before.pairs.items():
        if pair in compared:
            continue
        after, verdict = before.after.get(pair) or tallies.get(pair), verdicts.get(pair)
        why = verdict.status.value if verdict else "no record"
        if was.tally.unjudged or (after and after.unjudged):
            why = "unjudged"
        elif after and after.unusable and not after.makes_record:
            why = "unusable answers"
        yield ids_of(pair) | {"left_out": why} | _side("before", was.tally) | (_side("after", after) if after else {})


def _side(side: str, tally: Tally) -> Row:
    """Return the columns of one side. Its rate counts an unusable answer as a bad roll."""
    rate = tally.catches / tally.answered if tally.answered and not tally.unjudged else None
    return {side: rate, f"{side}_catches": tally.catches, f"{side}_k": tally.k, f"{side}_errors": tally.unusable}


def _record_row(verdict: Verdict) -> Row:
    record = verdict.record
    row = ids_of(verdict.pair) | {
        "status": verdict.status.value,
        "errors": verdict.errors,
        "provenance": record and record.provenance,
        "waived": verdict.waived,
        "pinned": verdict.pinned,
        "remarks": " ".join(_remarks(verdict)),
    }
    if record and not verdict.hard:
        low, high = record.interval
        row |= {"catches": record.catches, "k": record.k, "rate": record.rate, "low": low, "high": high}
        row |= {"overruled": verdict.overruled, "unmatched": verdict.unmatched}
    return row


def _remarks(verdict: Verdict) -> Iterator[str]:
    if verdict.hard:
        yield f"{verdict.reason}. Fix: {verdict.fix}."
    for note in (*verdict.notes, TWIN_IN_DOUBT) if verdict.in_doubt else verdict.notes:
        yield note[:1].upper() + note[1:].rstrip(".") + "."
    record = verdict.record
    if record and record.report_ref:
        yield f"Source: {record.report_ref}."
    if record and record.measured_when and record.provenance == "transcribed":
        yield f"Measured {record.measured_when}."


def all_rolls(reading: Evidence) -> Iterator[tuple[Pair, ExplainedRoll]]:
    """Yield every stored roll. A scene's roll comes once for each routed cell."""
    domain = reading.domain
    for name in domain.tree.folders(f"{domain.folder}/rolls"):
        detector = domain.detectors.get(name)
        is_current = current_for(domain, name) if detector else None
        for roll in reading.rolls(name):
            if roll.scene and detector and not detector.routed_to(domain.cells[roll.cell_id]):
                continue
            pair, current = roll.pair(name), is_current is not None and is_current(roll)
            yield pair, explain_rolls([roll], domain, pair, current)[0]


def roll_row(shared: Row, explained: ExplainedRoll, domain: Domain) -> Row:
    roll, found = explained.roll, explained.outcome
    cell, detector = domain.cells.get(roll.cell_id), domain.detectors.get(shared["detector"])
    facts = {
        "outcome": found.kind,
        "why": found.why,
        "cause": found.cause if found.kind == "error" else None,
        "overruled": found.overruled,
        "scene": roll.scene or None,
        "noise": explained.noise,
        "cost": cost_of(detector.adapter if detector else None, roll),
        "class": cell.class_id if cell else None,
        "answer": explained.answer,
        "findings": [finding.text for finding, _ in explained.findings if not finding.rest],
    }
    return msgspec.structs.asdict(roll) | shared | facts


def finding_rows(shared: Row, explained: ExplainedRoll) -> Iterator[Row]:
    """Yield a row for each finding. The unquoted rest of a review has a row only if it raises the flaw."""
    is_known = explained.outcome.kind in ("good", "bad")
    for position, (finding, why) in enumerate(explained.findings):
        matched = position in explained.outcome.matched
        if matched or not finding.rest:
            facts = {"roll_id": explained.roll.id, "text": finding.text, "file": finding.file, "line": finding.line}
            facts["position"] = position
            if weight := explained.weights[position]:
                facts |= {"worth": weight.verdict, "worth_why": weight.why}
            yield shared | facts | {"kept": not finding.dropped, "raises": matched if is_known else None, "why": why}


def detector_calls(reading: Evidence) -> Iterator[Row]:
    """Yield a row for each call of a detector. A scene's roll, or a roll that was copied, counts once."""
    domain, seen = reading.domain, set()
    for kind, folder in (("roll", f"{domain.folder}/rolls"), ("recheck", f"{domain.folder}/rechecks")):
        for name in domain.tree.folders(folder):
            adapter = domain.detectors[name].adapter if name in domain.detectors else None
            for roll in reading.rolls(name, files=reading.below(f"{folder}/{name}"), by_cell=False):
                if roll.provenance == "rolled" and roll.id not in seen:
                    seen.add(roll.id)
                    place = {"detector": name, "cell_id": roll.cell_id or None, "scene": roll.scene or None}
                    yield msgspec.structs.asdict(roll) | place | {"kind": kind, "cost": cost_of(adapter, roll)}


def judge_calls(reading: Evidence) -> Iterator[Row]:
    """Yield a row for each call of any judge. Today's `price` applies only to today's judge, and to stored tokens."""
    domain, judge = reading.domain, reading.domain.judge
    calls = [(line, "judge") for line in stored_judgements(domain)]
    try:
        for label in stored_labels(domain).values():
            calls += [(line, "fix") for line in label.calls or [Judgement("", model=label.model)]]
    except FileError as problem:
        reading.problems.append(problem)
    for line, kind in calls:
        adapter = judge.adapter if judge and line.tokens_in and line.judge in judge.hashes.values() else None
        error = None if line.findings or line.prose else line.why or None
        yield msgspec.structs.asdict(line) | {"kind": kind, "error": error, "cost": cost_of(adapter, line)}
