"""The parts of the verification record that are more than one table or picture."""

from collections import Counter

from rategate import seal
from rategate.check import Check
from rategate.gate.verdicts import GateResult
from rategate.render import claims, figures, sheets
from rategate.render.html import BAD, GOOD, Html, aside, items, pictures, style, table, text
from rategate.render.tables import caution, listed
from rategate.terms import Axis
from rategate.wording import MUTANT_NOTE, pinned_note, plural, some

MEANING = {Axis.RECALL: "raises the flaw", Axis.PRECISION: "stays green on the safe twin"}
MOST_NAMES = 24
MOST_SEGMENTS = 40


def verdict(check: Check) -> Html:
    """The first screen: green or red, how much is measured, and what is and is not claimed."""
    recall, precision = check.snapshot.results
    return Html(
        f'{style()}<header id="verdict" {seal.of(check).attributes}>'
        f"<h1>{text(check.domain.name)} <small>verification record</small></h1>{_banner(check)}"
        f'<div class="two">{_axis(precision)}{_axis(recall)}</div>'
        f'<div class="two"><div><h3>Claimed</h3>{items(claims.claimed(check))}</div>'
        f"<div><h3>Not claimed</h3>{items(claims.not_claimed(check))}</div></div>"
        f"{_pending(precision)}</header>"
    )


def _banner(check: Check) -> str:
    failed = [gate for gate in check.gates if not gate.passed]
    if failed:
        title = f"{BAD} RED: {len(failed)} of {len(check.gates)} gates fail{'s' * (len(failed) == 1)}"
        why = items(f"{gate.name}: {gate.causes[0].brief}" for gate in failed)
        return f'<div class="verdict red"><strong>{title}</strong>{why}</div>'
    states = Counter(state for result in check.snapshot.results for state in result.states().values())
    meaning = "No record is stale or malformed." if check.snapshot.rates() else "Nothing is measured yet."
    if open_points := [f"{plural(states[s], 'rate')} {s}" for s in ("pending", "below floor") if states[s]]:
        meaning += f" Green does not vouch for the rest: {' and '.join(open_points)}."
    title = f"{GOOD} GREEN: all {len(check.gates)} gates pass"
    return f'<div class="verdict"><strong>{title}</strong>{meaning}</div>'


def _axis(result: GateResult) -> str:
    counts = Counter(result.states().values())
    order = [state for state in figures.LOOKS if counts[state]]
    if counts.total() <= MOST_SEGMENTS:
        segments = [(state, 1) for state in order for _ in range(counts[state])]
    else:
        segments = [(state, counts[state]) for state in order]
    bar = "".join(f'<i class="{state.replace(" ", "-")}" style="flex:{size}"></i>' for state, size in segments)
    legend = [f"{counts[state]} {'at or above the floor' if state == 'measured' else state}" for state in order]
    legend += [f"{plural(len(result.one_sided), 'cell')} with no safe twin"] if result.one_sided else []
    unit = "cells" if len(result.standings()) < 2 else "cell-detector pairs"
    return (
        f'<section class="axis"><h3>{result.axis.capitalize()} <span>{MEANING[result.axis]}</span></h3>'
        f"<p><b>{result.measured} of {len(result.expected)}</b> {unit} measured</p>"
        f'<div class="bar" aria-hidden="true">{bar}</div>{aside(" · ".join(legend))}'
        f"<p>{text(claims.extent(result))}</p></section>"
    )


def _pending(precision: GateResult) -> str:
    cells = list(dict.fromkeys(pair.cell_id for pair in precision.unmeasured))
    if not cells:
        return ""
    rest = [f"and {len(cells) - MOST_NAMES} more"] if len(cells) > MOST_NAMES else []
    title = f"<h3>Rate-pending on precision: {plural(len(cells), 'cell')}</h3>"
    return title + items(cells[:MOST_NAMES] + rest, "chips")


def comparison(check: Check) -> Html | None:
    """Before and after, when there is a base."""
    diff = check.diff
    if diff is None:
        return None
    dropped = listed(diff)
    parts = [
        f"<h2>Before and after</h2><p>Compared {text(diff.title)}: <b>{text(diff.headline)}</b>.</p>",
        table(sheets.axes(diff), "No pair has a valid record on both sides.").markup,
        pictures(figures.before_after(diff), empty="No rate moved.").markup,
        table(sheets.changes(diff)).markup if diff.changes else "",
        items([*(str(cause) for cause in diff.causes), *dropped, *diff.notes][:MOST_NAMES]),
        aside(warning) if (warning := caution(diff)) else "",
    ]
    return Html("".join(parts))


def caveats(check: Check) -> Html:
    warnings = list(dict.fromkeys(warning for result in check.snapshot.results for warning in result.warnings))
    notes = [MUTANT_NOTE, *([pinned_note(check.ledger.pinned)] if check.ledger.pinned else [])]
    notes += [f"{plural(len(warnings), 'warning')}: {some(warnings)}"] if warnings else []
    return Html("".join(f"<p>{text(note)}</p>" for note in notes))


def comments(check: Check) -> Html:
    """The rate files' own notes, and the digest that `report --check` compares."""
    quotes = "".join(
        f"<h3>Note in {text(result.path)}</h3><blockquote>{text(result.comment, 20_000)}</blockquote>"
        for result in reversed(check.snapshot.results)
        if result.comment
    )
    return Html(quotes + aside(f"Digest of the inputs and verdicts: {seal.of(check).digest}"))
