"""`show` as JSON."""

import msgspec

from rategate.explain.account import Judged
from rategate.explain.show import Shown
from rategate.render.json.parts import Data


def shown_by_domain(found: list[Shown]) -> Data:
    """A scene gives its first cell's keys, and all of its cells under `cells`."""
    domains: Data = {}
    for shown in found:
        data = shown_data(shown)
        first = domains.setdefault(shown.domain.name, dict(data))
        if shown.cell.scene:
            first.setdefault("cells", []).append(data)
    return domains


def shown_data(shown: Shown) -> Data:
    edits, rule = shown.account.edits, shown.cell.rule
    return {
        "cell_id": shown.cell.id,
        "scene": shown.cell.scene.id if shown.cell.scene else None,
        "rule": msgspec.to_builtins(rule),
        "prompt_diffs": {detector: edit.text for detector, edit in edits.items() if edit.text},
        "settings_changes": {detector: edit.settings for detector, edit in edits.items() if edit.settings},
        "pairs": [
            {
                "detector": story.pair.detector,
                "axis": story.pair.axis.value,
                "status": story.status,
                "rolls": list(map(_judged, story.rolls)),
                "before": list(map(_judged, story.before)),
            }
            for story in shown.account.stories
        ],
    }


def _judged(judged: Judged) -> Data:
    roll, outcome = judged.roll, judged.outcome
    findings = []
    for position, (finding, why) in enumerate(judged.findings):
        marks = {"matched": position in outcome.matched, "dropped": finding.dropped, "why": why}
        findings.append(msgspec.to_builtins(finding) | marks)
    return {
        "id": roll.id,
        "outcome": outcome.kind,
        "why": outcome.why,
        "overruled": outcome.overruled,
        "current": judged.current,
        "answer": judged.answer,
        "envelope": judged.envelope,
        "findings": findings,
        "noise": judged.noise,
    }
