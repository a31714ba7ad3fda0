"""The JSON forms. Programs rest on these keys: add to them, but never rename or remove one."""

import json
from typing import TYPE_CHECKING, Any

import msgspec

from rategate.check import Check
from rategate.diff.changes import Change, Diff, Entry
from rategate.domain.model import Domain
from rategate.errors import RategateError
from rategate.gate.ledger import Ledger
from rategate.gate.tally import Tally
from rategate.gate.verdicts import GateResult, Rate, Verdict
from rategate.terms import Axis, Pair
from rategate.wording import MUTANT_NOTE

if TYPE_CHECKING:
    from rategate.explain import Judged, Shown

Data = dict[str, Any]


def as_json(data: Data) -> str:
    """ASCII only, so any console takes it; and with no `##[`, which GitHub would obey."""
    return json.dumps(data, indent=2).replace("##[", "##\\u005b") + "\n"


def gate_data(result: GateResult, domain: Domain) -> Data:
    cells = sorted({pair.cell_id for pair in result.rates})
    return {
        "passed": result.passed,
        "floor": str(result.policy.floor),
        "records": [_verdict(verdict) for verdict in result.verdicts],
        "rate_validated": [_rate(rate) for rate in result.rates.values()],
        "rate_validated_cells": cells,
        "rate_validated_classes": sorted({domain.cells[cell].class_id for cell in cells}),
        "unmeasured": [_ids(pair) for pair in result.unmeasured],
        "unmeasured_errors": [_ids(pair) | {"errors": n} for pair, n in result.unmeasured.items() if n],
        "no_safe_twin": result.one_sided if result.axis is Axis.PRECISION else [],
        "no_flawed_side": result.one_sided if result.axis is Axis.RECALL else [],
        "skipped": [_ids(pair) | {"reason": reason} for pair, reason in result.skipped.items()],
        "pinned": result.pinned,
        "problems": [{"path": problem.path, "message": problem.detail} for problem in result.problems],
        "warnings": result.warnings,
    }


def gates_data(judged: list[tuple[Domain, GateResult]]) -> Data:
    found: Data = {}
    for domain, result in judged:
        found.setdefault(domain.name, {})[result.axis.value] = gate_data(result, domain)
    return found


def ledger_data(ledger: Ledger) -> Data:
    return {
        "classes": msgspec.to_builtins(ledger.rows),
        "gaps": [{"kind": gap.kind} | _error(gap) for gap in ledger.gaps],
        "summary": {
            "n_classes": len(ledger.rows),
            "n_cells": sum(row.n_cells for row in ledger.rows),
            "pending": sum(row.pending for row in ledger.rows),
            "routed_pairs": sum(row.routed_pairs for row in ledger.rows),
            "pinned": ledger.pinned,
            "overruled": ledger.overruled,
            "unmatched": ledger.unmatched,
            "discriminator_mutant": MUTANT_NOTE,
        },
    }


def diff_data(diff: Diff) -> Data:
    return {
        "passed": diff.passed,
        "verdict": diff.headline,
        "comparisons": [
            {
                "detector": comparison.detector,
                "axis": comparison.axis.value,
                "p_value": comparison.p_value,
                "regressed": comparison.regressed,
                "fell": len(comparison.fell),
                "rose": len(comparison.rose),
                "net": comparison.net.mean if comparison.net else None,
                "net_interval": [comparison.net.low, comparison.net.high] if comparison.net else None,
                "cells": [_change(change) for change in comparison.cells],
            }
            for comparison in diff.comparisons
        ],
        "lost": _entries(diff.lost),
        "restamped": _entries(diff.restamped),
        "dropped": _entries(diff.dropped),
        "broken_rules": _entries(diff.broken),
        "recounted": _entries(diff.recounted),
        "overrulings": msgspec.to_builtins(diff.overrulings),
        "accepted": _entries(diff.accepted),
        "notes": diff.notes,
        "problems": [_error(cause) for cause in diff.problems],
        "failures": [_error(cause) for cause in diff.causes],
    }


def shown_data(shown: "Shown") -> Data:
    edits, rule = shown.account.edits, shown.cell.rule
    return {
        "cell_id": shown.cell.id,
        "rule": msgspec.to_builtins(rule),
        "prompt_diffs": {detector: edit.text for detector, edit in edits.items() if edit.text},
        "settings_changes": {detector: edit.settings for detector, edit in edits.items() if edit.settings},
        "pairs": [
            {
                "detector": story.pair.detector,
                "axis": story.pair.axis.value,
                "status": story.verdict.status.value if story.verdict else "UNMEASURED",
                "rolls": list(map(_judged, story.rolls)),
                "before": list(map(_judged, story.before)),
            }
            for story in shown.account.stories
        ],
    }


def check_data(check: Check) -> Data:
    return {
        "passed": check.passed,
        "gates": [
            {"name": gate.name, "passed": gate.passed, "failures": [_error(cause) for cause in gate.causes]}
            for gate in check.gates
        ],
        "ledger": ledger_data(check.ledger),
        **{result.axis.value: gate_data(result, check.domain) for result in check.snapshot.results},
        "diff": diff_data(check.diff) if check.diff else None,
    }


def _error(error: RategateError) -> Data:
    return {"message": str(error), "path": error.path}


def _ids(pair: Pair) -> Data:
    return {"cell_id": pair.cell_id, "detector": pair.detector}


def _verdict(verdict: Verdict) -> Data:
    return _ids(verdict.pair) | {
        "status": verdict.status.value,
        "reason": verdict.reason,
        "fix": verdict.fix,
        "pinned": verdict.pinned,
        "errors": verdict.errors,
        "overruled": verdict.overruled,
        "notes": list(verdict.notes),
    }


def _rate(rate: Rate) -> Data:
    record, verdict = rate.record, rate.verdict
    return _ids(verdict.pair) | {
        "catches": record.catches,
        "k": record.k,
        "rate": record.rate,
        "interval": list(record.interval),
        "metric": record.metric,
        "status": verdict.status.value,
        "waived": verdict.waived,
        "provenance": record.provenance,
        "pinned": verdict.pinned,
        "errors": verdict.errors,
        "overruled": verdict.overruled,
        "unmatched": verdict.unmatched,
    }


def _change(change: Change) -> Data:
    return {
        "cell_id": change.pair.cell_id,
        "before": _count(change.before),
        "after": _count(change.after),
        "suspect": change.suspect,
        "left_out": change.left_out,
        "state": change.state,
        "evidence": change.evidence,
        "before_label": change.label or None,
    }


def _count(tally: Tally) -> Data:
    return {name: getattr(tally, name) for name in ("catches", "k", "errors", "overruled", "unmatched")}


def _judged(judged: "Judged") -> Data:
    roll, outcome = judged.roll, judged.outcome
    findings = []
    for position, finding in enumerate(roll.findings or ()):
        findings.append(
            msgspec.to_builtins(finding) | {"matched": position in outcome.matched, "dropped": finding.dropped}
        )
    return {
        "id": roll.id,
        "outcome": outcome.kind,
        "why": outcome.why,
        "overruled": outcome.overruled,
        "current": judged.current,
        "answer": roll.answer,
        "findings": findings,
    }


def _entries(entries: list[Entry]) -> list[Data]:
    return [_ids(e.pair) | {"axis": e.pair.axis.value, "reason": e.reason, "fix": e.fix} for e in entries]
