"""The rows of `rolls` and `findings`: all stored evidence, judged by today's rules."""

from collections.abc import Iterator

import msgspec

from rategate.domain.evidence import Reading
from rategate.domain.lines import RollLine
from rategate.domain.model import Domain
from rategate.explain.account import Judged, told
from rategate.frames.columns import Row, ids_of
from rategate.gate.tally import current_for
from rategate.measure.adapters.cost import cost_of
from rategate.recount.bound import any_roll, pair_of
from rategate.recount.reasons import Reasons


def all_rolls(reading: Reading) -> Iterator[tuple[Row, Judged]]:
    """With the columns that both frames have. A scene's roll comes once for each cell that is routed."""
    domain = reading.domain
    reasons = Reasons(domain)
    for name in domain.tree.folders(f"{domain.folder}/rolls"):
        detector = domain.detectors.get(name)
        is_current = current_for(domain, name) if detector else None
        for roll in reading.rolls(reading.files(name), RollLine, any_roll):
            if roll.scene and detector and not detector.routed_to(domain.cells[roll.cell_id]):
                continue
            pair, current = pair_of(name, roll), is_current is not None and is_current(roll)
            yield ids_of(pair) | {"current": current}, told([roll], domain, pair, reasons, current)[0]


def roll_row(shared: Row, judged: Judged, domain: Domain) -> Row:
    roll, found = judged.roll, judged.outcome
    cell, detector = domain.cells.get(roll.cell_id), domain.detectors.get(shared["detector"])
    return (
        msgspec.structs.asdict(roll)
        | shared
        | {
            "outcome": found.kind,
            "why": found.why,
            "overruled": found.overruled,
            "scene": roll.scene or None,
            "noise": judged.noise,
            "cost": cost_of(detector.adapter if detector else None, roll),
            "class": cell.class_id if cell else None,
            "answer": judged.answer,
            "findings": [finding.text for finding, _ in judged.findings if not finding.rest],
        }
    )


def finding_rows(shared: Row, judged: Judged) -> Iterator[Row]:
    """The rest of a prose answer is a finding only where it raises the flaw."""
    is_known = judged.outcome.kind in ("good", "bad")
    for position, (finding, why) in enumerate(judged.findings):
        matched = position in judged.outcome.matched
        if matched or not finding.rest:
            facts = {"roll_id": judged.roll.id, "text": finding.text, "file": finding.file, "line": finding.line}
            yield shared | facts | {"kept": not finding.dropped, "raises": matched if is_known else None, "why": why}
