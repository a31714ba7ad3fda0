"""Noise: a roll's kept findings that raise no cell of its artifact. They may be right, but are not known to be.

A prompt that flags more can keep every rate and still bury its readers. So a rise is tested: by a permutation test
over artifacts, in its normal approximation.
"""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import fsum, sqrt
from statistics import fmean

from msgspec import Struct
from msgspec.structs import asdict, replace

from rategate.compare import advice
from rategate.compare.before import Before
from rategate.compare.results import TOLERANCE, Change, Diff, Result
from rategate.gate.evidence import Roll
from rategate.gate.model import Cell, Domain
from rategate.gate.outcome import Outcome, findings_of, outcome_in
from rategate.gate.tally import UNUSABLE, Tally
from rategate.gate.terms import AXIS_OF, Pair, plural

Subject = tuple[str, str, str]  # a detector, with a cell and an axis or with a scene and its artifact
Z = 2.58  # one-sided, at about 0.005
Sample = tuple[list[int], list[int]]  # one artifact: the noise of each roll before, and after
MOST_ARTIFACTS, MOST_SHOWN = 20, 3


class Noise(Struct, frozen=True):
    """One detector's noise on both sides, in findings a roll. The fields are those of the JSON."""

    detector: str
    before: float
    after: float
    allowed: float | None = None
    failed: bool = False
    waived: str | None = None  # the reason, if it would have failed

    def result(self) -> Result:
        text = f"noise of {self.detector}: {self.before:.2f} -> {self.after:.2f} findings a roll"
        if self.allowed is not None:
            text += f", where a rise of {self.allowed:g} is allowed"
        if self.waived:
            text += f"; accepted: {self.waived}"
        return Result("noise", "noted", text=text if self.before or self.after else "", data={"noise": [asdict(self)]})


def subject_of(pair: Pair, cell: Cell) -> Subject:
    if cell.scene:
        return pair.detector, cell.scene.id, cell.scene_side(pair.axis)
    return pair.detector, cell.id, pair.axis


def noisy(outcomes: Iterable[Outcome]) -> set[int] | None:
    """Return the positions of a roll's noise, given its outcome for each cell. Return None if that is not known."""
    known = []
    for found in outcomes:
        if found.kind == "unjudged":
            return None
        if found.kind != "error" and found is not UNUSABLE:
            known.append(set(found.others))
    return set.intersection(*known) if known else None


def noise_in(roll: Roll, detector: str, domain: Domain) -> set[int] | None:
    """Return the positions of a stored roll's noise. Return None for a yes-or-no answer, which has no findings."""
    if roll.raised is not None:
        return None
    cell, known = domain.cells.get(roll.cell_id), domain.detectors.get(detector)
    rolls = [roll]
    if roll.scene and cell and cell.scene:
        served = domain.served[cell.scene.id, cell.scene_side(AXIS_OF[roll.artifact])]
        rolls = roll.for_cells([one for one in served if known is None or known.routed_to(domain.cells[one[0]])])
    return noisy(outcome_in(one, domain) for one in rolls)


def noise_series(tallies: Sequence[Tally], most: int | None = None) -> list[int]:
    """Count the noise in each of an artifact's first usable rolls. `tallies` are those of the artifact's cells."""
    if not any(tally.has_findings or tally.has_prose for tally in tallies):
        return []
    if len(tallies) == 1:  # the rolls of one cell may share a time
        return [len(mark.outcome.others) for mark in tallies[0].marks if mark.outcome is not UNUSABLE][:most]
    rolls = defaultdict(list)
    for tally in tallies:
        for mark in tally.marks:
            rolls[mark.time].append(mark.outcome)
    counted = (noisy(rolls[time]) for time in sorted(rolls))
    return [len(positions) for positions in counted if positions is not None][:most]


def noise_by_detector(domain: Domain, tallies: Mapping[Pair, Tally]) -> dict[str, float]:
    """Return each detector's mean noise a roll, over the artifacts whose rolls are all judged."""
    places = defaultdict(list)
    for pair, tally in tallies.items():
        places[subject_of(pair, domain.cells[pair.cell_id])].append(tally)
    means = defaultdict(list)
    for (detector, _, _), together in places.items():
        if not any(tally.unjudged for tally in together) and (series := noise_series(together)):
            means[detector].append(fmean(series))
    return {detector: fmean(values) for detector, values in means.items()}


