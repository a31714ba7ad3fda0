"""`rategate show`: what a cell is, its rolls, and why each roll counted as it did.

A red gate sends people here, so it ends with the commands that mend or accept what they see. What a detector wrote
stands behind a bar, so that it cannot pass for rategate's words.
"""

import textwrap
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rategate.cli import console, options
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.evidence import Roll
from rategate.gate.loading import load_domain
from rategate.gate.model import Cell, Domain
from rategate.gate.snapshot import Snapshot, validate
from rategate.gate.terms import Axis, Pair, plural, some
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy
from rategate.history.writing import lay_out
from rategate.report.about import About, about
from rategate.report.document import Quoted, clip
from rategate.report.explain import Account, ExplainedRoll, Story, account, describe, rule_line
from rategate.report.json_forms import Data
from rategate.report.notes import TWIN_IN_DOUBT

if TYPE_CHECKING:
    from rategate.compare.before import Before

SIDE = {Axis.RECALL: "on the flaw", Axis.PRECISION: "on the safe twin"}
KIND = {"good": "good ", "bad": "BAD  ", "error": "ERROR", "unjudged": "UNJUDGED"}
WIDTH = 100
MOST_ROLLS, MOST_FINDINGS, MOST_LINES, MOST_DIFF_LINES = 20, 6, 8, 60
PAD = " " * 10


class Shown(Struct, frozen=True):
    domain: Domain
    cell: Cell
    account: Account
    old_cell: Cell | None
    problems: list[RategateError]


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("cell", metavar="CELL", help="the id of a cell, or of a scene")
    parser.add_argument("--detector", metavar="ID", help="show this detector alone")
    options.axis(parser, "show this axis alone")
    parser.add_argument("--base", metavar="REF", help="also show the edit and the rolls at the merge base with REF")
    parser.add_argument("--full", action="store_true", help="show every roll and every answer in full")
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--json", action="store_true", help="print JSON alone")
    text = "only write the flawed side there, as the detector sees it; with --axis precision, the safe side"
    one.add_argument("--checkout", metavar="DIR", type=Path, help=text)


def run(tree: Tree, args: Namespace) -> int:
    found = show(tree, tree.pick(args.domain), args.cell, args.detector, args.axis, args.base)
    if args.checkout:
        console.say(check_out(found, args.detector, Axis(args.axis or Axis.RECALL), args.checkout))
    elif args.json:
        console.write_json(shown_by_domain(found))
    else:
        for shown in found:
            console.say(shown_lines(shown, args.full))
    return 0


def show(
    tree: Tree, names: list[str], name: str, detector: str | None, axis: str | None, base: str | None
) -> list[Shown]:
    """Explain the named cell, or each cell of the named scene, in every domain that has it."""
    domains = [replace(load_domain(tree, one), base=base) for one in names]
    holders = [domain for domain in domains if _named(domain, name, axis)]
    if not holders:
        for domain in domains:
            if domain.blockers:
                raise domain.blockers[0]
        raise UsageError(f"no cell is named {name}")
    if detector and not any(detector in domain.detectors for domain in holders):
        raise UsageError(f"no detector is named {detector}")
    found = []
    for domain in holders:
        head, before = validate(domain, Policy()), None
        if base is not None:
            from rategate.compare.before import before_at  # noqa: PLC0415 (git)

            before = before_at(head, base)
        found += [_show(head, before, cell, detector, axis) for cell in _named(domain, name, axis)]
    return found


def _named(domain: Domain, name: str, axis: str | None) -> list[Cell]:
    """Return the cells that a name means. If a cell and a scene share the name, --axis narrows it to the cell."""
    own = [domain.cells[name]] if name in domain.cells else []
    if own and axis:
        return own
    return own + [cell for cell in domain.cells.values() if cell.scene and cell.scene.id == name != cell.id]


def _show(head: Snapshot, before: "Before | None", cell: Cell, detector: str | None, axis: str | None) -> Shown:
    old_cell = None
    if before:
        past = before.past
        old_cell = next((old for old in past.domain.cells.values() if past.names.cell(old.id) == cell.id), None)
    known = head.verdicts().keys() | head.counts.speaking().keys()
    for result in head.results:
        known |= {*result.expected, *result.skipped}
    names = [name for name in head.domain.detectors if detector in (None, name)]
    wanted = [Pair(name, cell.id, one) for name in names for one in Axis if axis in (None, one)]
    pairs = [pair for pair in wanted if pair in known]
    return Shown(head.domain, cell, account(head, before, pairs), old_cell, head.problems)


