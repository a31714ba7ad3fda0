"""The first screen of the verification record."""

from collections import Counter

from rategate import seal
from rategate.check import Check
from rategate.gate.verdicts import GateResult
from rategate.recount.rechecks import last_recheck
from rategate.render.record import claims, figures
from rategate.render.record.banner import banner
from rategate.render.record.html import Html, anchor, aside, items, style, text
from rategate.render.record.ranking import ranked
from rategate.render.record.states import states_of
from rategate.terms import Axis
from rategate.wording import plural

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
        f"{_pending(head.precision)}{_pending(head.recall)}{_contents(check)}</header>"
    )


def _opening(check: Check) -> str:
    rated, flaws = check.domain.rated, len(check.domain.cells) - len(check.snapshot.recall.one_sided)
    who = f"the LLM detector {rated[0]}" if len(rated) == 1 else plural(len(rated), "LLM detector")
    return (
        f"<p>This page checks whether the rates of {text(who)} were measured with today's prompt, "
        f"on {plural(flaws, 'known flaw')}. "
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


def _pending(result: GateResult) -> str:
    cells = list(dict.fromkeys(pair.cell_id for pair, state in states_of(result).items() if state == "pending"))
    if not cells:
        return ""
    names = cells if len(cells) <= MOST_NAMES else [*cells[: MOST_NAMES - 1], f"and {len(cells) - MOST_NAMES + 1} more"]
    return f"<h3>Rate-pending on {result.axis}: {plural(len(cells), 'cell')}</h3>" + items(names, "chips")


def _contents(check: Check) -> str:
    sections = {
        "Gates": True,
        "Before and after": check.diff,
        "Rates": True,
        "Detectors": True,
        "Ranking": len(ranked(check.snapshot)) > 1,
        "Scenes": check.domain.scenes,
        "The judge": check.domain.judge,
        "Last recheck": last_recheck(check.domain),
        **dict.fromkeys(("Pictures", "Ledger", "Rate-pending", "Drift drill", "Inputs"), True),
    }
    links = [f'<li><a href="#{anchor(title)}">{title}</a></li>' for title, shown in sections.items() if shown]
    return f'<nav aria-label="Contents"><h3>Contents</h3><ul>{"".join(links)}</ul></nav>'
