"""`rategate judge`: have the judge read what is stored and unjudged, then rebuild; or measure the judge itself.

`roll` judges as it goes. This command is for what is left over: imported rolls, a new sentence, or a new judge.
It calls no detector. `--sample` and `--audit` change no evidence and no rate.
"""

import csv
import io
import re
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import asdict

from rategate.cli import console, options
from rategate.cli.rebuild import rebuilt_lines, still_red_lines
from rategate.cli.spending import effort_of, estimate_lines, fault_lines, spent_line, unjudged_lines
from rategate.gate.errors import UsageError
from rategate.gate.model import Domain
from rategate.gate.terms import decimal, plural
from rategate.gate.tree import Tree
from rategate.history.session import Session, open_session, sound_domain
from rategate.measure.asking import backlog, still_unjudged
from rategate.measure.calls import Effort
from rategate.measure.estimate import estimate
from rategate.measure.judge import (
    LABEL_COLUMNS,
    VERDICT_COLUMNS,
    Audit,
    Labelled,
    agreement,
    audit_judge,
    draw_sample,
    draw_verdicts,
    kappa,
    read_labels,
    read_verdicts,
    stored_findings,
)
from rategate.measure.run import Run
from rategate.measure.weighing import unweighed
from rategate.report.document import clip, plain
from rategate.report.json_forms import Data

NO_REASON = "it gave no reason for this finding"


def flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--base", metavar="REF", help="also judge the rolls at the merge base with REF")
    options.effort(parser)
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--dry-run", action="store_true", help="only say how many calls it would make")
    one.add_argument("--sample", metavar="N", type=options.within(1, 10**6), help="print a CSV of N findings to label")
    one.add_argument("--audit", metavar="FILE", type=Path, help="compare the judge with the labels in such a CSV")
    add("--verdicts", action="store_true", help="with --sample or --audit: check real, minor and false, not matches")
    add("--json", action="store_true", help="with --audit: print JSON alone")


def run(tree: Tree, args: Namespace) -> int:
    if (args.json and not args.audit) or (args.base is not None and (args.sample or args.audit)):
        raise UsageError("--json goes only with --audit, and --base with neither --audit nor --sample")
    effort = effort_of(args)
    if args.verdicts and not (args.sample or args.audit):
        raise UsageError("--verdicts goes only with --sample or --audit")
    if args.sample:
        domain = sound_domain(tree, tree.pick_one(args.domain))
        titles, draw = (VERDICT_COLUMNS, draw_verdicts) if args.verdicts else (LABEL_COLUMNS, draw_sample)
        console.write(sample_csv(titles, draw(domain, args.sample)))
        return 0
    if args.audit:
        domain = sound_domain(tree, tree.pick_one(args.domain), may_be_empty=True)
        if args.verdicts:
            return _audit_verdicts(domain, args.audit, args.json)
        return _audit(domain, args.audit, effort, args.json)
    passed = True
    for name in tree.pick(args.domain):
        with open_session(tree, name, base=args.base, dry_run=args.dry_run) as session:
            if args.dry_run:
                cost = estimate(session.domain, [], backlog(session), unweighed(session))
                console.say([f"== {name} ==", *(estimate_lines(cost) if cost.judge_calls else ["would make 0 calls"])])
            else:
                passed &= _judge(session, effort)
    return int(not passed)


def _judge(session: Session, effort: Effort) -> bool:
    """Judge what is waiting, rebuild, and return whether every roll is now judged."""
    domain, waiting, calls = session.domain, backlog(session), Run(session, effort)
    calls.judge(waiting)
    session.rebuild()
    calls.weigh(unweighed(session))
    left = still_unjudged(waiting, domain)
    lines = [f"== {domain.name} ==", spent_line(calls.spent), *rebuilt_lines(session)]
    console.say([*lines, *unjudged_lines(calls.spent, left, domain)])
    if not left:
        console.say(still_red_lines(session))
    if calls.spent.halt:
        raise calls.spent.halt
    return not left


def _audit(domain: Domain, path: Path, effort: Effort, json: bool) -> int:
    rows, unlabelled = read_labels(path)
    found = audit_judge(domain, _as_stored(rows, domain), effort)
    if json:
        console.write_json(audit_data(found))
    else:
        console.say(audit_lines(found, unlabelled))
    if stop := found.spent.halt or found.spent.judge_failure:
        raise stop
    return int(found.unanswered > 0)


