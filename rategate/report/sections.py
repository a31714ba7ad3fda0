"""The parts of the verification record that are more than one table or picture, in the order of the page.

Each is one cell of the notebook, and gives None where the domain has nothing for it, so that the cell shows nothing.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from pandas import DataFrame

from rategate.compare.check import Check
from rategate.compare.rechecks import failed_rechecks, still_applies, stored_rechecks
from rategate.compare.results import Diff
from rategate.gate.manifests import Agent, Server
from rategate.gate.model import SPLIT_CONTROL, Scene, short_hash
from rategate.gate.outcome import Doubt, control_doubt, sentence_of
from rategate.gate.terms import Axis, Pair, Status, plural, some
from rategate.report.bugs import real_bugs
from rategate.report.comparison import diff_blocks
from rategate.report.digest import digest_of
from rategate.report.document import (
    BAD,
    GOOD,
    LONGEST,
    LOW,
    Block,
    Fold,
    Heading,
    Html,
    Items,
    Paragraph,
    Quoted,
    Table,
    alarm,
    aside,
    capped,
    filled,
    page,
)
from rategate.report.explain import Edit, Story, account, edit_between, resting_on_judge, rule_line, with_bad_rolls
from rategate.report.figures import before_after, cohorts, pictures
from rategate.report.notes import incomplete, ledger_notes, mixed_versions, stand_ins
from rategate.report.tables import table

READING_A_DIFF = (
    "p is the chance of so large a drop if nothing had changed. "
    "OPEN means that a cell needs more rolls to tell; SUSPECT marks any other fall by two thirds or more."
)
READING_BAD_ROLLS = (
    "A bad roll missed the flaw (recall), raised it on the safe twin (precision), or gave no usable answer. "
    "One is shown for each rate, the worst first, after any that fell against a base. "
    "For every roll of a cell, with all that is stored of it, run {}."
)
MOST_PAIRS = 500  # past this, a cell is shown once
MOST_CELLS = 2000
ROOM = 1_400_000  # bytes, for all the cells together
LEAST = 100  # characters of an answer
OPEN_CELLS, LISTED_CELLS = 3, 10
MOST_DIFF_LINES = 300


def comparison(check: Check) -> Html | None:
    """Show the comparison with the base, if there is one, then the bad rolls, and then the real findings."""
    blocks = _before_and_after(check, check.diff) if check.diff else []
    blocks += _bad_rolls(check) + real_bugs(check.snapshot)
    return page(*blocks) if blocks else None


def _lacking(check: Check) -> Block:
    return alarm(incomplete(check.snapshot.problems))


def _before_and_after(check: Check, diff: Diff) -> list[Block]:
    both = diff.before.versions if diff.before else {}
    edits = {name: edit_between(old, new) for name, (old, new) in both.items() if old.fingerprint != new.fingerprint}
    waiting = list(_not_measured(check, edits))
    unmoved = "No rate moved, of those that are measured." if waiting else "No rate moved."
    return [
        Heading("Before and after"),
        alarm(incomplete(diff.problems or check.snapshot.problems)),
        filled("<p>Compared {}: <b>{}</b>.</p>", diff.title, diff.headline),
        Items(waiting),
        aside(READING_A_DIFF if diff.comparisons else ""),
        *diff_blocks(diff, unmoved=unmoved),
        *(_edit(name, edit, len(edits) <= OPEN_CELLS) for name, edit in edits.items()),
        pictures(before_after(diff), empty=""),
    ]


def _not_measured(check: Check, edits: dict[str, Edit]) -> Iterator[str]:
    """Yield a sentence, with the gate's cure, for each detector that was edited and still has STALE records."""
    stale = defaultdict(list)
    for one in check.snapshot.verdicts().values():
        if one.status is Status.STALE and one.pair.detector in edits:
            stale[one.pair.detector].append(one)
    for name, verdicts in stale.items():
        pairs = plural(len(verdicts), "pair")
        state = "counted" if all(one.covered for one in verdicts) else "measured"
        yield f"The edit of {name}, shown below, is not {state} yet on {pairs}. Fix: {verdicts[0].fix}."


def _edit(detector: str, edit: Edit, is_open: bool) -> Block:
    lines = capped(edit.lines, MOST_DIFF_LINES, "more lines")
    return Fold(f"What changed in {detector}", [Quoted(lines, "diff")], is_open)


def _bad_rolls(check: Check) -> list[Block]:
    head, diff = check.snapshot, check.diff
    fell = dict.fromkeys(change.pair for change in (diff.changes if diff else ()) if change.drop > 0)
    pairs = list(fell | dict.fromkeys(with_bad_rolls(head)))
    if not pairs:
        return []
    shown = pairs if len(pairs) <= MOST_PAIRS else _one_for_each_cell(pairs)[:MOST_CELLS]
    stories = account(head, diff.before if diff else None, [pair for pair in shown if pair in fell]).stories
    stories += account(head, None, [pair for pair in shown if pair not in fell]).stories
    folds = _fitted(check, stories)
    about = READING_BAD_ROLLS.format(check.domain.command("show", "CELL", "--full"))
    if len(folds) < len(pairs):
        cells, kept = ({pair.cell_id for pair in among} for among in (pairs, shown[: len(folds)]))
        about += f" Left out for room: {len(pairs) - len(folds)} of these {len(pairs)} rates."
        about += f" Cells shown: {len(kept)} of {len(cells)}."
    if later := folds[LISTED_CELLS:]:
        folds[LISTED_CELLS:] = [Fold(f"{len(later)} more", later)]
    return [Heading("Bad rolls"), _lacking(check), aside(about), *folds]


