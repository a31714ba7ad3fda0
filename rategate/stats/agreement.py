"""How well two sets of yes-or-no labels agree."""

from statistics import fmean


def agreement(labels: list[tuple[bool, bool]]) -> float:
    return fmean(first == second for first, second in labels)


def kappa(labels: list[tuple[bool, bool]]) -> float | None:
    """Cohen's: the agreement beyond chance. None if both always give one and the same label."""
    first, second = (fmean(side) for side in zip(*labels, strict=True))
    by_chance = first * second + (1 - first) * (1 - second)
    return None if by_chance == 1 else (agreement(labels) - by_chance) / (1 - by_chance)
