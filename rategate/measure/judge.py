"""Measure the judge: draw findings for people to label, read their labels back, and hold the judge against them.

A rate that rests on a judge is only as good as that judge. The sample leaves the judge's own answers out, so
that they cannot sway whoever labels it.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from typing import TypeVar, get_args

import msgspec
from msgspec import Struct

from rategate.gate import limits
from rategate.gate.errors import FileError, RategateError
from rategate.gate.evidence import Evidence
from rategate.gate.model import Domain, Judgement, Weight, Worth, short_hash
from rategate.gate.outcome import Doubt, control_doubt, findings_of, sentence_of
from rategate.gate.rules import raises
from rategate.gate.terms import AXIS_OF
from rategate.history.text import unicode_text
from rategate.history.writing import store_file
from rategate.measure.adapters.cost import refuse_unpriced
from rategate.measure.asking import Asker
from rategate.measure.calls import Calls, Effort, Spent
from rategate.measure.importers.importing import reading
from rategate.measure.importers.table import LABELS, YES_OR_NO, Columns, read_csv
from rategate.measure.plan import judge_of

LABEL_COLUMNS = LABELS.required
VERDICT_COLUMNS = "cell", "side", "finding", "key", "verdict"
Row = TypeVar("Row", bound=tuple[str, ...])
T = TypeVar("T")


class Labelled(Struct, frozen=True):
    says: str
    finding: str
    match: bool


class Weighed(Struct, frozen=True):
    cell_id: str
    side: str
    text: str
    weight: Weight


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
    return _evenly(groups.values(), size)


def weighed_findings(domain: Domain) -> dict[str, Weighed]:
    """Return each finding on today's code that has a verdict, by a key that survives a spreadsheet."""
    found = {}
    for detector in domain.detectors:
        for roll in Evidence(domain).rolls(detector, lambda roll: roll.cell_id in domain.cells):
            artifact = domain.cells[roll.cell_id].artifact_sha256(AXIS_OF[roll.artifact])
            for finding in findings_of(roll, domain.judgements):
                if weight := domain.judgements.weight(artifact, finding.text):
                    key = f"{str(artifact)[:12]}:{short_hash(finding.text)[:12]}"
                    found[key] = Weighed(roll.cell_id, roll.artifact, finding.text, weight)
    if not found:
        raise RategateError("no stored finding is weighed", f"set a `noise` limit, and run {domain.command('judge')}")
    return found


def draw_verdicts(domain: Domain, size: int) -> list[tuple[str, ...]]:
    """Draw weighed findings to label, as rows of `VERDICT_COLUMNS`, with as many of each verdict as there can be."""
    groups: dict[str, set[tuple[str, ...]]] = {verdict: set() for verdict in get_args(Worth)}
    for key, one in weighed_findings(domain).items():
        groups[one.weight.verdict].add((one.cell_id, one.side, one.text, key))
    return _evenly(groups.values(), size)


def read_verdicts(path: Path, domain: Domain) -> tuple[list[tuple[str, Weighed]], int]:
    """Return each label in a sample of verdicts with the finding that it is about, and how many rows have none."""
    stored = weighed_findings(domain)

    def labelled(_: str, fields: dict[str, str]) -> tuple[str, Weighed] | None:
        key, label = fields["key"].strip(), fields["verdict"].strip().lower()
        if label not in ("", *get_args(Worth)):
            raise ValueError(f"`verdict` is `{label[:80]}`; use real, minor or false")
        if label and key not in stored:
            raise ValueError(f"today's judge has no verdict on this finding; run {domain.command('judge')}, or drop it")
        return (label, stored[key]) if label else None

    return _read_rows(path, Columns(("key", "verdict")), labelled, "real, minor or false")


def _evenly(groups: Iterable[set[Row]], size: int) -> list[Row]:
    """Draw from each group in turn, and shuffle the result."""
    chance = random.Random(0)
    shuffled = [chance.sample(sorted(group), len(group)) for group in groups]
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


def agreement(labels: Sequence[tuple[object, object]]) -> float:
    return fmean(first == second for first, second in labels)


def kappa(labels: Sequence[tuple[object, object]]) -> float | None:
    """Return Cohen's kappa, the agreement beyond chance, or None if every label on both sides is the same."""
    first, second = (Counter(side) for side in zip(*labels, strict=True))
    by_chance = sum(first[label] * second[label] for label in first) / len(labels) ** 2
    return None if by_chance == 1 else (agreement(labels) - by_chance) / (1 - by_chance)


def read_labels(path: Path) -> tuple[list[Labelled], int]:
    """Return the rows that have a label, and how many have none."""
    return _read_rows(path, LABELS, _labelled, "yes or no")


def _read_rows(
    path: Path, columns: Columns, read: Callable[[str, dict[str, str]], T | None], labels: str
) -> tuple[list[T], int]:
    with reading(path) as data:
        rows = read_csv(unicode_text(data), columns, read)
    labelled = [row for row in rows if row]
    if not labelled:
        raise FileError(str(path), f"has no row with a `{columns.required[-1]}`", f"fill that column with {labels}")
    return labelled, len(rows) - len(labelled)


def _labelled(_: str, fields: dict[str, str]) -> Labelled | None:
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
