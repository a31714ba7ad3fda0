"""Noise: a roll's kept findings that raise no cell of its artifact. They may be right, but are not known to be."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from rategate.domain.model import Cell, Domain
from rategate.domain.rolls import Roll
from rategate.gate.outcome import Outcome
from rategate.recount.bound import judge_roll
from rategate.recount.tallies import UNUSABLE, Marked
from rategate.terms import AXIS_OF, Pair

Subject = tuple[str, str, str]  # a detector, with a cell and an axis or with a scene and its artifact


def subject_of(pair: Pair, cell: Cell) -> Subject:
    if cell.scene:
        return pair.detector, cell.scene.id, cell.scene_side(pair.axis)
    return pair.detector, cell.id, pair.axis


def noisy(outcomes: Iterable[Outcome]) -> set[int] | None:
    """The positions of those findings, from one roll's outcome for each cell. None if it is not known."""
    known = []
    for found in outcomes:
        if found.kind == "unjudged":
            return None
        if found.kind != "error" and found is not UNUSABLE:
            known.append(set(found.others))
    return set.intersection(*known) if known else None


def noise_in(roll: Roll, detector: str, domain: Domain) -> set[int] | None:
    """Of any stored roll. A verdict has no findings to count."""
    if roll.raised is not None:
        return None
    cell, known = domain.cells.get(roll.cell_id), domain.detectors.get(detector)
    rolls = [roll]
    if roll.scene and cell and cell.scene:
        served = domain.served[cell.scene.id, cell.scene_side(AXIS_OF[roll.artifact])]
        rolls = roll.for_cells([one for one in served if known is None or known.routed_to(domain.cells[one[0]])])
    return noisy(judge_roll(one, domain) for one in rolls)


def noise_series(tallies: Sequence[Marked], most: int | None = None) -> list[int]:
    """The noise of an artifact's first usable rolls, from the tallies of its cells."""
    if len(tallies) == 1:
        [tally] = tallies
        outcomes = tally.flat[1::3] if most is None or tally.k <= most else [mark[1] for mark in tally.marks()]
        return [len(found.others) for found in outcomes if found is not UNUSABLE][:most]
    rolls = defaultdict(list)
    for tally in tallies:
        for time, found, _ in tally.marks():
            rolls[time].append(found)
    counted = (noisy(rolls[time]) for time in sorted(rolls))
    return [len(positions) for positions in counted if positions is not None][:most]


def noise_by_detector(domain: Domain, tallies: Mapping[Pair, Marked]) -> dict[str, float]:
    """The mean noise a roll, over the artifacts whose rolls are all judged."""
    places = defaultdict(list)
    for pair, tally in tallies.items():
        places[subject_of(pair, domain.cells[pair.cell_id])].append(tally)
    means = defaultdict(list)
    for (detector, _, _), together in places.items():
        if not any(tally.unjudged for tally in together) and (series := noise_series(together)):
            means[detector].append(fmean(series))
    return {detector: fmean(values) for detector, values in means.items()}
