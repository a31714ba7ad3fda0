"""Is each pair that the base had measured still measured, and honestly so?"""

import shlex

from rategate.diff.changes import Entry
from rategate.diff.sides import Before, Was
from rategate.domain.model import Domain
from rategate.domain.records import Record
from rategate.gate.snapshot import Snapshot
from rategate.gate.status import how_to_measure
from rategate.gate.verdicts import Verdict
from rategate.terms import Pair


def withdrawn(pair: Pair, was: Was, before: Before, today: Domain) -> str | None:
    """Why nobody is asked to measure this pair any more."""
    cell, detector = today.cells.get(pair.cell_id), today.detectors.get(pair.detector)
    if cell is None:
        return "the cell was removed"
    if detector is None:
        return "the detector was removed"
    if detector.routed_to(cell):
        return None
    if cell.id in detector.manifest.skip:
        return f"skipped: {detector.manifest.skip[cell.id]}"
    return "routing was narrowed" if was_routed(was, before) else "it was not routed at the base either"


def was_routed(was: Was, before: Before) -> bool:
    cell, detector = before.yardstick.cells.get(was.pair.cell_id), before.yardstick.detectors.get(was.pair.detector)
    return cell is None or detector is None or detector.routed_to(cell)


def rolls_gone(pair: Pair, was: Was, before: Before, today: Domain) -> Entry:
    past = before.past.domain
    old = today.tree.name(past.tree.root / past.rolls_folder(was.pair.detector))
    new = today.rolls_folder(pair.detector)
    fix = f"bring them back with `git checkout {before.past.sha[:10]} -- {shlex.quote(old)}`"
    if old != new:
        fix += f" and move them into {new}"
    return Entry(pair, "some of its current rolls are gone or edited", fix, "waive")


def lost(pair: Pair, was: Was, verdict: Verdict | None, before: Before, head: Snapshot) -> Entry | None:
    """Of a pair that is still routed."""
    if verdict is None:
        return _unrecorded(pair, head)
    if verdict.record is None or verdict.hard:
        return Entry(pair, f"its record is now {verdict.status}", verdict.fix, follows=True)
    detector = head.domain.detectors[pair.detector]
    if verdict.record.provenance == "transcribed" != was.tally.provenance:
        reason = f"it was {was.tally.provenance} and is now transcribed"
        return Entry(pair, reason, how_to_measure(head.domain, detector))
    if detector.pinned and detector.prompt_path:
        old = before.yardstick.detectors.get(was.pair.detector)
        if old and old.prompt is not None:
            reason = f"its prompt file {detector.prompt_path} is gone, which leaves only the pin"
            fix = "`git mv` the file back, or name its new place in `prompt`; if it has left for good, drop that key"
            return Entry(pair, reason, fix)
    return None


def _unrecorded(pair: Pair, head: Snapshot) -> Entry:
    domain = head.domain
    if not domain.cells[pair.cell_id].counts_on(pair.axis):
        reason = f"its record and its {pair.axis.subject} are gone"
        return Entry(pair, reason, "restore both, or remove the cell", "skip")
    measure = how_to_measure(domain, domain.detectors[pair.detector])
    tallies = [found[pair] for found in (head.counts.rolled, head.counts.imported) if pair in found]
    if tallies and not any(tally.k for tally in tallies):
        return Entry(pair, "every roll under the current hashes errored", f"mend the errors and {measure}", "skip")
    return Entry(pair, "its record is gone", measure, "skip")


def restamped(old: Record | None, new: Record) -> bool:
    """A transcribed count that was given a new hash, with no sign of a new measurement."""
    if old is None or new.provenance != "transcribed" or not same_claim(old, new):
        return False
    return any(then and then != now for then, now in zip(old.binding, new.binding, strict=True))


def same_claim(old: Record, new: Record) -> bool:
    """Taking the date or the source away does not make a new measurement."""
    return (
        old.counts == new.counts
        and (not new.measured_when or new.measured_when == old.measured_when)
        and (not new.report_ref or new.report_ref == old.report_ref)
    )
