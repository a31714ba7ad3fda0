"""Noise: a roll's kept findings that raise no cell of its artifact. They may be right, but are not known to be.

A prompt that flags more can keep every rate and still bury its readers. So a rise is tested: by a permutation test
over artifacts, in its normal approximation.
"""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import fsum, sqrt
from statistics import fmean
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import asdict, replace

from rategate.compare.results import TOLERANCE, Change, Diff, Result
from rategate.gate.evidence import Evidence, Roll
from rategate.gate.model import Cell, Domain
from rategate.gate.outcome import Outcome, findings_of, outcome_in
from rategate.gate.tally import UNUSABLE, Tally, of_records
from rategate.gate.terms import AXIS_OF, Pair, plural

if TYPE_CHECKING:
    from rategate.compare.before import Before

Subject = tuple[str, str, str]  # a detector, with a cell and an axis or with a scene and its artifact
Z = 2.58  # one-sided, at about 0.005
Sample = tuple[list[int], list[int]]  # one artifact: the noise of each roll before, and after
MOST_ARTIFACTS, MOST_SHOWN = 20, 3


class Noise(Struct, frozen=True):
    """One detector's, in findings a roll. The fields are those of the JSON."""

    detector: str
    before: float
    after: float
    allowed: float | None = None
    failed: bool = False
    waived: str | None = None  # the reason, if it would have failed

    def told(self) -> Result:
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
    return noisy(outcome_in(one, domain) for one in rolls)


def noise_series(tallies: Sequence[Tally], most: int | None = None) -> list[int]:
    """The noise of an artifact's first usable rolls, from the tallies of its cells. Empty if it is not known."""
    if not any(tally.has_findings or tally.has_prose for tally in tallies):
        return []
    if len(tallies) == 1:
        return [len(mark.outcome.others) for mark in tallies[0].marks if mark.outcome is not UNUSABLE][:most]
    rolls = defaultdict(list)
    for tally in tallies:
        for mark in tally.marks:
            rolls[mark.time].append(mark.outcome)
    counted = (noisy(rolls[time]) for time in sorted(rolls))
    return [len(positions) for positions in counted if positions is not None][:most]


def noise_by_detector(domain: Domain, tallies: Mapping[Pair, Tally]) -> dict[str, float]:
    """The mean noise a roll, over the artifacts whose rolls are all judged."""
    places = defaultdict(list)
    for pair, tally in tallies.items():
        places[subject_of(pair, domain.cells[pair.cell_id])].append(tally)
    means = defaultdict(list)
    for (detector, _, _), together in places.items():
        if not any(tally.unjudged for tally in together) and (series := noise_series(together)):
            means[detector].append(fmean(series))
    return {detector: fmean(values) for detector, values in means.items()}


def mean_noise(samples: Sequence[Sample]) -> tuple[float, float]:
    """Noise a roll on each side. Every artifact weighs the same."""
    before = fsum(sum(old) / len(old) for old, _ in samples)
    after = fsum(sum(new) / len(new) for _, new in samples)
    return before / len(samples), after / len(samples)


def noise_rose(samples: Sequence[Sample], allowed: float) -> bool:
    """By more than is allowed, and by more than chance."""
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


def noise_test(diff: Diff, before: "Before") -> Iterator[Result]:
    """On the artifacts whose hashes changed. With none, the noise is only told. The base's `k` holds."""
    by_detector: dict[str, dict[Subject, list[Change]]] = defaultdict(lambda: defaultdict(list))
    for change in diff.cells:
        pair = change.pair
        by_detector[pair.detector][subject_of(pair, before.today.cells[pair.cell_id])].append(change)
    for name, (old, _) in before.versions.items():
        places = list(by_detector[name].values())
        changed = [together for together in places if together[0].rehashed]
        samples = _samples(changed or places, old.manifest.k)
        allowed, sizes = before.limit(name, "noise"), list(samples.values())
        if allowed is not None and (unknown := len(changed) - len(samples)) > 0:
            text = (
                f"noise of {name}: not tested on {plural(unknown, 'artifact')}, where a side has no findings to count"
            )
            yield Result("noise", "noted", text=text)
        if not samples:
            continue
        noise = Noise(name, *mean_noise(sizes), allowed)
        if not changed or allowed is None or not noise_rose(sizes, allowed):
            yield noise.told()
        elif reason := before.waived(name, "noise"):
            yield replace(replace(noise, waived=reason).told(), state="accepted", headline="more noise accepted")
        else:
            yield _failure(noise, samples, before)
            yield replace(noise, failed=True).told()


def _failure(noise: Noise, samples: dict[Pair, Sample], before: "Before") -> Result:
    name, domain = noise.detector, before.today
    text = f"the noise of {name} rose from {noise.before:.2f} to {noise.after:.2f} findings a roll"
    text += f", by more than {noise.allowed:g}; new: {'; '.join(_new_findings(samples, before))}"
    waive = domain.command("waive", "--detector", name, "--noise", "--reason", "WHY")
    fix = f"mend the prompt or `keep`, add a cell for a finding that is right, or accept it with {waive}"
    path = domain.detectors[name].manifest_path
    return Result("noise", "failed", list(samples), text + before.spent_on(name, "noise"), fix, "noise rose", path)


def _samples(places: list[list[Change]], k: int) -> dict[Pair, Sample]:
    """By one pair of each artifact. Imported rolls have no order, and are taken whole."""
    samples = {}
    for together in places:
        first = together[0]
        old = noise_series([change.before for change in together], k if first.before.provenance == "rolled" else None)
        new = noise_series([change.after for change in together], k if first.after.provenance == "rolled" else None)
        if old and new:
            samples[first.pair] = old, new
    return samples


def _new_findings(samples: dict[Pair, Sample], before: "Before") -> list[str]:
    """The commonest on the artifacts that rose most, of those that the base's rolls never had."""
    pairs = sorted(samples, key=lambda pair: fmean(samples[pair][0]) - fmean(samples[pair][1]))[:MOST_ARTIFACTS]
    domain, rates = before.today, before.head.rates()
    old = [roll for rolls in before.rolls(pairs).values() for roll in rolls]
    known = {finding.text for roll in old for finding in findings_of(roll, domain.judgements)}
    texts: Counter[str] = Counter()
    for pair, rolls in Evidence(domain).behind(of_records({pair: rates[pair].record for pair in pairs})).items():
        for roll in rolls:
            findings = findings_of(roll, domain.judgements)
            texts.update(findings[position].text for position in sorted(noise_in(roll, pair.detector, domain) or ()))
    shown = [text for text, _ in texts.most_common() if text not in known] or list(texts)
    return [f'"{textwrap.shorten(text, 160, placeholder="...")}"' for text in shown[:MOST_SHOWN]]
