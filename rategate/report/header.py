"""The first screen of the verification record: green or red, how much is measured, and what is and is not claimed.

Many readers see no more than this, so all that qualifies a green stands beside it. Every claim is computed from
the check, and none is written by hand.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from rategate.compare.check import Check
from rategate.compare.rechecks import failed_rechecks
from rategate.gate.errors import FOLLOWS
from rategate.gate.model import Domain
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import Axis, Status, decimal, plural, some, span
from rategate.gate.verdicts import GateResult, Rate, Verdict
from rategate.report.cells import named, never_caught
from rategate.report.digest import digest_of
from rategate.report.document import (
    BAD,
    GOOD,
    Block,
    Group,
    Heading,
    Html,
    Items,
    Paragraph,
    alarm,
    aside,
    filled,
    page,
)
from rategate.report.explain import resting_on_judge
from rategate.report.figures import LOOKS, states_of
from rategate.report.notes import incomplete, marks_of, rolls_once
from rategate.report.reservations import reservations
from rategate.report.summary import summary

OPENING = (
    "<p>This page checks whether the rates of {} were measured with today's prompt, on {}. "
    "Each flaw is a <dfn>cell</dfn>, and most have a <dfn>safe twin</dfn>: the same code with the flaw fixed, "
    "which a good detector leaves alone.</p>"
    '<p class="aside">A <dfn>roll</dfn> is one run of a detector on one piece of code, and a <dfn>rate</dfn> '
    "is the share of good rolls. The <dfn>floor</dfn>, {}, is the lowest rate that counts as healthy. "
    "A <dfn>gate</dfn> is one check that CI runs. A <dfn>record</dfn> is the count behind a rate, and is "
    "<dfn>STALE</dfn> once the prompt has changed.</p>"
)
WHAT_GREEN_MEANS = (
    "Every recorded rate belongs to today's prompt, or to its pin. That does not say that the rates are good."
)
QUESTION = {
    Axis.RECALL: "How often does the detector raise the flaw?",
    Axis.PRECISION: "How often does it leave the safe twin alone?",
}
STATES = {
    "measured": "at or above the floor",
    "below floor": "below the floor",
    "failed": "failed: the record is stale, faulty or unreadable",
    "pending": "pending: no record yet",
}
MOST_NAMES, FEW_NAMES = 20, 5
MOST_SEGMENTS = 40
UNIT = {Axis.RECALL: "flaw", Axis.PRECISION: "safe twin"}
FEW_CLAIMS = 3


def verdict(check: Check) -> Html:
    """Return the first screen. It carries the style sheet, so that Jupyter shows what the record shows."""
    head = check.snapshot
    style = Path(__file__).with_name("record.css").read_text("utf-8")
    claims = Group([Heading("Claimed", 3), Items(list(claimed(check)))])
    limits = Group([Heading("Not claimed", 3), Items(list(not_claimed(check)))])
    return page(
        Html(f'<style>{style}</style><header id="verdict" {digest_of(check).attributes}>'),
        filled("<h1>{} <small>verification record</small></h1>", check.domain.name),
        _opening(check),
        _banner(check),
        alarm(incomplete(head.problems)),
        *(summary(check.diff) if check.diff else ()),
        Group([_axis(head, head.recall), _axis(head, head.precision)], "two"),
        Group([claims, limits], "two"),
        *_pending(head.precision),
        *_pending(head.recall),
        Html("</header>"),
    )


def _opening(check: Check) -> Block:
    rated, flaws = check.domain.rated, len(check.domain.cells) - len(check.snapshot.recall.one_sided)
    who = f"the LLM detector {rated[0]}" if len(rated) == 1 else plural(len(rated), "LLM detector")
    return filled(OPENING, who, plural(flaws, "known flaw"), str(check.snapshot.policy.floor))


def _axis(head: Snapshot, result: GateResult) -> Block:
    counts = Counter(states_of(result).values())
    order = [state for state in LOOKS if counts[state]]
    segments = []
    for state in order:
        sizes = [1] * counts[state] if counts.total() <= MOST_SEGMENTS else [counts[state]]
        segments += [f'<i class="{state.replace(" ", "-")}" style="flex:{size}"></i>' for size in sizes]
    unit = "cell" if len(result.standings()) < 2 else "cell-detector pair"
    parts = "".join(f"<li><b>{counts[state]}</b> {STATES[state]}</li>" for state in order)
    apart = []
    if result.one_sided:
        apart.append(f"{plural(len(result.one_sided), 'cell')} with no {result.axis.subject}")
    if result.skipped:
        apart.append(f"{len(result.skipped)} skipped")
    if strays := len({verdict.pair for verdict in result.verdicts}.difference(result.expected)):
        apart.append(f"{plural(strays, 'record')} of no routed pair")
    blocks = [
        Heading(result.axis.capitalize(), 3),
        aside(QUESTION[result.axis]),
        Html(f'<div class="bar" aria-hidden="true">{"".join(segments)}</div>'),
        Html(f'<p>Of {plural(counts.total(), unit)}:</p><ul class="parts">{parts}</ul>'),
        aside(f"Apart from these: {', '.join(apart)}." if apart else ""),
        Paragraph(extent(result)),
        Items([f"{name}: {words}." for name in result.standings() if (words := _errors(head, name, result))], "alarm"),
    ]
    if result.axis is Axis.RECALL and (missed := never_caught(head)):
        names = Items([named(head.domain.cells[cell]) for cell in missed[:FEW_NAMES]])
        blocks += [Paragraph("Never caught with today's prompt:", "side bad"), names]
        blocks.append(aside(f"And {len(missed) - FEW_NAMES} more, under Cells." if missed[FEW_NAMES:] else ""))
    return Group(blocks, "axis")


def _errors(head: Snapshot, detector: str, result: GateResult) -> str:
    own = {p: tally for p, tally in head.counts.speaking().items() if (p.detector, p.axis) == (detector, result.axis)}
    errors = rolls_once(head.domain, {pair: tally.errors for pair, tally in own.items()})
    reviews = rolls_once(head.domain, {pair: tally.errors + tally.k + tally.unjudged for pair, tally in own.items()})
    return f"{errors} of {plural(reviews, 'review')} ended in an error, which no rate counts" if errors else ""


def _pending(result: GateResult) -> list[Block]:
    cells = list(dict.fromkeys(pair.cell_id for pair, state in states_of(result).items() if state == "pending"))
    if not cells:
        return []
    names = cells if len(cells) <= MOST_NAMES else [*cells[: MOST_NAMES - 1], f"and {len(cells) - MOST_NAMES + 1} more"]
    return [Heading(f"Rate-pending on {result.axis}: {plural(len(cells), 'cell')}", 3), Items(names, "chips")]


def _banner(check: Check) -> Block:
    if failed := sum(not gate.passed for gate in check.gates):
        title = f"{BAD} RED: {failed} of {len(check.gates)} gates {'fails' if failed == 1 else 'fail'}"
        look, reasons = "verdict red", list(_causes(check))
    else:
        title = f"{GOOD} GREEN: all {len(check.gates)} gates pass"
        look, reasons = "verdict", [WHAT_GREEN_MEANS] if check.snapshot.rates() else []
    if alarms := [f"{BAD} {failure}." for failure in failed_rechecks(check.snapshot)]:
        title += f", {'and' if failed else 'but'} {plural(len(alarms), 'recheck')} did not pass"
    heading = filled("<strong>{}</strong>", title)
    return Group([heading, Items(alarms, "alarm"), Items([*reasons, *reservations(check)])], look)


def _causes(check: Check) -> Iterator[str]:
    """Yield each cause of red once: unreadable files, then failing records by their status, then the rest."""
    by_status = defaultdict(list)
    for result in check.snapshot.results:
        for verdict in chain.from_iterable(result.failures()):
            by_status[verdict.status].append(verdict)
    unreadable = check.snapshot.problems
    others = [cause for gate in check.gates if not gate.detail for cause in gate.causes if cause not in unreadable]
    yield from map(str, unreadable)
    yield from (_group(verdicts, check.domain) for verdicts in by_status.values())
    yield from dict.fromkeys(str(cause) for cause in others if cause.kind != FOLLOWS)


def _group(verdicts: list[Verdict], domain: Domain) -> str:
    axes = Counter(verdict.pair.axis for verdict in verdicts)
    detectors = Counter(verdict.pair.detector or "?" for verdict in verdicts)
    cells = some(list(dict.fromkeys(verdict.pair.cell_id or "?" for verdict in verdicts)))
    where = " and ".join(f"{count} on {axis}" for axis, count in axes.items())
    whose = some([f"{name} ({count})" for name, count in detectors.items()], 10)
    reasons = _distinct([verdict.reason for verdict in verdicts])
    fixes = _distinct([verdict.fix for verdict in verdicts])
    paths = " and ".join(f"`{domain.rate_file(axis)}`" for axis in axes)
    what = f"{plural(len(verdicts), 'record')} {verdicts[0].status}, {where}, of {whose}"
    return f"{what}: {reasons}. For {cells}, in {paths}. Fix: {fixes}."


def _distinct(texts: list[str]) -> str:
    distinct = list(dict.fromkeys(texts))
    shown, later = "; ".join(distinct[:3]), distinct[3:]
    return f"{shown}; and {len(later)} more, under Bookkeeping" if later else shown


def extent(result: GateResult) -> str:
    """Say how much is measured, such as "n=1: one of 17 safe twins is measured; no corpus rate is claimed"."""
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
                facts = [f"95% {span(overall[1])}, n={standing.routed}", _errors(check.snapshot, name, result)]
                if name in check.domain.carried:
                    facts.append("carried over an edit of its instructions")
                means.append(f"{name} {decimal(overall[0], 2)} ({'; '.join(filter(None, facts))})")
        lowest = [_rate(rate) for rate in sorted(result.rates.values(), key=lambda rate: rate.record.rate)[:FEW_CLAIMS]]
        if len(means) > FEW_CLAIMS:
            yield f"{axis}: a mean for each of the {len(means)} detectors with every cell measured (see Detectors)."
        elif means:
            yield f"{axis}, as the mean over all of a detector's routed cells: {', '.join(means)}."
        elif len(result.rates) > FEW_CLAIMS:
            yield f"{axis}: {plural(len(result.rates), 'rate')}, each for its own cell alone. The lowest: {lowest[0]}."
        elif lowest:
            yield f"{axis}: {', '.join(lowest)}."
    if not check.snapshot.rates():
        yield "No rate at all: no record is valid."
    elif labelled := check.ledger.model_labelled:
        yield f"This is model-labelled for {plural(labelled, 'cell')}: a model wrote the sentence that names the flaw."


def _rate(rate: Rate) -> str:
    verdict, record = rate.verdict, rate.record
    facts = [verdict.pair.detector, f"95% {span(record.interval)}"]
    if verdict.status is not Status.OK:
        facts.append("below the floor")
    return f"{verdict.pair.cell_id} {record.counts} ({', '.join([*facts, *marks_of(verdict)])})"


def not_claimed(check: Check) -> Iterator[str]:
    results = check.snapshot.results
    if any(not standing.overall for result in results for standing in result.standings().values()):
        yield "No corpus rate, and no rate for a detector on an axis where a cell is pending or failed."
    else:
        yield "No rate for code outside this corpus."
    yield "No mutant coverage: reworded or renamed copies of a flaw are not tested."
    if carried := some(list(check.domain.carried), FEW_CLAIMS):
        yield f"No measurement of today's instruction files of {carried}: its records are carried on someone's word."
    if check.ledger.pinned:
        pinned = some(check.ledger.pinned, FEW_CLAIMS)
        yield f"No sight of drift for {pinned}: the prompt is pinned, that is, known here only by its hash."
    for detector in check.domain.detectors.values():
        if left_out := detector.instructions.left_out:
            yield f"No hooks, MCP servers or plugins for {detector.id}: its sealed runs leave out {some(left_out)}."
    if judged := resting_on_judge(check.snapshot):
        yield f"No person's reading behind {plural(len(judged), 'rate')}: a model judged the answers (see Bookkeeping)."
    sources = Counter(rate.record.provenance for rate in check.snapshot.rates().values())
    if sources["transcribed"]:
        yield f"No evidence for {plural(sources['transcribed'], 'transcribed count')}: taken on someone's word."
    if sources["imported"]:
        yield f"No binding to an artifact or model for {plural(sources['imported'], 'imported count')}."
