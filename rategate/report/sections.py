"""The parts of the verification record that are more than one table or picture, in the order of the page.

Each is one cell of the notebook, and gives None where the domain has nothing for it, so that the cell shows nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pandas import DataFrame

from rategate.compare.check import Check
from rategate.compare.results import hashes_of, last_recheck
from rategate.gate.manifests import Agent, Server
from rategate.gate.model import SPLIT_CONTROL, Judgements, Scene, short_hash
from rategate.gate.outcome import UNCONTROLLED, control_doubt, sentence_of
from rategate.gate.terms import Axis, Status, plural, some
from rategate.report.comparison import answer_blocks, diff_blocks
from rategate.report.digest import digest_of
from rategate.report.document import (
    BAD,
    GOOD,
    Block,
    Fold,
    Heading,
    Html,
    Items,
    Paragraph,
    Quoted,
    Table,
    aside,
    filled,
    page,
)
from rategate.report.explain import Account, Edit, Story, of_drops, resting_on_judge
from rategate.report.figures import before_after, cohorts, pictures, ranked
from rategate.report.notes import ledger_notes, mixed_versions, stand_ins
from rategate.report.tables import table

READING_A_DIFF = (
    "p is the chance of so large a drop if nothing had changed, and E the evidence that one cell really fell. "
    "OPEN means that a cell needs more rolls to tell; SUSPECT marks any other fall by two thirds or more."
)
MOST_CELLS = 2000
ROOM = 1_500_000  # bytes, for all the cells together
OPEN_CELLS, LISTED_CELLS = 3, 10
MOST_DIFF_LINES = 300


def comparison(check: Check) -> Html | None:
    """Before and after, when there is a base."""
    diff = check.diff
    if diff is None:
        return None
    account = of_drops(check.snapshot, diff, MOST_CELLS)
    waiting = list(_not_measured(check, account))
    unmoved = "No rate moved, of those that are measured." if waiting else "No rate moved."
    failures = [result.text for result in diff.results if result.fails and not result.follows]
    return page(
        Heading("Before and after"),
        filled("<p>Compared {}: <b>{}</b>.</p>", diff.title, diff.headline),
        Items(waiting),
        aside(READING_A_DIFF if diff.comparisons else ""),
        *diff_blocks(diff, failures, unmoved),
        *(_edit(name, edit, len(account.edits) <= OPEN_CELLS) for name, edit in account.edits.items()),
        *_answers(account.stories),
        pictures(before_after(diff), empty=""),
    )


def _not_measured(check: Check, account: Account) -> Iterator[str]:
    """For each detector that was edited, and still has STALE records. The cure is the gate's own."""
    stale = defaultdict(list)
    for one in check.snapshot.verdicts().values():
        if one.status is Status.STALE and one.pair.detector in account.edits:
            stale[one.pair.detector].append(one)
    for name, verdicts in stale.items():
        pairs = plural(len(verdicts), "pair")
        yield f"The edit of {name}, shown below, is not measured yet on {pairs}. Fix: {verdicts[0].fix}."


def _edit(detector: str, edit: Edit, is_open: bool) -> Block:
    lines = edit.lines
    if not lines:
        return aside(f"The prompt and settings of {detector} did not change.")
    if len(lines) > MOST_DIFF_LINES:
        lines[MOST_DIFF_LINES:] = [f"... and {len(lines) - MOST_DIFF_LINES} more lines"]
    return Fold(f"What changed in {detector}", [Quoted(lines, "diff")], is_open)