def _one_for_each_cell(pairs: list[Pair]) -> list[Pair]:
    first: dict[str, Pair] = {}
    for pair in pairs:
        first.setdefault(pair.cell_id, pair)
    return list(first.values())


def _fitted(check: Check, stories: list[Story]) -> list[Block]:
    """Return a fold for each story that fits. With more stories each answer is cut shorter, to keep the page small."""
    most = min(LONGEST, ROOM // len(stories))
    while True:
        folds = [page(_story(check, story, most, number < OPEN_CELLS)) for number, story in enumerate(stories)]
        ends = list(accumulate(len(fold.markup.encode()) for fold in folds))
        if ends[-1] <= ROOM or most == LEAST:
            return list(folds[: bisect(ends, ROOM)])
        most = max(LEAST, most // 2)


def _story(check: Check, story: Story, most: int, is_open: bool) -> Block:
    pair = story.pair
    rule = Paragraph(f"Rule: {rule_line(check.domain.cells[pair.cell_id], [story])}.")
    title = f"{pair.cell_id} · {pair.detector} · {pair.axis}: {story.standing(check.domain)}"
    return Fold(title, [rule, story.side_by_side(most)], is_open)


def ranking(check: Check) -> Html | None:
    """Rank the detectors, if there are several, in a table for each group that has cells in common."""
    everyone = {pair.detector for result in check.snapshot.results for pair in result.expected}
    if len(everyone) < 2:
        return None
    parts: list[Block] = [Heading("Ranking"), _lacking(check)]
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
    rows = [["scene", "title", "reviewed", "its patch is from", "cells", "traps"]]
    for name, scene in domain.scenes.items():
        fixes = scene.manifest.fixes or [domain.cells[cell].fix_sha or "" for cell in flaws[name]]
        patched = "" if scene.patch is None else some([fix[:10] for fix in fixes if fix], 20) or "its author"
        cells = some(flaws[name], 20), some(traps[name], 20)
        rows.append([name, scene.manifest.title or "", _reviewed(scene), patched, *cells])
    about = (
        "A scene is a checkout that a detector reviews whole, so one roll serves all of its cells. "
        "Its patch makes the safe twin. A trap looks like a flaw and is none."
    )
    return page(Heading("Scenes", 3), alarm(incomplete(domain.problems["corpus"])), aside(about), Table(rows))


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
    doubtful, passed, failed = [], [], 0
    for cell in domain.cells.values():
        sentence, rates = sentence_of(cell.rule), str(resting[cell.id])
        if not sentence:
            if resting[cell.id]:
                doubtful.append([cell.id, "", rates, "(it only splits the prose)"])
            continue
        doubt = control_doubt(domain.judgements.matches[short_hash(sentence)], domain.judgements)
        if doubt is None:
            passed.append([cell.id, f"{GOOD} passed", rates, sentence])
        elif doubt is Doubt.UNCONTROLLED:
            doubtful.append([cell.id, "not run yet", rates, sentence])
        else:
            doubtful.append([cell.id, f"{BAD} {doubt}", rates, sentence])
            failed += 1
    name = judge.adapter.model if isinstance(judge.adapter, Server | Agent) else "a command"
    facts = (
        f"The judge is {name}, with the hash {judge.hashes['match'][:12]}. Rates that rest on it: {resting.total()}. "
        f"It passed its controls on {plural(len(passed), 'sentence')}, and failed them on {failed}."
    )
    if (splits := domain.judgements.passed(SPLIT_CONTROL)) is not None:
        facts += f" It {'passed' if splits else 'failed'} its control for splitting prose."
    about = "The controls: it must match the sentence itself, and neither an off-topic remark nor a denial."
    cells = Table([["cell", "controls", "rates that rest on it", "says"], *doubtful, *passed], "No cell uses it.")
    return page(Heading("The judge", 3), _lacking(check), Paragraph(facts), aside(about), cells)


def recheck(check: Check) -> Html | None:
    """Show the last recheck of each detector."""
    stored = stored_rechecks(check.domain)
    if not stored.by_file and not stored.unreadable:
        return None
    rows = [["detector", "last recheck", "result"]]
    for name in check.domain.rated:
        one = stored.last.get(name)
        if one is None:
            rows.append([name, "-", "not known" if stored.unreadable else "never rechecked"])
        elif still_applies(one, name, check.snapshot):
            result = f"{LOW if one.cells else GOOD} passed" if one.passed else f"{BAD} failed"
            fell = f". These fell: {some(one.cells, 10)}" if one.cells else ""
            scope = f"{plural(one.pairs, 'pair')} of {some(list(one.prompts))}"
            rows.append([name, one.time[:10], f"{result} on {scope}: {one.verdict}{fell}"])
        else:
            rows.append([name, one.time[:10], "not rechecked since its prompt or settings changed"])
    about = "A recheck rolls again, apart from the records, to see whether a model changed under its name."
    lacking = alarm(incomplete(check.domain.problems["detectors"]))
    failures = Items([f"{failure}." for failure in failed_rechecks(check.snapshot)], "alarm")
    return page(Heading("Rechecks"), aside(about), lacking, Table(rows), failures)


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
    return page(Heading("Caveats"), *ledger_notes(check.ledger), Items([*sorted(skipped), *overruled, *warned]))


def comments(check: Check) -> Html:
    """Show the rate files' own notes, and the digest that `report --check` compares."""
    template = "<h3>Note in {}</h3><blockquote>{}</blockquote>"
    with_notes = [result for result in reversed(check.snapshot.results) if result.comment]
    parts = [filled(template, result.path, str(result.comment), most=20_000) for result in with_notes]
    return page(*parts, aside(f"Digest of the inputs and verdicts: {digest_of(check).digest}"))
