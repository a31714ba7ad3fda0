"""Rank detectors, but only ever over cells that they all measured on both axes."""

from collections import Counter, defaultdict
from statistics import fmean
from typing import NamedTuple

from rategate.gate.snapshot import Snapshot
from rategate.terms import Axis, Pair


class Score(NamedTuple):
    detector: str
    recall: float
    precision: float


class Cohort(NamedTuple):
    cells: list[str]
    scores: list[Score]  # the best sum first


def cohorts(head: Snapshot) -> list[Cohort]:
    """The detectors that share the most-measured cell, then the same among the rest, and so on."""
    rates = head.rates()
    measured = defaultdict(set)
    for pair in head.recall.rates:
        if Pair(pair.detector, pair.cell_id, Axis.PRECISION) in rates:
            measured[pair.detector].add(pair.cell_id)
    found = []
    while measured:
        [(popular, sharing)] = Counter(cell for cells in measured.values() for cell in sorted(cells)).most_common(1)
        if sharing < 2:
            break
        members = {name: measured.pop(name) for name in list(measured) if popular in measured[name]}
        shared = sorted(set.intersection(*members.values()))
        scores = []
        for name in members:
            recall, precision = (fmean(rates[Pair(name, cell, axis)].record.rate for cell in shared) for axis in Axis)
            scores.append(Score(name, recall, precision))
        found.append(Cohort(shared, sorted(scores, key=lambda score: -round(score.recall + score.precision, 9))))
    return found


def ranked(head: Snapshot) -> set[str]:
    """The detectors that are routed to any cell."""
    return {pair.detector for result in head.results for pair in result.expected}
