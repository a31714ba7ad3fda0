"""A diff as JSON."""

import msgspec

from rategate.diff.changes import Change, Comparison, Diff, Entry
from rategate.gate.tally import Tally
from rategate.render.json.parts import Data, error_data, pair_ids

NOISE_KEYS = "detector", "before", "after", "allowed", "failed", "waived"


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
                "margin": _margin(comparison),
                "cells": [_change(change) for change in comparison.cells],
            }
            for comparison in diff.comparisons
        ],
        "noise": [{key: getattr(one, key) for key in NOISE_KEYS} for one in diff.noise],
        "lost": _entries(diff.lost),
        "restamped": _entries(diff.restamped),
        "dropped": _entries(diff.dropped),
        "broken_rules": _entries(diff.broken),
        "recounted": _entries(diff.recounted),
        "overrulings": msgspec.to_builtins(diff.overrulings),
        "accepted": _entries(diff.accepted),
        "notes": diff.notes,
        "problems": [error_data(cause) for cause in diff.problems],
        "failures": [error_data(cause) for cause in diff.causes],
    }


def _margin(comparison: Comparison) -> Data | None:
    margin = comparison.margin
    if margin is None:
        return None
    return {key: getattr(margin, key) for key in ("allowed", "state", "net", "low", "rolls")}


def recheck_data(diff: Diff) -> Data:
    data = diff_data(diff)
    return {key: data[key] for key in ("passed", "verdict", "comparisons", "failures")} | {
        "new_models": diff.new_models
    }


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
        "evidence": change.evidence,
        "before_label": change.label or None,
    }


def _count(tally: Tally) -> Data:
    return {name: getattr(tally, name) for name in ("catches", "k", "errors", "overruled", "unmatched")}


def _entries(entries: list[Entry]) -> list[Data]:
    return [pair_ids(e.pair) | {"axis": e.pair.axis.value, "reason": e.reason, "fix": e.fix} for e in entries]
