"""The parts of the verification record that are more than one table or picture.

The verification record's answer to "why did it fall?": the prompt's diff, and answers before and after.

The verification record's account of the judge: which rates rest on it, and how it did on its controls.

The verification record's account of the last recheck.

The verification record's account of the scenes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pandas import DataFrame

from rategate.compare.check import Check
from rategate.compare.results import hashes_of, last_recheck
from rategate.gate.manifests import SceneManifest, Server
from rategate.gate.model import short_hash
from rategate.gate.outcome import UNCONTROLLED, control_doubt, sentence_of
from rategate.gate.terms import Axis, Status, plural, some
from rategate.report.comparison import caution, listed, promises
from rategate.report.digest import digest_of
from rategate.report.document import BAD, GOOD, Html, aside, clip, fold, heading, items, text
from rategate.report.explain import (
    Account,
    Edit,
    ExplainedRoll,
    Story,
    finding_lines,
    judges_reasons,
    of_drops,
    resting_on_judge,
)
from rategate.report.figures import before_after, cohorts, pictures, ranked
from rategate.report.notes import ledger_notes, stand_ins
from rategate.report.tables import axes_frame, changes_frame, ranking_table, table

READING_A_DIFF = (
    "p is the chance of so large a drop if nothing had changed, and E the evidence that one cell really fell. "
    "OPEN means that a cell needs more rolls to tell; SUSPECT marks any other fall by two thirds or more."
)
MOST_CELLS = 2000
ROOM = 1_500_000  # bytes, for all the cells together
OPEN_CELLS = 3
MOST_DIFF_LINES = 300


def comparison(check: Check) -> Html | None:
    """Before and after, when there is a base."""
    diff = check.diff
    if diff is None:
        return None
    account = of_drops(check.snapshot, diff, MOST_CELLS)
    waiting = list(_not_measured(check, account))
    parts = [
        heading("Before and after"),
        f"<p>Compared {text(diff.title)}: <b>{text(diff.headline)}</b>.</p>",
        items(waiting),
    ]
    if diff.comparisons:
        nothing = "No rate moved, of those that are measured." if waiting else "No rate moved."
        parts += [aside(READING_A_DIFF), table(axes_frame(diff)).markup, table(changes_frame(diff), nothing).markup]
    failures = [result.text for result in diff.results if result.fails and not result.follows]
    parts += [items([*failures, *promises(diff), *listed(diff), *diff.notes]), answers_html(account)]
    if picture := before_after(diff):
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
        parts.append(fold(title, aside(scope) + table(ranking_table(cohort)).markup, is_open=number == 0))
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
    served = stand_ins(check.domain, check.snapshot.counts.rolled)
    warnings.update(dict.fromkeys(f"warning: {warning}" for warning in served))
    notes = "".join(f"<p>{text(note)}</p>" for note in ledger_notes(check.ledger))
    return Html(notes + items([*sorted(skipped), *overruled, *warnings]))


def comments(check: Check) -> Html:
    """The rate files' own notes, and the digest that `report --check` compares."""
    parts = []
    for result in reversed(check.snapshot.results):
        if result.comment:
            parts.append(f"<h3>Note in {text(result.path)}</h3><blockquote>{text(result.comment, 20_000)}</blockquote>")
    parts.append(aside(f"Digest of the inputs and verdicts: {digest_of(check).digest}"))
    return Html("".join(parts))


