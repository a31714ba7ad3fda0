"""What a detector's findings are worth to their readers, roll by roll and on average.

A roll's *other* findings are those that are kept, and raise no cell of its artifact. The judge may have weighed each as
real, minor or false. Nothing here is a test: `noise.py` compares two sides.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from statistics import fmean

from msgspec import Struct

from rategate.gate.evidence import Roll
from rategate.gate.model import WEIGH_CONTROL, Domain, Subject, Worth, subject_of
from rategate.gate.outcome import Outcome, outcome_in
from rategate.gate.tally import UNUSABLE, Tally
from rategate.gate.terms import AXIS_OF, Axis, Pair


class Review(Struct, frozen=True):
    """The verdicts on one roll's kept findings."""

    others: tuple[Worth | None, ...]  # None if the finding is not weighed
    raising: tuple[Worth, ...]  # to raise a cell on its flawed side is real; on its safe side, the judge decides

    def noise(self, weighed: bool) -> int:
        return len(self.others) - (self.others.count("real") if weighed else 0)


Artifacts = Sequence[Sequence[Review]]  # the reviews of each artifact


class Weighed(Struct, frozen=True):
    """One side's other findings a roll, by verdict. The fields are those of the JSON."""

    real: float
    minor: float
    false: float
    worth_reading: float | None  # the share of all kept findings that are real; None if there are none


def others_of(outcomes: Iterable[Outcome]) -> set[int] | None:
    """Return the positions of a roll's other findings, given its outcome for each cell, or None if they are unknown."""
    known = []
    for found in outcomes:
        if found.kind == "unjudged":
            return None
        if found.kind != "error" and found != UNUSABLE:
            known.append(set(found.others))
    return set.intersection(*known) if known else None


def others_in(roll: Roll, detector: str, domain: Domain) -> set[int] | None:
    """Return the positions of a stored roll's other findings. Return None for a yes-or-no answer, which has none."""
    if roll.raised is not None:
        return None
    cell, known = domain.cells.get(roll.cell_id), domain.detectors.get(detector)
    rolls = [roll]
    if roll.scene and cell and cell.scene:
        served = domain.served[cell.scene.id, cell.scene_side(AXIS_OF[roll.artifact])]
        rolls = roll.for_cells([one for one in served if known is None or known.routed_to(domain.cells[one[0]])])
    return others_of(outcome_in(one, domain) for one in rolls)


def reviews_of(tallies: list[tuple[Axis, Tally]]) -> list[Review]:
    """Return an artifact's usable rolls in order, from the tallies of its cells."""
    if not any(tally.has_findings or tally.has_prose for _, tally in tallies):
        return []
    if len(tallies) == 1:
        [(axis, tally)] = tallies
        return [review for mark in tally.marks if (review := _review((axis, mark.outcome)))]
    rolls: dict[int, list[tuple[Axis, Outcome]]] = defaultdict(list)  # the cells of a scene know a roll by its time
    for axis, tally in tallies:
        for mark in tally.marks:
            rolls[mark.time].append((axis, mark.outcome))
    return [review for time in sorted(rolls) if (review := _review(*rolls[time]))]


@lru_cache(maxsize=4096)
def _review(*outcomes: tuple[Axis, Outcome]) -> Review | None:
    """Make one roll's review from its outcome for each cell."""
    others = others_of(found for _, found in outcomes)
    if others is None:
        return None
    worth: dict[int, Worth] = {}
    caught: dict[int, Worth] = {}
    for axis, found in outcomes:
        worth |= {position: verdict for position, verdict in enumerate(found.worth) if verdict}
        if axis is Axis.RECALL:
            caught |= dict.fromkeys(found.matched, "real")
    matched = {position for _, found in outcomes for position in found.matched}
    raising = tuple(verdict for position, verdict in (worth | caught).items() if position in matched)
    return Review(tuple(map(worth.get, others)), raising)


def by_detector(domain: Domain, tallies: Mapping[Pair, Tally]) -> dict[str, Artifacts]:
    """Return each detector's reviews, on the artifacts whose rolls are all judged."""
    places: dict[Subject, list[tuple[Axis, Tally]]] = defaultdict(list)
    for pair, tally in tallies.items():
        places[subject_of(pair, domain.cells[pair.cell_id])].append((pair.axis, tally))
    artifacts = defaultdict(list)
    for (detector, _, _), together in places.items():
        if not any(tally.unjudged for _, tally in together) and (reviews := reviews_of(together)):
            artifacts[detector].append(reviews)
    return dict(artifacts)


def weigh(artifacts: Artifacts, domain: Domain) -> Weighed | None:
    """Return the mean verdicts, or None unless a trusted judge has weighed every other finding."""
    reviews = [review for of_artifact in artifacts for review in of_artifact]
    if not domain.judgements.passed(WEIGH_CONTROL) or any(None in review.others for review in reviews):
        return None

    def mean(worth: Worth) -> float:
        return fmean(fmean(review.others.count(worth) for review in of_artifact) for of_artifact in artifacts)

    kept = [verdict for review in reviews for verdict in (*review.others, *review.raising)]
    return Weighed(mean("real"), mean("minor"), mean("false"), kept.count("real") / len(kept) if kept else None)


def mean_noise(artifacts: Artifacts, weighed: bool) -> float:
    """Return the noise a roll. Every artifact counts the same, however many rolls it has."""
    return fmean(sum(review.noise(weighed) for review in reviews) / len(reviews) for reviews in artifacts)


def noise_by_detector(domain: Domain, tallies: Mapping[Pair, Tally]) -> dict[str, float]:
    reviews = by_detector(domain, tallies)
    return {name: mean_noise(artifacts, bool(weigh(artifacts, domain))) for name, artifacts in reviews.items()}