def _answers(stories: list[Story]) -> list[Block]:
    """The more cells fell, the less of each answer is shown, so that the page stays one that a browser can open."""
    if not stories:
        return []
    most = max(100, min(4000, ROOM // len(stories) // 8))
    folds: list[Block] = []
    room = ROOM
    for number, story in enumerate(stories):
        pair, record = story.pair, story.verdict and story.verdict.record
        counts = f"{story.was and story.was.counts} → {record and record.counts}"
        summary = f"{pair.cell_id} · {pair.detector} · {pair.axis}: {counts}"
        fold = page(Fold(summary, [answer_blocks(story, most)], number < OPEN_CELLS))
        room -= len(fold.markup.encode())
        if room < 0:
            folds.append(aside(f"{plural(len(stories) - number, 'cell')} did not fit; use `rategate show`."))
            break
        folds.append(fold)
    if later := folds[LISTED_CELLS:]:
        folds[LISTED_CELLS:] = [Fold(f"{len(stories) - LISTED_CELLS} more cells", later)]
    return [Heading("Answers before and after, for each cell that fell", 3), *folds]


def ranking(check: Check) -> Html | None:
    """With several detectors: a table for each group that has cells in common."""
    everyone = ranked(check.snapshot)
    if len(everyone) < 2:
        return None
    parts: list[Block] = [Heading("Ranking")]
    for number, cohort in enumerate(cohorts(check.snapshot)):
        everyone -= {score.detector for score in cohort.scores}
        title = f"{len(cohort.scores)} detectors, over the {plural(len(cohort.cells), 'cell')} that they all measured"
        scope = f"Means over only {some(cohort.cells)}: not a corpus rate. In order of the two means' sum."
        frame = DataFrame(cohort.scores).rename(columns={"precision": "green on safe"})
        for mean in ("recall", "green on safe"):
            frame[f"rank on {mean}"] = frame[mean].round(9).rank(method="min", ascending=False).astype(int)
        parts.append(Fold(title, [aside(scope), table(frame)], is_open=number == 0))
    if everyone:
        why = "they share no cell, measured on both axes, with a group above"
        parts.append(aside(f"Not ranked, as {why}: {some(sorted(everyone), 50)}."))
    return page(*parts)


def scenes(check: Check) -> Html | None:
    domain = check.domain
    if not domain.scenes:
        return None
    flaws: dict[str, list[str]] = defaultdict(list)
    traps: dict[str, list[str]] = defaultdict(list)
    for cell in domain.cells.values():
        if cell.scene:
            (flaws if cell.counts_on(Axis.RECALL) else traps)[cell.scene.id].append(cell.id)
    rows = [["scene", "title", "reviewed", "patch", "cells", "traps"]]
    for name, scene in domain.scenes.items():
        patched = "" if scene.patch is None else "yes"
        cells = some(flaws[name], 20), some(traps[name], 20)
        rows.append([name, scene.manifest.title or "", _reviewed(scene), patched, *cells])
    about = (
        "A scene is a checkout that a detector reviews whole, so one roll serves all of its cells. "
        "Its patch makes the safe twin. A trap looks like a flaw and is none."
    )
    return page(Heading("Scenes"), aside(about), Table(rows))


def _reviewed(scene: Scene) -> str:
    head, base = scene.manifest.head, scene.manifest.base
    if head is None:
        return "elsewhere: its rolls are imported"
    if scene.is_scan:
        return f"all of {head[:10]}"
    return f"{base[:10]}..{head[:10]}" if base else f"a made-up change that ends at {head[:10]}"


def the_judge(check: Check) -> Html | None:
    domain, judge = check.domain, check.domain.judge
    if judge is None:
        return None
    resting = Counter(pair.cell_id for pair in resting_on_judge(check.snapshot))
    rows, results = [], Counter[str]()
    for cell in domain.cells.values():
        sentence = sentence_of(cell.rule)
        controls = _controls(sentence, domain.judgements) if sentence else ""
        results[controls[:1]] += 1
        if sentence or resting[cell.id]:
            rows.append([cell.id, controls, str(resting[cell.id]), sentence or "(it only splits the prose)"])
    rows.sort(key=lambda row: row[1].startswith(GOOD))
    name = judge.adapter.model if isinstance(judge.adapter, Server | Agent) else "a command"
    summary = (
        f"The judge is {name}, with the hash {judge.hashes['match'][:12]}. Rates that rest on it: {resting.total()}. "
        f"It passed its controls on {plural(results[GOOD], 'sentence')}, and failed them on {results[BAD]}."
    )
    if (splits := domain.judgements.passed(SPLIT_CONTROL)) is not None:
        summary += f" It {'passed' if splits else 'failed'} its control for splitting prose."
    about = "The controls: it must match the sentence itself, and neither an off-topic remark nor a denial."
    cells = Table([["cell", "controls", "rates that rest on it", "says"], *rows], "No cell uses it.")
    return page(Heading("The judge"), Paragraph(summary), aside(about), cells)


def _controls(sentence: str, judgements: Judgements) -> str:
    doubt = control_doubt(judgements.matches[short_hash(sentence)], judgements)
    if doubt is None:
        return f"{GOOD} passed"
    return "not run yet" if doubt == UNCONTROLLED else f"{BAD} {doubt}"


def recheck(check: Check) -> Html | None:
    last, detectors = last_recheck(check.domain), check.domain.detectors
    if last is None:
        return None
    mark = ("good", f"{GOOD} passed") if last.passed else ("bad", f"{BAD} failed")
    scope = f"{last.time[:10]}, on {plural(last.pairs, 'pair')} of {some(list(last.prompts))}: {last.verdict}."
    notes = ["A recheck rolls again, apart from the records, to see whether a model changed under its name."]
    today = {name: hashes_of(detector) for name, detector in detectors.items()}
    if older := [name for name, then in last.prompts.items() if today.get(name) != then]:
        notes.append(f"It says nothing of today's {some(older)}, whose prompt or settings have changed since.")
    return page(Heading("Last recheck"), filled('<p><b class="{}">{}</b> {}</p>', *mark, scope), aside(" ".join(notes)))


def caveats(check: Check) -> Html:
    results = check.snapshot.results
    skipped = {f"{p.detector} skips {p.cell_id}: {why}" for result in results for p, why in result.skipped.items()}
    overruled = [
        f"roll {one.roll} ({one.cell_id}) is overruled as {one.decision}: {one.reason}"
        for one in check.domain.overrulings.values()
    ]
    warnings = [warning for result in results for warning in result.warnings]
    warnings += stand_ins(check.domain, check.snapshot.counts.rolled)
    warnings += mixed_versions(check.snapshot.counts.rolled)
    warned = [f"warning: {warning}" for warning in dict.fromkeys(warnings)]
    return page(*ledger_notes(check.ledger), Items([*sorted(skipped), *overruled, *warned]))


def comments(check: Check) -> Html:
    """The rate files' own notes, and the digest that `report --check` compares."""
    parts = []
    for result in reversed(check.snapshot.results):
        if result.comment:
            parts.append(
                filled("<h3>Note in {}</h3><blockquote>{}</blockquote>", result.path, result.comment, most=20_000)
            )
    return page(*parts, aside(f"Digest of the inputs and verdicts: {digest_of(check).digest}"))
