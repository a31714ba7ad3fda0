"""A rate file's verdicts as JSON."""

from rategate.domain.model import Domain
from rategate.gate.verdicts import GateResult, Rate, Verdict
from rategate.render.json.parts import Data, pair_ids
from rategate.terms import Axis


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
        "problems": [{"path": problem.path, "message": problem.detail} for problem in result.problems],
        "warnings": result.warnings,
    }


def gates_data(judged: list[tuple[Domain, GateResult]]) -> Data:
    found: Data = {}
    for domain, result in judged:
        found.setdefault(domain.name, {})[result.axis.value] = gate_data(result, domain)
    return found


def _verdict(verdict: Verdict) -> Data:
    return pair_ids(verdict.pair) | {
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
        "errors": verdict.errors,
        "overruled": verdict.overruled,
        "unmatched": verdict.unmatched,
    }
