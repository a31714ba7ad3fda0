"""Does a detector say more that is not known to be right?"""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from rategate.diff.changes import Change, Diff, Noise
from rategate.diff.sides import Before
from rategate.diff.versions import new_waiver, spent_waiver, tighter
from rategate.domain.model import Domain
from rategate.domain.rolls import Roll
from rategate.errors import RategateError
from rategate.gate.snapshot import Snapshot
from rategate.recount.bound import bound_rolls, of_records
from rategate.recount.noise import Subject, noise_in, noise_series, subject_of
from rategate.recount.reasons import findings_of
from rategate.stats import noise
from rategate.terms import Pair

MOST_ARTIFACTS, MOST_SHOWN = 20, 3


def compare_noise(changes: list[Change], before: Before, head: Snapshot) -> list[Noise]:
    """On the artifacts whose hashes changed. With none, the noise is only told."""
    by_detector: dict[str, dict[Subject, list[Change]]] = defaultdict(lambda: defaultdict(list))
    for change in changes:
        pair = change.pair
        by_detector[pair.detector][subject_of(pair, head.domain.cells[pair.cell_id])].append(change)
    found = []
    for name, (old, new) in before.versions.items():
        places = list(by_detector[name].values())
        changed = [together for together in places if together[0].rehashed]
        samples = _samples(changed or places, min(old.manifest.k, new.manifest.k))
        if not samples:
            continue
        allowed, sizes = tighter(old.manifest.noise, new.manifest.noise), list(samples.values())
        rose = bool(changed) and allowed is not None and noise.rose(sizes, allowed)
        news = _new_findings(samples, before, head) if rose else []
        waived = new_waiver(old, new, "noise") if rose else None
        found.append(Noise(name, *noise.means(sizes), allowed, rose and not waived, waived, news))
    return found


def noise_causes(diff: Diff, domain: Domain) -> Iterator[RategateError]:
    for one in diff.noise:
        if one.failed:
            detector = domain.detectors[one.detector]
            what = f"the noise of {one.detector} rose from {one.before:.2f} to {one.after:.2f} findings a roll"
            what += (
                f", by more than {one.allowed:g}; new: {'; '.join(one.new_findings)}{spent_waiver(detector, 'noise')}"
            )
            waive = domain.command("waive", "--detector", one.detector, "--noise", "--reason", "WHY")
            fix = f"mend the prompt or `keep`, add a cell for a finding that is right, or accept it with {waive}"
            yield RategateError(what, fix, f"{detector.folder}/detector.json")


def _samples(places: list[list[Change]], k: int) -> dict[Pair, noise.Sample]:
    """By one pair of each artifact. Imported rolls have no order, and are taken whole."""
    samples = {}
    for together in places:
        first = together[0]
        old = noise_series([change.before for change in together], k if first.before.provenance == "rolled" else None)
        new = noise_series([change.after for change in together], k if first.after.provenance == "rolled" else None)
        if old and new:
            samples[first.pair] = old, new
    return samples


def _new_findings(samples: dict[Pair, noise.Sample], before: Before, head: Snapshot) -> list[str]:
    """The commonest on the artifacts that rose most, of those that the base's rolls never had."""
    pairs = sorted(samples, key=lambda pair: fmean(samples[pair][0]) - fmean(samples[pair][1]))[:MOST_ARTIFACTS]
    domain, rates = head.domain, head.rates()
    old = [roll for rolls in before.rolls(pairs, Roll).values() for roll in rolls]
    known = {finding.text for roll in old for finding in findings_of(roll, domain.judgements)}
    texts: Counter[str] = Counter()
    for pair, rolls in bound_rolls(domain, of_records({pair: rates[pair].record for pair in pairs}), Roll).items():
        for roll in rolls:
            findings = findings_of(roll, domain.judgements)
            texts.update(findings[position].text for position in sorted(noise_in(roll, pair.detector, domain) or ()))
    shown = [text for text, _ in texts.most_common() if text not in known] or list(texts)
    return [f'"{textwrap.shorten(text, 160, placeholder="...")}"' for text in shown[:MOST_SHOWN]]
