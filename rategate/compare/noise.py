"""The test of noise: a prompt that flags more can keep every rate, and still bury its readers.

Noise is the findings that raise no cell, less those that the judge finds real. Unless all of them are weighed, on both
sides, they all count. A rise is tested by a permutation test over artifacts, in its normal approximation.
"""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import fmean

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from rategate.compare import advice
from rategate.compare.before import Before
from rategate.compare.results import TOLERANCE, Change, Diff, Result
from rategate.compare.worth import (
    Artifacts,
    Review,
    Weighed,
    mean_noise,
    others_in,
    reviews_of,
    weigh,
)
from rategate.gate.model import WEIGH_CONTROL, Domain, Subject, subject_of
from rategate.gate.outcome import findings_of, weights_of
from rategate.gate.tally import Tally
from rategate.gate.terms import Pair, plural

Z = 2.58  # one-sided, at about 0.005
Sample = tuple[list[int], list[int]]  # one artifact: the noise of each roll before, and after
MOST_ARTIFACTS, MOST_SHOWN = 20, 3


class Sides(Struct, frozen=True):
    before: Weighed
    after: Weighed


class Noise(Struct, frozen=True):
    """One detector's noise on both sides, in findings a roll. All but `fell` is in the JSON."""

    detector: str
    before: float
    after: float
    allowed: float | None = None
    failed: bool = False
    waived: str | None = None  # the reason, if it would have failed
    weighed: Sides | None = None
    fell: bool = False  # by more than chance

    @property
    def unit(self) -> str:
        return "minor or false findings a roll" if self.weighed else "findings a roll"

    def result(self, remark: str = "") -> Result:
        text = f"noise of {self.detector}: {self.before:.2f} -> {self.after:.2f} {self.unit}"
        if self.allowed is not None:
            text += f", where a rise of {self.allowed:g} is allowed"
        if self.waived:
            text += f"; accepted: {self.waived}"
        text = text + remark if self.before or self.after else ""
        row = {key: value for key, value in to_builtins(self).items() if key != "fell"}
        return NoiseResult("noise", "noted", text=text, data={"noise": [row]}, noise=self)


class NoiseResult(Result, frozen=True, kw_only=True):
    noise: Noise


def noises_in(diff: Diff) -> list[Noise]:
    return [result.noise for result in diff.results if isinstance(result, NoiseResult)]


def noise_between(detector: str, old: Artifacts, new: Artifacts, domain: Domain, allowed: float | None = None) -> Noise:
    before, after = weigh(old, domain), weigh(new, domain)
    sides = Sides(before, after) if before and after else None
    return Noise(detector, mean_noise(old, bool(sides)), mean_noise(new, bool(sides)), allowed, weighed=sides)


def noise_rose(samples: Sequence[Sample], allowed: float) -> bool:
    """Whether the noise rose by more than is allowed, and by more than chance."""
    if fmean(map(_rise, samples)) <= allowed + TOLERANCE:
        return False
    excess = variance = 0.0
    for old, new in samples:
        n, m = len(old), len(new)
        mean = sum(old + new) / (n + m)
        spread = sum((value - mean) ** 2 for value in old + new) / (n + m - 1)
        excess += sum(new) - m * mean
        variance += spread * n * m / (n + m)
    return excess >= Z * sqrt(variance) - TOLERANCE


def _rise(sample: Sample) -> float:
    old, new = sample
    return sum(new) / len(new) - sum(old) / len(old)


def noise_test(diff: Diff, before: Before) -> Iterator[Result]:
    """Test the noise of the artifacts whose hashes changed, on the base's `k` rolls. If none did, only report it."""
    by_detector: dict[str, dict[Subject, list[Change]]] = defaultdict(lambda: defaultdict(list))
    for change in diff.cells:
        pair = change.pair
        by_detector[pair.detector][subject_of(pair, before.today.cells[pair.cell_id])].append(change)
    for name, versions in before.versions.items():
        places = list(by_detector[name].values())
        changed = [together for together in places if together[0].rehashed]
        old, new = _first_reviews(changed or places, versions.old.manifest.k)
        allowed = versions.limit("noise")
        if allowed is not None and (unknown := len(changed) - len(new)) > 0:
            where = f"on {plural(unknown, 'artifact')}, where a side has no findings to count"
            yield Result("noise", "noted", text=f"noise of {name}: not tested {where}")
        if not new:
            continue
        noise = noise_between(name, list(old.values()), list(new.values()), before.today, allowed)
        samples = {pair: (_counts(old[pair], noise), _counts(new[pair], noise)) for pair in new}
        noise = replace(noise, fell=noise_rose([(after, was) for was, after in samples.values()], 0))
        if not changed or allowed is None or not noise_rose(list(samples.values()), allowed):
            yield noise.result(_how_to_weigh(noise, before) if changed and before.today.judge else "")
        elif reason := versions.waived("noise"):
            yield replace(replace(noise, waived=reason).result(), state="accepted", headline="more noise accepted")
        else:
            yield _failure(noise, samples, before)
            yield replace(noise, failed=True).result()


