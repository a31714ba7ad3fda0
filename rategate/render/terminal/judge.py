"""What the judge did, by itself or within `roll`; a sample to label; and an audit."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from rategate.importers.labels import LABEL_COLUMNS
from rategate.measure.judge import JudgedDomain
from rategate.measure.judging.audit import Audit
from rategate.render.escape import clip, plain
from rategate.render.terminal.rebuild import rebuilt_lines
from rategate.render.terminal.spending import fault_lines, spent_line, unjudged_lines
from rategate.stats.agreement import agreement, kappa
from rategate.wording import decimal, plural


def judged_lines(done: JudgedDomain) -> Iterator[str]:
    yield f"== {done.domain.name} =="
    yield spent_line(done.spent)
    yield from rebuilt_lines(done.rebuilt)
    yield from unjudged_lines(done.spent, done.left, done.domain)


def sample_csv(rows: list[tuple[str, str]]) -> str:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(LABEL_COLUMNS)
    writer.writerows([_guarded(says), _guarded(finding), ""] for says, finding in rows)
    return table.getvalue()


def audit_lines(audit: Audit, unlabelled: int) -> Iterator[str]:
    for row, why in audit.disagreements:
        yield f"labelled {'a match' if row.match else 'no match'}, and the judge disagrees: {clip(why, 300)}"
        yield f"    says    | {clip(row.says, 300)}"
        yield f"    finding | {clip(row.finding, 300)}"
    yield spent_line(audit.spent)
    yield from fault_lines(audit.spent)
    if unlabelled:
        yield f"left out, with no label: {unlabelled}"
    if audit.labels:
        beyond_chance = kappa(audit.labels)
        told = "undefined, as every label is the same" if beyond_chance is None else f"{beyond_chance:.2f}"
        rows = plural(len(audit.labels), "row")
        yield f"agreement {decimal(agreement(audit.labels))} on {rows}; Cohen's kappa {told}"
    yield f"controls: not passed on {len(audit.failed_controls)} of {plural(audit.sentences, 'sentence')}"
    for doubt, times in Counter(audit.failed_controls.values()).most_common():
        yield f"    {times}: {doubt}"
    if audit.unanswered:
        yield f"FAIL: no usable answer for {plural(audit.unanswered, 'row')}. Fix: mend judge.json, and run it again"


def _guarded(text: str) -> str:
    """No terminal obeys it, and no spreadsheet takes it for a formula."""
    return re.sub(r"^(?=\s*[-+=@])", "'", "\n".join(map(plain, text.split("\n"))))
