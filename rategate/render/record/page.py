"""The parts of the verification record that are more than one table or picture."""

from collections import defaultdict
from collections.abc import Iterator

from rategate import seal
from rategate.check import Check
from rategate.diff.margin import margin_words
from rategate.explain.account import Account, of_drops
from rategate.recount.models import stand_ins
from rategate.recount.tallies import Dated, counted_as
from rategate.render.record import answers, figures, tables
from rategate.render.record.html import Html, aside, fold, heading, items, pictures, table, text
from rategate.render.record.ranking import cohorts, ranked
from rategate.render.shared.diff import caution, listed, promises
from rategate.render.shared.rates import ledger_notes
from rategate.terms import Status
from rategate.wording import plural, some

READING_A_DIFF = (
    "p is the chance of so large a drop if nothing had changed, and E the evidence that one cell really fell. "
    "OPEN means that a cell needs more rolls to tell; SUSPECT marks any other fall by two thirds or more."
)


def comparison(check: Check) -> Html | None:
    """Before and after, when there is a base."""
    diff = check.diff
    if diff is None:
        return None
    account = of_drops(check.snapshot, diff, answers.MOST_CELLS)
    waiting = list(_not_measured(check, account))
    parts = [
        heading("Before and after"),
        f"<p>Compared {text(diff.title)}: <b>{text(diff.headline)}</b>.</p>",
        items(waiting),
    ]
    if diff.comparisons:
        nothing = "No rate moved, of those that are measured." if waiting else "No rate moved."
        parts += [aside(READING_A_DIFF), table(tables.axes(diff)).markup, table(tables.changes(diff), nothing).markup]
    unheld = [one for one in diff.comparisons if one.margin_fails]
    margins = [f"on {one.axis}, {one.detector}: {margin_words(one.margin)}" for one in unheld if one.margin]
    parts += [items([*margins, *promises(diff), *listed(diff), *diff.notes]), answers.why(account)]
    if picture := figures.before_after(diff):
        parts.append(pictures(picture).markup)
    if warning := caution(diff):
        parts.append(aside(warning))
    return Html("".join(parts))


def _not_measured(check: Check, account: Account) -> Iterator[str]:
    """For each detector that was edited, and still has STALE records. The cure is the gate's own."""
    stale = defaultdict(list)
    for one in check.snapshot.verdicts().values():
        if one.status is Status.STALE and one.pair.detector in account.edits:
            stale[one.pair.detector].append(one)
    for name, verdicts in stale.items():
        pairs = plural(len(verdicts), "pair")
        yield f"The edit of {name}, shown below, is not measured yet on {pairs}. Fix: {verdicts[0].fix}."


def ranking(check: Check) -> Html | None:
    """With several detectors: a table for each group that has cells in common."""
    everyone = ranked(check.snapshot)
    if len(everyone) < 2:
        return None
    parts = [heading("Ranking")]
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
    served = stand_ins(check.domain, counted_as(Dated, check.snapshot).rolled)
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
