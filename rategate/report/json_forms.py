"""What `--json` prints for `gate`, `ledger`, `diff`, `recheck` and `check`.

The keys are released, so each is spelled out here, and no rename inside rategate can reach them by accident.
"""

from typing import Any

import msgspec

from rategate.compare.check import Check
from rategate.compare.results import Change, Diff
from rategate.gate.errors import RategateError
from rategate.gate.ledger import Ledger, rows_of
from rategate.gate.model import Domain
from rategate.gate.settings import carried_data
from rategate.gate.tally import Tally
from rategate.gate.terms import MUTANT_NOTE, Axis, Pair
from rategate.gate.verdicts import GateResult, Rate, Verdict
from rategate.report.notes import TWIN_IN_DOUBT

Data = dict[str, Any]
# Released keys, which are there even when empty. A new test's key needs no place here.
DIFF_LISTS = (
    "noise",
    "releases",
    "lost",
    "restamped",
    "dropped",
    "broken_rules",
    "recounted",
    "overrulings",
    "accepted",
    "effort",
    "carried",
)


def error_data(error: RategateError) -> Data:
    return {"message": str(error), "path": error.path}


def pair_ids(pair: Pair) -> Data:
    return {"cell_id": pair.cell_id, "detector": pair.detector}


def gate_data(result: GateResult, domain: Domain) -> Data:
    cells = sorted({pair.cell_id for pair in result.rates})
    return {
        "passed": result.passed,
        "floor": str(result.policy.floor),
        "records": [_verdict(verdict) for verdict in result.verdicts],
        "rate_validated": [_rate(rate) for rate in result.rates.values()],
        "rate_validated_cells": cells,
        "rate_validated_classes": sorted({domain.cells[cell].class_id for cell in cells}),
        "unmeasured": [pair_ids(pair) for pair in result.unmeasured],
        "unmeasured_errors": [pair_ids(pair) | {"errors": n} for pair, n in result.unmeasured.items() if n],
        "no_safe_twin": result.one_sided if result.axis is Axis.PRECISION else [],
        "no_flawed_side": result.one_sided if result.axis is Axis.RECALL else [],
        "skipped": [pair_ids(pair) | {"reason": reason} for pair, reason in result.skipped.items()],
        "pinned": result.pinned,
        "carried": [carried_data(*one) for one in domain.carried.items()],
        "problems": [{"path": problem.path, "message": problem.detail} for problem in result.problems],
        "warnings": result.warnings,
    }


def _verdict(verdict: Verdict) -> Data:
    return pair_ids(verdict.pair) | {
        "status": verdict.status.value,
        "reason": verdict.reason,
        "fix": verdict.fix,
        "pinned": verdict.pinned,
        "carried": verdict.carried,
        "errors": verdict.errors,
        "overruled": verdict.overruled,
        "notes": [*verdict.notes, TWIN_IN_DOUBT] if verdict.in_doubt else list(verdict.notes),
    }


def _rate(rate: Rate) -> Data:
    record, verdict = rate.record, rate.verdict
    return pair_ids(verdict.pair) | {
        "catches": record.catches,
        "k": record.k,
        "rate": record.rate,
        "interval": list(record.interval),
        "metric": record.metric,
        "status": verdict.status.value,
        "waived": verdict.waived,
        "provenance": record.provenance,
        "pinned": verdict.pinned,
        "carried": verdict.carried,
        "errors": verdict.errors,
        "overruled": verdict.overruled,
        "unmatched": verdict.unmatched,
    }


def ledger_data(ledger: Ledger) -> Data:
    rows = rows_of(ledger)
    labelled = {"model_labelled": ledger.model_labelled} if ledger.model_labelled else {}
    return {
        "classes": msgspec.to_builtins(rows),
        "gaps": [{"kind": gap.kind} | error_data(gap) for gap in ledger.gaps],
        "summary": {
            "n_classes": len(rows),
            "n_cells": sum(row.n_cells for row in rows),
            "pending": sum(row.pending for row in rows),
            "routed_pairs": sum(row.routed_pairs for row in rows),
            "pinned": ledger.pinned,
            "overruled": ledger.overruled,
            "unmatched": ledger.unmatched,
            **labelled,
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
                "margin": comparison.data.get("margin"),
                "cells": [_change(change) for change in comparison.cells],
            }
            for comparison in diff.comparisons
        ],
        **_lists(diff, *DIFF_LISTS),
        "notes": diff.notes,
        "problems": [error_data(cause) for cause in diff.problems],
        "failures": [error_data(cause) for cause in diff.causes],
    }


def recheck_data(diff: Diff) -> Data:
    data = diff_data(diff)
    return {key: data[key] for key in ("passed", "verdict", "comparisons", "failures")} | _lists(diff, "new_models")


def _lists(diff: Diff, *always: str) -> Data:
    lists: Data = {key: [] for key in always}
    for result in diff.results:
        for key, rows in result.data.items():
            lists.setdefault(key, []).extend(rows)
    return lists


def _change(change: Change) -> Data:
    return {
        "cell_id": change.pair.cell_id,
        "before": _count(change.before),
        "after": _count(change.after),
        "before_errors": change.before.unusable,
        "after_errors": change.after.unusable,
        "suspect": change.suspect,
        "left_out": change.left_out,
        "state": change.state,
        "evidence": change.e_value,
        "before_label": change.label or None,
        "twin_in_doubt": TWIN_IN_DOUBT if change.after.in_doubt else None,
    }


def _count(tally: Tally) -> Data:
    return {name: getattr(tally, name) for name in ("catches", "k", "errors", "overruled", "unmatched")}


def check_data(check: Check) -> Data:
    return {
        "passed": check.passed,
        "gates": [
            {"name": gate.name, "passed": gate.passed, "failures": [error_data(cause) for cause in gate.causes]}
            for gate in check.gates
        ],
        "ledger": ledger_data(check.ledger),
        **{result.axis.value: gate_data(result, check.domain) for result in check.snapshot.results},
        "diff": diff_data(check.diff) if check.diff else None,
    }