def answers_html(account: Account) -> str:
    parts = [_edit(detector, edit, len(account.edits) <= OPEN_CELLS) for detector, edit in account.edits.items()]
    if not account.stories:
        return "".join(parts)
    parts.append("<h3>Answers before and after, for each cell that fell</h3>")
    most = max(100, min(4000, ROOM // len(account.stories) // 8))
    folds = []
    room = ROOM
    for number, story in enumerate(account.stories):
        markup = _story(story, most, number < OPEN_CELLS)
        room -= len(markup.encode())
        if room < 0:
            folds.append(aside(f"{plural(len(account.stories) - number, 'cell')} did not fit; use `rategate show`."))
            break
        folds.append(markup)
    parts += folds[:10]
    if folds[10:]:
        parts.append(fold(f"{len(account.stories) - 10} more cells", "".join(folds[10:])))
    return "".join(parts)


def _edit(detector: str, edit: Edit, is_open: bool) -> str:
    lines = edit.text.splitlines() + edit.settings
    if not lines:
        return aside(f"The prompt and settings of {detector} did not change.")
    if len(lines) > MOST_DIFF_LINES:
        lines[MOST_DIFF_LINES:] = [f"... and {len(lines) - MOST_DIFF_LINES} more lines"]
    marked = []
    for line in lines:
        tag = "span" if line.startswith(("+++ ", "--- ")) else {"+": "ins", "-": "del"}.get(line[:1], "span")
        marked.append(f"<{tag}>{text(line)}</{tag}>\n")
    return fold(f"What changed in {detector}", f'<div class="quoted">{"".join(marked)}</div>', is_open)


def _story(story: Story, most: int, is_open: bool) -> str:
    pair, record = story.pair, story.verdict and story.verdict.record
    counts = f"{story.was and story.was.counts} → {record and record.counts}"
    before, after = story.contrast()
    sides = f'<div class="two">{_side("Before", before, most)}{_side("After", after, most)}</div>'
    return fold(f"{pair.cell_id} · {pair.detector} · {pair.axis}: {counts}", sides, is_open)


def _side(title: str, judged: ExplainedRoll | None, most: int) -> str:
    if judged is None:
        return f"<div><p><b>{title}</b>: no stored roll</p></div>"
    parts = [f"<p><b>{title}</b>, a {judged.outcome.kind} roll: {text(judged.outcome.why, 300)}</p>"]
    for mark, finding in finding_lines(judged)[:3]:
        words = text(finding, most // 2)
        parts.append(
            f"<p><mark>matches: {words}</mark></p>" if mark == "MATCH" else f'<p class="aside">{mark}: {words}</p>'
        )
    parts += [f'<p class="aside">the judge: {text(why, most // 2)}</p>' for why in judges_reasons(judged)[:1]]
    if answer := judged.answer:
        lines = "\n".join(text(line, most) for line in clip(answer.strip(), most).splitlines())
        parts.append(f'<div class="quoted">{lines}</div>')
    return f"<div>{''.join(parts)}</div>"


def the_judge(check: Check) -> Html | None:
    domain, judge = check.domain, check.domain.judge
    if judge is None:
        return None
    resting = Counter(pair.cell_id for pair in resting_on_judge(check.snapshot))
    rows, results = [], Counter[str]()
    for cell in domain.cells.values():
        sentence = sentence_of(cell.rule)
        controls = _controls(domain.judgements.verdicts[short_hash(sentence)]) if sentence else ""
        results[controls[:1]] += 1
        if sentence or resting[cell.id]:
            rows.append([cell.id, controls, str(resting[cell.id]), sentence or "(it only splits the prose)"])
    rows.sort(key=lambda row: row[1].startswith(GOOD))
    name = judge.adapter.model if isinstance(judge.adapter, Server) else "a command"
    summary = (
        f"The judge is {name}, with the hash {judge.hashes['match'][:12]}. Rates that rest on it: {resting.total()}. "
        f"It passed its controls on {plural(results[GOOD], 'sentence')}, and failed them on {results[BAD]}."
    )
    about = "The controls: it must match the sentence itself, and neither an off-topic remark nor a denial."
    frame = DataFrame(rows, columns=["cell", "controls", "rates that rest on it", "says"], dtype=object)
    return Html(f"{heading('The judge')}<p>{text(summary)}</p>{aside(about)}{table(frame, 'No cell uses it.').markup}")


def _controls(verdicts: dict[str, bool]) -> str:
    doubt = control_doubt(verdicts)
    if doubt is None:
        return f"{GOOD} passed"
    return "not run yet" if doubt == UNCONTROLLED else f"{BAD} {doubt}"


def recheck(check: Check) -> Html | None:
    last, detectors = last_recheck(check.domain), check.domain.detectors
    if last is None:
        return None
    mark = f'<b class="good">{GOOD} passed</b>' if last.passed else f'<b class="bad">{BAD} failed</b>'
    scope = f"{last.time[:10]}, on {plural(last.pairs, 'pair')} of {some(list(last.prompts))}: {last.verdict}."
    notes = ["A recheck rolls again, apart from the records, to see whether a model changed under its name."]
    if older := [
        name for name, then in last.prompts.items() if name not in detectors or hashes_of(detectors[name]) != then
    ]:
        notes.append(f"It says nothing of today's {some(older)}, whose prompt or settings have changed since.")
    return Html(f"{heading('Last recheck')}<p>{mark} {text(scope)}</p>{aside(' '.join(notes))}")


def scenes(check: Check) -> Html | None:
    domain = check.domain
    if not domain.scenes:
        return None
    flaws: dict[str, list[str]] = defaultdict(list)
    traps: dict[str, list[str]] = defaultdict(list)
    for cell in domain.cells.values():
        if cell.scene:
            (flaws if cell.counts_on(Axis.RECALL) else traps)[cell.scene.id].append(cell.id)
    rows = []
    for name, scene in domain.scenes.items():
        cells = some(flaws[name], 20), some(traps[name], 20)
        rows.append([name, scene.manifest.title, _commits(scene.manifest), scene.patch is not None, *cells])
    frame = DataFrame(rows, columns=["scene", "title", "reviewed", "patch", "cells", "traps"], dtype=object)
    about = (
        "A scene is a checkout that a detector reviews whole, so one roll serves all of its cells. "
        "Its patch makes the safe twin. A trap looks like a flaw and is none."
    )
    return Html(heading("Scenes") + aside(about) + table(frame).markup)


def _commits(manifest: SceneManifest) -> str:
    if manifest.head is None:
        return "elsewhere: its rolls are imported"
    return f"{manifest.base[:10]}..{manifest.head[:10]}" if manifest.base else f"all of {manifest.head[:10]}"
