"""`show` in a terminal. What a detector wrote stands behind a bar, so that it cannot pass for rategate's words."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from rategate.domain.model import Domain
from rategate.explain.account import Judged, Story
from rategate.explain.edits import Edit
from rategate.explain.show import Shown, describe
from rategate.render.escape import clip
from rategate.render.shared.findings import finding_lines, judges_reasons, where_is
from rategate.render.shared.rates import flags
from rategate.terms import Axis
from rategate.wording import plural

SIDE = {Axis.RECALL: "on the flaw", Axis.PRECISION: "on the safe twin"}
KIND = {"good": "good ", "bad": "BAD  ", "error": "ERROR", "unjudged": "UNJUDGED"}
WIDTH = 100
MOST_ROLLS, MOST_FINDINGS, MOST_LINES, MOST_DIFF_LINES = 20, 6, 8, 60
PAD = " " * 10


def shown_lines(shown: Shown, full: bool) -> Iterator[str]:
    cell = shown.cell
    yield f"== {shown.domain.name}: {cell.id} ({cell.class_id}, {where_is(cell)}) =="
    rolls = [judged.roll for story in shown.account.stories for judged in story.rolls]
    unused = rolls and all(roll.raised is not None for roll in rolls)
    yield f"rule: {describe(cell.rule)}" + (" (not used: these rolls are verdicts)" if unused else "")
    if old := shown.old_cell:
        if old.rule != cell.rule:
            yield f"rule at the base: {describe(old.rule)}. Both sides are judged by today's."
        for axis in Axis:
            if old.artifact_sha256(axis) != cell.artifact_sha256(axis):
                yield f"the {axis.side} artifact changed since {shown.base}"
    elif shown.base is not None:
        yield f"{shown.base} has no such cell"
    for problem in shown.problems:
        yield f"warning: {problem}"
    for detector, edit in shown.account.edits.items():
        yield ""
        yield from _edit(detector, edit, str(shown.base), full)
    for story in shown.account.stories:
        yield ""
        yield from _story(story, shown.domain, full)
    if not shown.account.stories:
        yield "no such detector is routed to it"
    yield from _next_steps(shown)


def _edit(detector: str, edit: Edit, base: str, full: bool) -> Iterator[str]:
    if not edit.text and not edit.settings:
        yield f"{detector} has not changed since {base}"
        return
    yield f"what changed in {detector} since {base}"
    lines = edit.text.splitlines() + edit.settings
    for line in lines if full else _folded(lines, MOST_DIFF_LINES):
        yield f"    {line if full else clip(line, 1000)}"


def _story(story: Story, domain: Domain, full: bool) -> Iterator[str]:
    pair, verdict = story.pair, story.verdict
    yield f"{pair.detector}, {pair.axis} ({SIDE[pair.axis]}): {_standing(story, domain)}"
    if verdict and verdict.hard:
        yield f"  {verdict.reason}. Fix: {verdict.fix}"
    for note in verdict.notes if verdict else ():
        yield f"  note: {note}"
    groups = {
        "before": story.before,
        "after" if story.was else "rolls": [judged for judged in story.rolls if judged.current],
        "rolls of its STALE record": [judged for judged in story.rolls if not judged.current],
    }
    for title, rolls in groups.items():
        if rolls:
            noise = [judged.noise for judged in rolls if judged.noise is not None]
            yield f"  {title}, with a noise of {fmean(noise):.2f} a roll:" if any(noise) else f"  {title}:"
            yield from _rolls(rolls, full)
    if not story.rolls:
        yield "  no stored roll"


def _standing(story: Story, domain: Domain) -> str:
    verdict = story.verdict
    skipped = domain.detectors[story.pair.detector].manifest.skip.get(story.pair.cell_id)
    if verdict is None:
        now = f"SKIPPED ({skipped})" if skipped else story.status
    elif verdict.record and not verdict.hard:
        now = ", ".join([verdict.record.counts, verdict.status, verdict.record.provenance, *flags(verdict)])
    else:
        now = verdict.status
    return f"{story.was.told} -> {now}" if story.was else now


def _rolls(rolls: list[Judged], full: bool) -> Iterator[str]:
    """Rolls that say the same stand together, above what they say."""
    alike = defaultdict(list)
    for judged in rolls if full else rolls[:MOST_ROLLS]:
        alike[judged.outcome.kind, judged.roll.answer, repr(judged.roll.findings)].append(judged)
    for group in alike.values():
        for judged in group:
            why = judged.outcome.why
            yield f"    {KIND[judged.outcome.kind]} {judged.roll.id}  {why if full else clip(why, 300)}"
        yield from said_lines(group[0], full)
    if not full and len(rolls) > MOST_ROLLS:
        yield f"    ... and {plural(len(rolls) - MOST_ROLLS, 'more roll')}; --full shows them"


def said_lines(judged: Judged, full: bool) -> Iterator[str]:
    findings = finding_lines(judged)
    for mark, text in findings if full else findings[:MOST_FINDINGS]:
        yield f"{PAD}[{mark}] {text if full else clip(text, 2 * WIDTH)}"
    if not full and len(findings) > MOST_FINDINGS:
        yield f"{PAD}... and {plural(len(findings) - MOST_FINDINGS, 'more finding')}; --full shows them"
    for why in judges_reasons(judged)[: None if full else 2]:
        yield f"{PAD}[the judge] {why if full else clip(why, 3 * WIDTH)}"
    lines = (judged.answer or "").strip().splitlines()
    if not full:
        lines = _folded([part for line in lines for part in textwrap.wrap(line, WIDTH)], MOST_LINES)
    for line in lines:
        yield f"{PAD}| {line}"
    if full and (envelope := judged.envelope):
        yield f"{PAD}in the envelope:"
        yield from (f"{PAD}| {line}" for line in envelope.strip().splitlines())


def _folded(lines: list[str], most: int) -> list[str]:
    """An answer ends with its conclusion, so the fold is in the middle."""
    if len(lines) <= most + 1:
        return lines
    half = most // 2
    return [*lines[:half], f"[... {len(lines) - 2 * half} more lines; --full shows them]", *lines[-half:]]


def _next_steps(shown: Shown) -> Iterator[str]:
    domain = shown.domain
    for story in shown.account.stories:
        bad = [judged for judged in story.rolls if judged.current and judged.outcome.kind == "bad"]
        if not bad:
            continue
        pair = story.pair
        verdict = "raised" if pair.axis is Axis.RECALL else "clear"
        yield ""
        which = ("--cell", pair.cell_id) if shown.cell.scene else ()
        overrule = domain.command("overrule", bad[0].roll.id, *which, "--as", verdict, "--reason", "WHY")
        yield f"If a bad roll was misjudged: {overrule}"
        if bad[0].findings:
            yield f"If the rule is wrong: mend {shown.cell.folder}/canonical.json, then {domain.command('rebuild')}"
        record = story.verdict and story.verdict.record
        if story.was and record and story.was.k and record.rate < story.was.rate:
            yield f"If the drop is meant: {domain.waive_command([pair], '--regression')}"
        return