def check_out(found: list[Shown], detector: str | None, axis: Axis, folder: Path) -> list[str]:
    """Write one side of a cell into a new or empty folder, and return the lines to print."""
    from rategate.history.checkouts import Checkouts, stage_of  # noqa: PLC0415 (not in the light install)
    from rategate.history.locks import scratch  # noqa: PLC0415
    from rategate.history.session import detector_in  # noqa: PLC0415

    domain = found[0].domain
    cells = [shown.cell for shown in found if shown.cell.counts_on(axis) and shown.cell.artifacts]
    if any(shown.domain is not domain for shown in found):
        raise UsageError("several domains have that cell; choose one with --domain")
    if not cells:
        raise UsageError(f"{found[0].cell.id} has no {axis.subject} here", "give the other --axis, if it has that side")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists, and is not an empty folder", "name a new one")
    cell, wrote = cells[0], f"wrote the {axis.subject} to {folder}"
    if cell.scene is None:
        lay_out(folder, cell.artifacts[axis].files)
        return [wrote]
    rolled = [one.id for one in domain.detectors.values() if one.adapter]
    reviewer = detector_in(domain, detector or (rolled[0] if len(rolled) == 1 else None))
    with scratch() as temporary:
        stage = stage_of(cell.scene, cell.scene_side(axis), reviewer, domain.tree, temporary / "stage", [])
        Checkouts(temporary, 1).make(stage, folder.absolute())
    return [*(f"warning: {warning}" for warning in stage.warnings), f"{wrote}, as {reviewer.id} sees it"]


def shown_lines(shown: Shown, full: bool) -> Iterator[str]:
    cell = shown.cell
    place = cell.file
    if cell.scene:
        place = f"{'a trap ' if cell.sides == ['safe'] else ''}in the scene {cell.scene.id}"
    yield f"== {shown.domain.name}: {cell.id} ({cell.class_id}, {place}) =="
    yield from _about_lines(about(cell, shown.domain), f"rule: {rule_line(cell, shown.account.stories)}", full)
    if old := shown.old_cell:
        if old.rule != cell.rule:
            yield f"rule at the base: {describe(old.rule)}. Both sides are counted by today's."
        for axis in Axis:
            if old.artifact_sha256(axis) != cell.artifact_sha256(axis):
                yield f"the {axis.side} artifact changed since {shown.domain.base}"
    elif shown.domain.base is not None:
        yield f"{shown.domain.base} has no such cell"
    for problem in shown.problems:
        yield f"warning: {problem}"
    for detector, edit in shown.account.edits.items():
        yield ""
        what = f"what changed in {detector}" if edit.lines else f"{detector} has not changed"
        yield f"{what} since {shown.domain.base}"
        yield from _diff_lines(edit.lines, "    ", full)
    for story in shown.account.stories:
        yield ""
        yield from _story(story, shown.domain, full)
    if not shown.account.stories:
        yield "no such detector is routed to it"
    yield from _next_steps(shown)


def _about_lines(origin: About, rule: str, full: bool) -> Iterator[str]:
    """Say what a cell is. Its sentence is part of its `rule`."""
    if origin.title or origin.commit:
        commit = f" ({origin.commit[:10]})" if origin.commit else ""
        yield f"title: {clip(origin.title or 'none', 200)}{commit}"
    if origin.files:
        yield f"files: {some(origin.files, 20)}"
    yield rule
    if origin.fix and origin.shared:
        yield "the scene's patch to these files, which may also mend its other cells:"
    yield from _diff_lines(origin.fix, "    | ", full)


def _diff_lines(lines: list[str], indent: str, full: bool) -> list[str]:
    shown = lines if full else [clip(line, 1000) for line in _folded(lines, MOST_DIFF_LINES)]
    return [indent + line for line in shown]


def _story(story: Story, domain: Domain, full: bool) -> Iterator[str]:
    pair, verdict = story.pair, story.verdict
    yield f"{pair.detector}, {pair.axis} ({SIDE[pair.axis]}): {story.standing(domain)}"
    if verdict and verdict.hard:
        yield f"  {verdict.reason}. Fix: {verdict.fix}"
    for note in verdict.notes if verdict else ():
        yield f"  note: {note}"
    groups = {
        "before": story.before,
        "the base's prompt on another release": story.control,
        "after" if story.was else "rolls": [explained for explained in story.rolls if explained.current],
        "rolls of its STALE record": [explained for explained in story.rolls if not explained.current],
    }
    for title, rolls in groups.items():
        if rolls:
            noise = [explained.noise for explained in rolls if explained.noise is not None]
            yield f"  {title}, with a noise of {fmean(noise):.2f} a roll:" if any(noise) else f"  {title}:"
            yield from _rolls(rolls, full)
    if not story.rolls:
        yield "  no stored roll"


def _rolls(rolls: list[ExplainedRoll], full: bool) -> Iterator[str]:
    """List the rolls. Those with the same answer are grouped, and the answer is printed once."""
    alike = defaultdict(list)
    for explained in rolls if full else rolls[:MOST_ROLLS]:
        alike[explained.outcome.kind, explained.roll.answer, repr(explained.roll.findings)].append(explained)
    for group in alike.values():
        for explained in group:
            why = explained.outcome.why if full else clip(explained.outcome.why, 300)
            yield f"    {KIND[explained.outcome.kind]} {explained.roll.id}  {why}{_of_run(explained.roll)}"
        yield from said_lines(group[0], full)
    if not full and len(rolls) > MOST_ROLLS:
        yield f"    ... and {plural(len(rolls) - MOST_ROLLS, 'more roll')}; --full shows them"


