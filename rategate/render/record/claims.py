"""What a verification record claims and does not claim, in plain words. All of it is computed."""

from collections import Counter
from collections.abc import Iterator

from rategate.check import Check
from rategate.gate.verdicts import GateResult, Rate
from rategate.recount.reasons import resting_on_judge
from rategate.render.shared.rates import flags
from rategate.terms import Axis, Status
from rategate.wording import decimal, plural, some, span

UNIT = {Axis.RECALL: "flaw", Axis.PRECISION: "safe twin"}
FEW = 3


def extent(result: GateResult) -> str:
    """Such as "n=1: one of 17 safe twins is measured; no corpus rate is claimed"."""
    cells = {pair.cell_id for pair in result.expected}
    n = len({pair.cell_id for pair in result.expected if pair in result.rates})
    if not cells:
        return f"n=0: no {UNIT[result.axis]} is routed to an LLM detector; no corpus rate is claimed."
    count = {0: "none", 1: "one"}.get(n, str(n))
    text = f"n={n}: {count} of {plural(len(cells), UNIT[result.axis])} {'are' if n > 1 else 'is'} measured"
    if n and len(result.expected) > len(cells):
        text += " by at least one detector"
    complete = all(standing.overall for standing in result.standings().values())
    return f"{text}." if complete else f"{text}; no corpus rate is claimed."


def claimed(check: Check) -> Iterator[str]:
    for result in reversed(check.snapshot.results):
        axis = result.axis.capitalize()
        means = []
        for name, standing in result.standings().items():
            if overall := standing.overall:
                means.append(f"{name} {decimal(overall[0], 2)} (95% {span(overall[1])}, n={standing.routed})")
        lowest = [_rate(rate) for rate in sorted(result.rates.values(), key=lambda rate: rate.record.rate)[:FEW]]
        if len(means) > FEW:
            yield f"{axis}: a mean for each of the {len(means)} detectors with every cell measured (see Detectors)."
        elif means:
            yield f"{axis}, as the mean over all of a detector's routed cells: {', '.join(means)}."
        elif len(result.rates) > FEW:
            yield f"{axis}: {plural(len(result.rates), 'rate')}, each for its own cell alone. The lowest: {lowest[0]}."
        elif lowest:
            yield f"{axis}: {', '.join(lowest)}."
    if not check.snapshot.rates():
        yield "No rate at all: no record is valid."


def _rate(rate: Rate) -> str:
    verdict, record = rate.verdict, rate.record
    facts = [verdict.pair.detector, f"95% {span(record.interval)}"]
    if verdict.status is not Status.OK:
        facts.append("below the floor")
    return f"{verdict.pair.cell_id} {record.counts} ({', '.join([*facts, *flags(verdict)])})"


def not_claimed(check: Check) -> Iterator[str]:
    results = check.snapshot.results
    if any(not standing.overall for result in results for standing in result.standings().values()):
        yield "No corpus rate, and no rate for a detector on an axis where a cell is pending or failed."
    else:
        yield "No rate for code outside this corpus."
    yield "No mutant coverage: reworded or renamed copies of a flaw are not tested."
    if check.ledger.pinned:
        pinned = some(check.ledger.pinned, FEW)
        yield f"No sight of drift for {pinned}: the prompt is pinned, that is, known here only by its hash."
    if judged := resting_on_judge(check.snapshot):
        yield f"No person's reading behind {plural(len(judged), 'rate')}: a model judged the answers (see The judge)."
    sources = Counter(rate.record.provenance for rate in check.snapshot.rates().values())
    if sources["transcribed"]:
        yield f"No evidence for {plural(sources['transcribed'], 'transcribed count')}: taken on someone's word."
    if sources["imported"]:
        yield f"No binding to an artifact or model for {plural(sources['imported'], 'imported count')}."