def mean_noise(samples: Sequence[Sample]) -> tuple[float, float]:
    """Return the mean noise a roll on each side. Every artifact weighs the same."""
    before = fsum(sum(old) / len(old) for old, _ in samples)
    after = fsum(sum(new) / len(new) for _, new in samples)
    return before / len(samples), after / len(samples)


def noise_rose(samples: Sequence[Sample], allowed: float) -> bool:
    """Whether the noise rose by more than is allowed, and by more than chance."""
    before, after = mean_noise(samples)
    if after - before <= allowed + TOLERANCE:
        return False
    excess = variance = 0.0
    for old, new in samples:
        n, m = len(old), len(new)
        mean = sum(old + new) / (n + m)
        spread = sum((value - mean) ** 2 for value in old + new) / (n + m - 1)
        excess += sum(new) - m * mean
        variance += spread * n * m / (n + m)
    return excess >= Z * sqrt(variance) - TOLERANCE


def noise_test(diff: Diff, before: Before) -> Iterator[Result]:
    """Test the noise of the artifacts whose hashes changed, on the base's `k` rolls. If none did, only report it."""
    by_detector: dict[str, dict[Subject, list[Change]]] = defaultdict(lambda: defaultdict(list))
    for change in diff.cells:
        pair = change.pair
        by_detector[pair.detector][subject_of(pair, before.today.cells[pair.cell_id])].append(change)
    for name, versions in before.versions.items():
        places = list(by_detector[name].values())
        changed = [together for together in places if together[0].rehashed]
        samples = _samples(changed or places, versions.old.manifest.k)
        allowed, sizes = versions.limit("noise"), list(samples.values())
        if allowed is not None and (unknown := len(changed) - len(samples)) > 0:
            where = f"on {plural(unknown, 'artifact')}, where a side has no findings to count"
            yield Result("noise", "noted", text=f"noise of {name}: not tested {where}")
        if not samples:
            continue
        noise = Noise(name, *mean_noise(sizes), allowed)
        if not changed or allowed is None or not noise_rose(sizes, allowed):
            yield noise.result()
        elif reason := versions.waived("noise"):
            yield replace(replace(noise, waived=reason).result(), state="accepted", headline="more noise accepted")
        else:
            yield _failure(noise, samples, before)
            yield replace(noise, failed=True).result()


def _failure(noise: Noise, samples: dict[Pair, Sample], before: Before) -> Result:
    name, domain = noise.detector, before.today
    text = f"the noise of {name} rose from {noise.before:.2f} to {noise.after:.2f} findings a roll"
    text += f", by more than {noise.allowed:g}; new: {'; '.join(_new_findings(samples, before))}"
    waive = domain.command("waive", "--detector", name, "--noise", "--reason", "WHY")
    fix = f"mend the prompt or `keep`, add a cell for a finding that is right, or accept it with {waive}"
    text += advice.spent_waiver(before, name, "noise")
    return Result("noise", "failed", list(samples), text, fix, "noise rose", domain.detectors[name].manifest_path)


def _samples(places: list[list[Change]], k: int) -> dict[Pair, Sample]:
    """Return each artifact's sample, under one of its pairs. Imported rolls have no order, and are taken whole."""
    samples = {}
    for together in places:
        first = together[0]
        old = noise_series([change.before for change in together], k if first.before.provenance == "rolled" else None)
        new = noise_series([change.after for change in together], k if first.after.provenance == "rolled" else None)
        if old and new:
            samples[first.pair] = old, new
    return samples


def _new_findings(samples: dict[Pair, Sample], before: Before) -> list[str]:
    """Quote the commonest findings that the base's rolls never had, from the artifacts whose noise rose most."""
    pairs = sorted(samples, key=lambda pair: fmean(samples[pair][0]) - fmean(samples[pair][1]))[:MOST_ARTIFACTS]
    domain = before.today
    old = [roll for rolls in before.rolls(pairs).values() for roll in rolls]
    known = {finding.text for roll in old for finding in findings_of(roll, domain.judgements)}
    texts: Counter[str] = Counter()
    for pair, rolls in before.rolls_after(pairs).items():
        for roll in rolls:
            findings = findings_of(roll, domain.judgements)
            texts.update(findings[position].text for position in sorted(noise_in(roll, pair.detector, domain) or ()))
    shown = [text for text, _ in texts.most_common() if text not in known] or list(texts)
    return [f'"{textwrap.shorten(text, 160, placeholder="...")}"' for text in shown[:MOST_SHOWN]]
