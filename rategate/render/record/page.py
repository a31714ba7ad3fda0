"""The parts of the verification record that are more than one table or picture."""

from collections import Counter

from rategate import seal
from rategate.check import Check
from rategate.explain.account import of_drops
from rategate.gate.tally import count
from rategate.gate.verdicts import GateResult
from rategate.recount.models import stand_ins
from rategate.recount.tallies import Dated
from rategate.render.record import answers, claims, figures, tables
from rategate.render.record.banner import banner
from rategate.render.record.html import Html, aside, fold, items, pictures, style, table, text
from rategate.render.record.ranking import cohorts
from rategate.render.record.states import states_of
from rategate.render.shared.diff import caution, listed, promises
from rategate.render.shared.rates import ledger_notes
from rategate.terms import Axis
from rategate.wording import plural, some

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
SECTIONS = [
    "Gates",
    "Before and after",
    "Rates",
    "Detectors",
    "Pictures",
    "Ledger",
    "Rate-pending",
    "Drift drill",
    "Inputs",
]
READING_A_DIFF = (
    "p is the chance of so large a drop if nothing had changed, and E the evidence that one cell really fell. "
    "OPEN means that a cell needs more rolls to tell; SUSPECT marks any other fall by two thirds or more."
)
MOST_NAMES = 20
MOST_SEGMENTS = 40


def verdict(check: Check) -> Html:
    """The first screen: what is verified, green or red, how much is measured, and what is and is not claimed."""
    head = check.snapshot
    return Html(
        f'{style()}<header id="verdict" {seal.of(check).attributes}>'
        f"<h1>{text(check.domain.name)} <small>verification record</small></h1>"
        f"{_opening(check)}{banner(check)}"
        f'<div class="two">{_axis(head.recall)}{_axis(head.precision)}</div>'
        f'<div class="two"><div><h3>Claimed</h3>{items(claims.claimed(check))}</div>'
        f"<div><h3>Not claimed</h3>{items(claims.not_claimed(check))}</div></div>"
        f"{_pending(head.precision)}{_contents(check)}</header>"
    )


def _opening(check: Check) -> str:
    rated = check.domain.rated
    who = f"the LLM detector {rated[0]}" if len(rated) == 1 else plural(len(rated), "LLM detector")
    return (
        f"<p>This page checks whether the rates of {text(who)} were measured with today's prompt, "
        f"on {plural(len(check.domain.cells), 'known flaw')}. "
        "Each flaw is a <dfn>cell</dfn>, and most have a <dfn>safe twin</dfn>: the same code with the flaw fixed, "
        "which a good detector leaves alone.</p>"
        '<p class="aside">A <dfn>roll</dfn> is one run of a detector on one piece of code, and a <dfn>rate</dfn> '
        f"is the share of good rolls. The <dfn>floor</dfn>, {check.snapshot.policy.floor}, is the lowest rate that "
        "counts as healthy. A <dfn>gate</dfn> is one check that CI runs, and a rate's record is <dfn>STALE</dfn> "
        "once the prompt has changed.</p>"
    )


def _axis(result: GateResult) -> str:
    counts = Counter(states_of(result).values())
    order = [state for state in figures.LOOKS if counts[state]]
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
    return (
        f'<section class="axis"><h3>{result.axis.capitalize()}</h3>{aside(QUESTION[result.axis])}'
        f'<div class="bar" aria-hidden="true">{"".join(segments)}</div>'
        f'<p>Of {plural(counts.total(), unit)}:</p><ul class="parts">{parts}</ul>'
        f"{aside('Apart from these: ' + ', '.join(apart) + '.') if apart else ''}"
        f"<p>{text(claims.extent(result))}</p></section>"
    )


def _pending(precision: GateResult) -> str:
    cells = list(dict.fromkeys(pair.cell_id for pair, state in states_of(precision).items() if state == "pending"))
    if not cells:
        return ""
    names = cells if len(cells) <= MOST_NAMES else [*cells[: MOST_NAMES - 1], f"and {len(cells) - MOST_NAMES + 1} more"]
    return f"<h3>Rate-pending on precision: {plural(len(cells), 'cell')}</h3>" + items(names, "chips")


def _contents(check: Check) -> str:
    titles = [title for title in SECTIONS if check.diff or title != "Before and after"]
    links = "".join(f'<li><a href="#{title.replace(" ", "-")}">{title}</a></li>' for title in titles)
    return f'<nav aria-label="Contents"><h3>Contents</h3><ul>{links}</ul></nav>'


def comparison(check: Check) -> Html | None:
    """Before and after, when there is a base."""
    diff = check.diff
    if diff is None:
        return None
    parts = [
        '<h2 id="Before-and-after">Before and after</h2>',
        f"<p>Compared {text(diff.title)}: <b>{text(diff.headline)}</b>.</p>",
        aside(READING_A_DIFF),
        table(tables.axes(diff), "No pair has a count on both sides.").markup,
        items([*promises(diff), *listed(diff), *diff.notes]),
        table(tables.changes(diff), "No rate moved.").markup,
        answers.why(of_drops(check.snapshot, diff, answers.MOST_CELLS)),
    ]
    if picture := figures.before_after(diff):
        parts.append(pictures(picture).markup)
    if warning := caution(diff):
        parts.append(aside(warning))
    return Html("".join(parts))


def ranking(check: Check) -> Html | None:
    """With several detectors: a table for each group that has cells in common."""
    everyone = {name for result in check.snapshot.results for name in result.standings()}
    if len(everyone) < 2:
        return None
    parts = ["<h3>Ranking on shared cells</h3>"]
    for number, cohort in enumerate(cohorts(check.snapshot)):
        everyone -= {score.detector for score in cohort.scores}
        title = f"{len(cohort.scores)} detectors, over the {plural(len(cohort.cells), 'cell')} that they all measured"
        scope = f"Means over only {some(cohort.cells)}: not a corpus rate. In order of the two means' sum."
        parts.append(fold(title, aside(scope) + table(tables.ranking(cohort)).markup, is_open=number == 0))
    if everyone:
        why = "they share no cell, measured on both axes, with a group above"
        parts.append(aside(f"Not ranked, as {why}: {some(sorted(everyone), 50)}."))
    return Html("".join(parts))


def caveats(check: Check) -> Html:
    results = check.snapshot.results
    skipped = {f"{p.detector} skips {p.cell_id}: {why}" for result in results for p, why in result.skipped.items()}
    overruled = [
        f"roll {one.roll} ({one.cell_id}) is overruled as {one.verdict}: {one.reason}"
        for one in check.domain.overrulings.values()
    ]
    warnings = dict.fromkeys(f"warning: {warning}" for result in results for warning in result.warnings)
    served = stand_ins(check.domain, count(check.domain, Dated).rolled)
    warnings.update(dict.fromkeys(f"warning: {warning}" for warning in served))
    notes = "".join(f"<p>{text(note)}</p>" for note in ledger_notes(check.ledger))
    return Html(notes + items([*sorted(skipped), *overruled, *warnings]))


def comments(check: Check) -> Html:
    """The rate files' own notes, and the digest that `report --check` compares."""
    parts = []
    for result in reversed(check.snapshot.results):
        if result.comment:
            parts.append(f"<h3>Note in {text(result.path)}</h3><blockquote>{text(result.comment, 20_000)}</blockquote>")
    parts.append(aside(f"Digest of the inputs and verdicts: {seal.of(check).digest}"))
    return Html("".join(parts))
