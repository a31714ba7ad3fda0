"""What one measurement costs, which is what every edit of a prompt costs. It is worked out from the stored calls."""

from collections.abc import Iterator
from statistics import fmean

from rategate.compare.check import Check
from rategate.compare.effort import cost_of, money
from rategate.gate.evidence import Evidence, Roll, stored_judgements
from rategate.gate.model import Domain, Judgement, short_hash, subject_of
from rategate.gate.outcome import findings_of
from rategate.gate.tally import current_for
from rategate.report.document import Heading, Html, Table, alarm, aside, page
from rategate.report.notes import incomplete

ABOUT = (
    "An edit of a prompt needs one measurement: k usable reviews of each artifact, and the judge's reading. The "
    "figures go by today's stored calls, in the currency of `price`. Rolls that settle a suspicious cell come on top."
)


def cost(check: Check) -> Html | None:
    """Show the calls and the money for each detector that rategate can roll."""
    domain, rows = check.domain, []
    pairs = [pair for result in check.snapshot.results for pair in result.expected]
    artifacts = {subject_of(pair, domain.cells[pair.cell_id]) for pair in pairs}
    for name, detector in domain.detectors.items():
        reviews = detector.manifest.k * sum(owner == name for owner, _, _ in artifacts)
        if not (detector.adapter and reviews):
            continue
        rolls = {roll.id: roll for roll in Evidence(domain).rolls(name, current_for(domain, name))}
        paid = [roll for roll in rolls.values() if roll.provenance == "rolled" and roll.cause in (None, "answer")]
        if paid:  # an unusable answer is paid for and asked again, with at most twice the tries
            usable = sum(roll.cause is None for roll in paid)
            reviews = round(reviews * len(paid) / max(usable, len(paid) / 2))
        amounts = [_amount([cost_of(detector.adapter, roll) for roll in paid], reviews)]
        judged = "" if domain.judge is None else "unknown"
        if domain.judge and paid:
            costs = [cost_of(domain.judge.adapter, line) for line in _judgements_of(paid, domain)]
            calls = len(costs) * reviews / len(paid)
            judged = f"{calls:.0f}"
            amounts.append(_amount(costs, calls) if costs else 0)
        total = None if None in amounts else sum(filter(None, amounts))
        of_judge = _money(amounts[1]) if amounts[1:] else judged
        rows.append([name, str(reviews), _money(amounts[0]), judged, of_judge, _money(total)])
    if not rows:
        return None
    names = ["detector", "reviews", "their cost", "calls of the judge", "the judge's cost", "in all"]
    lacking = alarm(incomplete(check.snapshot.problems))
    return page(Heading("What an edit costs"), lacking, aside(ABOUT), Table([names, *rows]))


def _judgements_of(rolls: list[Roll], domain: Domain) -> Iterator[Judgement]:
    """Yield each call in which today's judge split, matched or weighed one of these rolls. Controls are paid once."""
    reviews = {roll.prose for roll in rolls if roll.prose}
    findings = {short_hash(finding.text) for roll in rolls for finding in findings_of(roll, domain.judgements)}
    hashes = domain.judge.hashes.values() if domain.judge else ()
    for line in stored_judgements(domain):
        if line.judge in hashes and (line.prose in reviews or findings.intersection(line.findings)):
            yield line


def _amount(costs: list[float | None], calls: float) -> float | None:
    """Return the cost of so many calls, by the mean of the known costs. With none known, it is unknown and not 0."""
    known = [one for one in costs if one is not None]
    return calls * fmean(known) if known else None


def _money(amount: float | None) -> str:
    return "unknown" if amount is None else money(amount)