def _audit_verdicts(domain: Domain, path: Path, json: bool) -> int:
    """Compare the labels with the stored verdicts, on which `diff` rests. The judge is not called."""
    rows, unlabelled = read_verdicts(path, domain)
    labels = [(label, one.weight.verdict) for label, one in rows]
    differing = [(label, one) for label, one in rows if label != one.weight.verdict]
    if json:
        listed = [
            {"finding": one.text, "verdict": label, "judge": one.weight.verdict, "why": one.weight.why}
            for label, one in differing
        ]
        console.write_json(_agreement_data(labels) | {"disagreements": listed})
        return 0
    for label, one in differing:
        console.say([f"labelled {label}, and the judge says {one.weight.verdict}: {clip(one.weight.why, 300)}"])
        console.say([f"    {one.cell_id}, {one.side} | {clip(one.text, 300)}"])
    console.say(_agreement_lines(labels, unlabelled))
    return 0


def sample_csv(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return the rows as CSV, each with an empty last column for its label."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(titles)
    writer.writerows([*map(_guarded, row), ""] for row in rows)
    return table.getvalue()


def audit_lines(audit: Audit, unlabelled: int) -> Iterator[str]:
    for row, why in audit.disagreements:
        label = "a match" if row.match else "no match"
        yield f"labelled {label}, and the judge disagrees: {clip(why, 300) or NO_REASON}"
        yield f"    says    | {clip(row.says, 300)}"
        yield f"    finding | {clip(row.finding, 300)}"
    yield spent_line(audit.spent)
    yield from fault_lines(audit.spent)
    yield from _agreement_lines(audit.labels, unlabelled)
    yield f"controls: not passed on {len(audit.failed_controls)} of {plural(audit.sentences, 'sentence')}"
    for doubt, times in Counter(audit.failed_controls.values()).most_common():
        yield f"    {times}: {doubt}"
    if audit.unanswered:
        yield f"FAIL: no usable answer for {plural(audit.unanswered, 'row')}. Fix: mend judge.json, and run it again"


def _agreement_lines(labels: Sequence[tuple[object, object]], unlabelled: int) -> Iterator[str]:
    if unlabelled:
        yield f"left out, with no label: {unlabelled}"
    if labels:
        beyond_chance = kappa(labels)
        shown = "undefined, as every label is the same" if beyond_chance is None else f"{beyond_chance:.2f}"
        rows = plural(len(labels), "row")
        yield f"agreement {decimal(agreement(labels))} on {rows}; Cohen's kappa {shown}"


def _guarded(text: str) -> str:
    """Escape a text, so that a terminal finds no command in it, and a spreadsheet no formula."""
    shown = re.sub(r"[^\t\n]+", lambda words: plain(words[0]), text)
    return re.sub(r"^(?=\s*[-+=@])", "'", shown)


def _as_stored(rows: list[Labelled], domain: Domain) -> list[Labelled]:
    """Give the rows their stored texts back, since a sample escapes them and a spreadsheet may change white space."""

    def printed(texts: tuple[str, str]) -> tuple[str, ...]:
        return tuple(" ".join(_guarded(text).lstrip("'").split()) for text in texts)

    stored = set(stored_findings(domain))
    originals = {printed(texts): texts for texts in sorted(stored)}
    restored = []
    for row in rows:
        texts = row.says, row.finding
        if texts not in stored:
            texts = originals.get(printed(texts), texts)
        restored.append(Labelled(*texts, row.match))
    return restored


def audit_data(audit: Audit) -> Data:
    return _agreement_data(audit.labels) | {
        "disagreements": [asdict(row) | {"judge": not row.match, "why": why} for row, why in audit.disagreements],
        "unanswered": audit.unanswered,
        "sentences": audit.sentences,
        "failed_controls": [{"says": says, "why": why} for says, why in audit.failed_controls.items()],
    }


def _agreement_data(labels: Sequence[tuple[object, object]]) -> Data:
    shares = (agreement(labels), kappa(labels)) if labels else (None, None)
    return {"agreement": shares[0], "kappa": shares[1], "rows": len(labels)}