def _of_run(roll: Roll) -> str:
    """Return the version and the denied tool calls of an agent's run, in brackets."""
    facts = []
    if roll.version:
        facts.append(f"version {clip(roll.version, 40)}")
    if roll.denied:
        facts.append(f"{plural(roll.denied, 'tool call')} denied")
    return f" ({', '.join(facts)})" if facts else ""


def said_lines(explained: ExplainedRoll, full: bool) -> list[str]:
    """Return a roll's findings, the judge's reasons and the answer, shortened unless `full`."""
    findings, reasons = [], explained.reason_lines()
    listed = list(explained.finding_lines())
    for finding, weight in listed if full else listed[:MOST_FINDINGS]:
        findings += [finding, f"    {weight.verdict}: {weight.why}"] if weight else [finding]
    answer = (explained.answer or "").strip().splitlines()
    if not full:
        left_out = len(listed) - MOST_FINDINGS
        findings = [clip(line, 2 * WIDTH) for line in findings]
        if left_out > 0:
            findings.append(f"... and {plural(left_out, 'more finding')}; --full shows them")
        reasons = [clip(line, 3 * WIDTH) for line in reasons[:2]]
        answer = _folded([part for line in answer for part in textwrap.wrap(line, WIDTH)], MOST_LINES)
    lines = findings + reasons + Quoted(answer).lines()
    if full and (envelope := explained.envelope):
        lines += ["in the envelope:", *Quoted(envelope.strip().splitlines()).lines()]
    return [PAD + line for line in lines]


def _folded(lines: list[str], most: int) -> list[str]:
    """Shorten a long text by cutting its middle, since an answer ends with its conclusion."""
    if len(lines) <= most + 1:
        return lines
    half = most // 2
    return [*lines[:half], f"[... {len(lines) - 2 * half} more lines; --full shows them]", *lines[-half:]]


def _next_steps(shown: Shown) -> Iterator[str]:
    domain = shown.domain
    for story in shown.account.stories:
        bad = [explained for explained in story.rolls if explained.current and explained.outcome.kind == "bad"]
        if not bad:
            continue
        pair = story.pair
        meant = "raised" if pair.axis is Axis.RECALL else "clear"
        yield ""
        which = ("--cell", pair.cell_id) if shown.cell.scene else ()
        overrule = domain.command("overrule", bad[0].roll.id, *which, "--as", meant, "--reason", "WHY")
        yield f"If a bad roll was miscounted: {overrule}"
        if bad[0].findings:
            yield f"If the rule is wrong: mend {shown.cell.folder}/canonical.json, then {domain.command('rebuild')}"
        record = story.verdict and story.verdict.record
        if story.was and record and story.was.k and record.rate < story.was.rate:
            yield f"If the drop is meant: {domain.waive_command([pair], '--regression')}"
        return


def shown_by_domain(found: list[Shown]) -> Data:
    """Return the JSON of `show`. For a scene it has the first cell's keys, and every cell under `cells`."""
    domains: Data = {}
    for shown in found:
        data = shown_data(shown)
        first = domains.setdefault(shown.domain.name, dict(data))
        if shown.cell.scene:
            first.setdefault("cells", []).append(data)
    return domains


def shown_data(shown: Shown) -> Data:
    edits, rule = shown.account.edits, shown.cell.rule
    return {
        "cell_id": shown.cell.id,
        "scene": shown.cell.scene.id if shown.cell.scene else None,
        "about": msgspec.to_builtins(about(shown.cell, shown.domain)),
        "rule": msgspec.to_builtins(rule),
        "prompt_diffs": {detector: edit.text for detector, edit in edits.items() if edit.text},
        "settings_changes": {detector: edit.settings for detector, edit in edits.items() if edit.settings},
        "pairs": [
            {
                "detector": story.pair.detector,
                "axis": story.pair.axis.value,
                "status": story.status,
                "twin_in_doubt": TWIN_IN_DOUBT if story.verdict and story.verdict.in_doubt else None,
                "rolls": list(map(_roll_data, story.rolls)),
                "before": list(map(_roll_data, story.before)),
                "control": list(map(_roll_data, story.control)),
            }
            for story in shown.account.stories
        ],
    }


def _roll_data(explained: ExplainedRoll) -> Data:
    roll, outcome = explained.roll, explained.outcome
    findings = []
    for position, (finding, why) in enumerate(explained.findings):
        marks = {"matched": position in outcome.matched, "dropped": finding.dropped, "why": why}
        weight = explained.weights[position]
        marks |= {"worth": weight.verdict if weight else None, "worth_why": weight.why if weight else None}
        findings.append(msgspec.to_builtins(finding) | marks)
    return {
        "id": roll.id,
        "outcome": outcome.kind,
        "why": outcome.why,
        "overruled": outcome.overruled,
        "current": explained.current,
        "answer": explained.answer,
        "envelope": explained.envelope,
        "findings": findings,
        "noise": explained.noise,
        "version": roll.version,
        "denied": roll.denied or 0,
    }
