"""How often does the noise test go red? Each roll's noise is overdispersed, around its artifact's own mean."""

from statistics import fmean

import numpy as np

from rategate.compare.noise import noise_rose
from rategate.gate.terms import MIN_K

TRIALS = 4000
MEAN, ALLOWED = 2, 0.5
SHAPE = 4  # of the gamma that spreads the mean, once among artifacts and once among an artifact's rolls
CHANGES = {"no change": 1, "half as much again": 1.5, "twice as much": 2}


def noise() -> None:
    chance = np.random.default_rng(0)
    print("| artifacts |", " | ".join(CHANGES), "|\n" + "| --- " * (len(CHANGES) + 1) + "|")
    for artifacts in (8, 34, 200):
        shares = [fmean(noise_is_red(artifacts, factor, chance) for _ in range(TRIALS)) for factor in CHANGES.values()]
        print(f"| {artifacts} |", " | ".join(f"{100 * share:.1f}" for share in shares), "|", flush=True)


def noise_is_red(artifacts: int, factor: float, chance: np.random.Generator) -> bool:
    means = chance.gamma(SHAPE, MEAN / SHAPE, (artifacts, 1))
    before, after = (
        chance.poisson(scale * means * chance.gamma(SHAPE, 1 / SHAPE, (artifacts, MIN_K))).tolist()
        for scale in (1, factor)
    )
    return noise_rose(list(zip(before, after, strict=True)), ALLOWED)
