"""Measure the judge: draw findings for people to label, read their labels back, and hold the judge against them.

A rate that rests on a judge is only as good as that judge. The sample leaves the judge's own answers out, so
that they cannot sway whoever labels it.
"""

import random
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec import Struct

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.evidence import Evidence
from rategate.gate.model import Domain, Judgement, short_hash
from rategate.gate.outcome import Doubt, control_doubt, findings_of, sentence_of
from rategate.gate.rules import raises
from rategate.history.text import unicode_text
from rategate.history.writing import store_file
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.asking import Asker
from rategate.measure.calls import Calls, Effort, Spent
from rategate.measure.importers.importing import reading
from rategate.measure.importers.table import LABELS, YES_OR_NO, read_csv
from rategate.measure.plan import judge_of

LABEL_COLUMNS = LABELS.required


class Labelled(Struct, frozen=True):
    says: str
    finding: str
    match: bool


class Audit(Struct, frozen=True):
    labels: list[tuple[bool, bool]]  # the file's, and the judge's
    disagreements: list[tuple[Labelled, str]]  # with the judge's reason, if it gave one for this finding
    unanswered: int
    sentences: int
    failed_controls: Mapping[str, str]  # by sentence
    spent: Spent


class _Unfinished:
    """What the judge has said in an audit that has not ended. It is kept apart, so that an audit moves no rate."""

    def __init__(self, domain: Domain) -> None:
        self.tree, self.name = domain.tree, f"{domain.folder}/.audit.json"
        self.said: list[Judgement] = []
        if self.tree.exists(self.name):
            try:
                self.said = msgspec.json.decode(self.tree.read(self.name, limits.LOG_BYTES), type=list[Judgement])
            except msgspec.DecodeError as error:
                raise FileError(self.name, str(error), "delete it, and the audit begins anew") from None
        for judgement in self.said:
            if judgement.judge == judge_of(domain).hashes["match"]:
                domain.judgements.add(judgement)

    def add(self, judgement: Judgement) -> None:
        self.said.append(judgement)
        store_file(self.tree, self.name, msgspec.json.encode(self.said))

    def remove(self) -> None:
        (self.tree.root / self.name).unlink(missing_ok=True)


def stored_findings(domain: Domain) -> Iterator[tuple[str, str]]:
    """Yield each stored finding that the judge must decide, with its cell's sentence first."""
    for detector in domain.detectors:
        for roll in Evidence(domain).rolls(detector, lambda roll: roll.cell_id in domain.cells):
            rule = domain.cells[roll.cell_id].rule
            sentence = sentence_of(rule)
            if rule is None or sentence is None:
                continue
            for finding in findings_of(roll, domain.judgements):
                if not finding.dropped and raises(finding, rule, roll.artifact) is not False:
                    yield sentence, finding.text


def draw_sample(domain: Domain, size: int) -> list[tuple[str, str]]:
    """Draw sentences and stored findings to label.

    Half are matches, where there are enough, and the same files always give the same draw.
    """
    groups: dict[bool, set[tuple[str, str]]] = {True: set(), False: set()}
    for sentence, text in stored_findings(domain):
        matched = domain.judgements.matches[short_hash(sentence)].get(short_hash(text))
        groups[bool(matched)].add((sentence, text))
    if not any(groups.values()):
        raise RategateError("no stored finding is of a cell with `says`", f"run {domain.command('roll')}")
    chance = random.Random(0)
    shuffled = [chance.sample(sorted(group), len(group)) for group in groups.values()]
    drawn = [row for row in chain.from_iterable(zip_longest(*shuffled)) if row][:size]
    return chance.sample(drawn, len(drawn))


def audit_judge(domain: Domain, rows: list[Labelled], effort: Effort) -> Audit:
    """Compare the judge's decisions with the labels.

    A stored judgement is used as it is, since the gate rests on it.
    """
    calls, unfinished = Calls(effort), _Unfinished(domain)
    asker = Asker(domain, calls, unfinished.add)
    if effort.budget:
        refuse_unpriced([asker.setup])
    sentences = list(dict.fromkeys(row.says for row in rows))
    asking = [partial(asker.control, sentence) for sentence in sentences]
    asking += [partial(asker.match, row.says, [row.finding]) for row in rows]
    try:
        calls.execute(asking, [asker.setup], "call")
    except KeyboardInterrupt:
        raise KeyboardInterrupt("the judge's answers are kept, and the same command asks for the rest") from None
    matches = domain.judgements.matches
    labels, disagreements = [], []
    for row in rows:
        matched = matches[short_hash(row.says)].get(short_hash(row.finding))
        if matched is not None:
            labels.append((row.match, matched))
        if matched not in (None, row.match):
            disagreements.append((row, domain.judgements.reason(row.says, row.finding) or ""))
    doubts = {sentence: control_doubt(matches[short_hash(sentence)], domain.judgements) for sentence in sentences}
    failed = {sentence: doubt for sentence, doubt in doubts.items() if doubt}
    if len(labels) == len(rows) and Doubt.UNCONTROLLED not in failed.values():
        unfinished.remove()
    return Audit(labels, disagreements, len(rows) - len(labels), len(sentences), failed, calls.spent)


def agreement(labels: list[tuple[bool, bool]]) -> float:
    return fmean(first == second for first, second in labels)


def kappa(labels: list[tuple[bool, bool]]) -> float | None:
    """Return Cohen's kappa, the agreement beyond chance, or None if every label on both sides is the same."""
    first, second = (fmean(side) for side in zip(*labels, strict=True))
    by_chance = first * second + (1 - first) * (1 - second)
    return None if by_chance == 1 else (agreement(labels) - by_chance) / (1 - by_chance)


def read_labels(path: Path) -> tuple[list[Labelled], int]:
    """Return the rows that have a label, and how many have none."""
    with reading(path) as data:
        rows = read_csv(unicode_text(data), LABELS, lambda _, fields: _labelled(fields))
    labelled = [row for row in rows if row]
    if not labelled:
        raise FileError(str(path), "has no row with a `match`", "fill that column with yes or no")
    return labelled, len(rows) - len(labelled)


def _labelled(fields: dict[str, str]) -> Labelled | None:
    says, finding, label = (fields[name].replace("\r\n", "\n") for name in LABEL_COLUMNS)
    if not says.strip() or not finding.strip():
        raise ValueError("`says` or `finding` is empty")
    if label.strip().lower() not in YES_OR_NO:
        raise ValueError(f"`match` is `{label[:80]}`; use yes/no, true/false or 1/0")
    match = YES_OR_NO[label.strip().lower()]
    return None if match is None else Labelled(_unguarded(says), _unguarded(finding), match)


def _unguarded(text: str) -> str:
    """Remove the quote that kept a spreadsheet from taking the text for a formula."""
    return re.sub(r"^'(?=\s*[-+=@])", "", text)