def _first_reviews(places: list[list[Change]], k: int) -> tuple[dict[Pair, list[Review]], dict[Pair, list[Review]]]:
    """Return each side's first k reviews of each artifact that both sides have, under one of the artifact's pairs."""
    old, new = {}, {}
    for together in places:
        first = together[0]
        before = reviews_of([(change.pair.axis, change.before) for change in together])
        after = reviews_of([(change.pair.axis, change.after) for change in together])
        if before and after:
            old[first.pair], new[first.pair] = _first(before, first.before, k), _first(after, first.after, k)
    return old, new


def _first(reviews: list[Review], tally: Tally, k: int) -> list[Review]:
    """Imported rolls have no order, and are taken whole."""
    return reviews[:k] if tally.provenance == "rolled" else reviews


def _counts(reviews: list[Review], noise: Noise) -> list[int]:
    return [review.noise(weighed=bool(noise.weighed)) for review in reviews]


def _how_to_weigh(noise: Noise, before: Before) -> str:
    """Return a sentence that says why real findings count as noise, and how to tell them apart."""
    domain = before.today
    if noise.weighed or noise.allowed is None:
        return ""
    if domain.judge is None:
        how = f"no judge weighs them; name one in {domain.folder}/judge.json, and"
    elif domain.judgements.passed(WEIGH_CONTROL) is False:
        how = f"the judge fails its control for weighing; name a more capable model in {domain.folder}/judge.json, and"
    else:
        how = "some are not weighed (those of a scan or a very large diff never are); to weigh them,"
    return f". Real findings count too, since {how} run {advice.command(before, 'judge')}"


def _failure(noise: Noise, samples: dict[Pair, Sample], before: Before) -> Result:
    name, domain = noise.detector, before.today
    text = f"the noise of {name} rose from {noise.before:.2f} to {noise.after:.2f} {noise.unit}"
    text += f", by more than {noise.allowed:g}; {_quotes(noise, samples, before)}"
    text += _how_to_weigh(noise, before) + advice.spent_waiver(before, name, "noise")
    waive = domain.command("waive", "--detector", name, "--noise", "--reason", "WHY")
    add_a_cell = "" if noise.weighed else " add a cell for a finding that is right,"
    fix = f"mend the prompt or `keep`,{add_a_cell} or accept it with {waive}"
    return Result("noise", "failed", list(samples), text, fix, "noise rose", domain.detectors[name].manifest_path)


def _quotes(noise: Noise, samples: dict[Pair, Sample], before: Before) -> str:
    """Quote today's commonest noise, from the artifacts where it rose most. If it is weighed, the false comes first."""
    pairs = sorted(samples, key=lambda pair: -_rise(samples[pair]))[:MOST_ARTIFACTS]
    domain = before.today
    old = [roll for rolls in before.rolls(pairs).values() for roll in rolls]
    known = {finding.text for roll in old for finding in findings_of(roll, domain.judgements)}
    texts: dict[str, Counter[str]] = defaultdict(Counter)
    for pair, rolls in before.rolls_after(pairs).items():
        for roll in rolls:
            findings, weights = findings_of(roll, domain.judgements), weights_of(roll, domain)
            for position in sorted(others_in(roll, pair.detector, domain) or ()):
                weight = weights[position] if noise.weighed else None
                texts[weight.verdict if weight else "new"][findings[position].text] += 1
    labels = ("false", "minor") if noise.weighed else ("new",)
    return "; ".join(f"{label}: {_commonest(texts[label], known)}" for label in labels if texts[label])


def _commonest(texts: Counter[str], known: set[str]) -> str:
    """Quote a few findings. Those that the base's rolls had too are quoted only if there are no others."""
    ranked = [text for text, _ in texts.most_common()]
    shown = [text for text in ranked if text not in known] or ranked
    return "; ".join(map(_quoted, shown[:MOST_SHOWN]))


def _quoted(text: str) -> str:
    """Quote the start of a finding. A heading above it, such as "### Minor", could pass for the judge's verdict."""
    body = [line for line in text.splitlines() if not line.startswith("#")]
    return f'"{textwrap.shorten(" ".join(body) or text, 160, placeholder=" ...")}"'
