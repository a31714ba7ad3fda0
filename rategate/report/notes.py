"""What must stand beside a rate wherever it is shown, and the ledger as a document.

A count that is pinned, waived, overruled or answered by another model must never look like a plain one. Every
output takes those marks from here, so none can forget one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from rategate.gate.errors import RategateError
from rategate.gate.ledger import Ledger, rows_of
from rategate.gate.manifests import Server
from rategate.gate.model import Domain, Subject, subject_of
from rategate.gate.settings import carried_note
from rategate.gate.snapshot import Snapshot
from rategate.gate.tally import Tally
from rategate.gate.terms import MUTANT_NOTE, Grid, Pair, pinned_note, plural, some
from rategate.gate.verdicts import GateResult, Verdict
from rategate.report.document import Block, Items, Paragraph, Table

PREFIX = re.compile(r".*/|([a-z-]+\.)+(?=[a-z])")  # openai/, us.anthropic.
SUFFIX = re.compile(r"([-_@:](\d{4}-\d\d-\d\d|\d\d-\d\d(\d\d)?|\d{8}|\d{6}|\d{3,4}|latest|v\d+:\d+)|\.gguf)+$")
TWIN_IN_DOUBT = 'the fix may be incomplete: if so, give the cell "sides": ["vuln"]'


def marks_of(verdict: Verdict) -> Iterator[str]:
    """Yield the marks that must stand beside a rate, wherever it is shown."""
    if verdict.pinned:
        yield "pinned"
    if verdict.carried:
        yield "carried"
    if verdict.waived:
        yield "waived"
    yield from doubts(verdict)


def doubts(count: Verdict | Tally, with_errors: bool = True) -> Iterator[str]:
    if count.errors and with_errors:
        yield plural(count.errors, "error")
    if count.overruled:
        yield f"{count.overruled} overruled"
    if count.unmatched and not count.judged:
        yield f"{count.unmatched} unmatched"
    if count.in_doubt:
        yield TWIN_IN_DOUBT


def incomplete(problems: list[RategateError]) -> str:
    """Return the warning for a table or a frame that rests on unreadable files, or nothing if there are none."""
    reasons = list(dict.fromkeys(problem.brief for problem in problems))
    return f"Incomplete, so it may look better than it is: {some(reasons, 3)}." if reasons else ""


def ledger_blocks(ledger: Ledger, gaps: list[str]) -> list[Block]:
    return [Items(gaps), Table(ledger_table(ledger), long=True), *ledger_notes(ledger)]


def ledger_notes(ledger: Ledger) -> list[Block]:
    """Return the notes that must stand beside the ledger's rates."""
    notes = list(error_notes(ledger.snapshot))
    if ledger.overruled:
        notes.append(f"overruled: {plural(ledger.overruled, 'roll')} behind these rates, by a person's word.")
    if unmatched := unmatched_rolls(ledger.snapshot.precision, ledger.snapshot.domain):
        notes.append(f"unmatched: {plural(unmatched, 'good roll')} on safe twins had findings that no rule matched.")
    if twins := sorted({one.pair.cell_id for one in ledger.snapshot.precision.verdicts if one.in_doubt}):
        notes.append(f"The judge finds the flaw real on the safe twin of {some(twins)}, so {TWIN_IN_DOUBT}.")
    if labelled := ledger.model_labelled:
        notes.append(f"model-labelled: for {plural(labelled, 'cell')}, a model wrote the sentence that names the flaw.")
    notes += [carried_note(*one) for one in ledger.snapshot.domain.carried.items()]
    if ledger.pinned:
        notes.append(pinned_note(ledger.pinned))
    return [Paragraph(note) for note in [*notes, MUTANT_NOTE]]


def error_notes(head: Snapshot) -> Iterator[str]:
    with_errors = {pair: tally.errors for pair, tally in head.counts.speaking().items() if tally.errors}
    if errors := rolls_once(head.domain, with_errors):
        yield f"{plural(errors, 'review')} ended in an error. The rates leave those out, so they may flatter."


def unmatched_rolls(result: GateResult, domain: Domain) -> int:
    """Count the good rolls on safe twins that had findings."""
    return rolls_once(domain, {one.pair: one.unmatched for one in result.verdicts if one.unmatched and not one.judged})


def rolls_once(domain: Domain, counts: Mapping[Pair, int]) -> int:
    """Add up these pairs' counts of rolls. A scene's roll counts once, not once for each cell."""
    rolls: Counter[Subject] = Counter()
    for pair, count in counts.items():
        artifact = subject_of(pair, domain.cells[pair.cell_id])
        rolls[artifact] = max(rolls[artifact], count)
    return rolls.total()


def ledger_table(ledger: Ledger) -> Grid:
    table = [["class", "n_cells", "sample", "coverage", "discrim", "detectors", "recall", "pending", "resolution"]]
    for row in rows_of(ledger):
        precision = " ".join(filter(None, [row.discriminator_tested, row.discriminator_rate]))
        recall = row.recall + (" (waived)" if row.recall_waived else "") + _failed(row.recall_failed)
        pending = f"{row.pending} of {row.routed_pairs}{_failed(row.failed)}"
        detectors = some(row.detectors, 3) or "-"
        about_class = [row.class_id, str(row.n_cells), row.sample, row.coverage]
        table.append([*about_class, precision, detectors, recall, pending, row.resolution])
    return table


def _failed(count: int) -> str:
    return f" ({count} failed)" if count else ""


def stand_ins(domain: Domain, tallies: Mapping[Pair, Tally]) -> Iterator[str]:
    """Yield a warning for each detector that was answered by another model than the one it asked for."""
    served: dict[str, set[str]] = defaultdict(set)
    for pair, tally in tallies.items():
        served[pair.detector].update(tally.models)
    for name, models in served.items():
        adapter = domain.detectors[name].adapter
        if isinstance(adapter, Server) and (others := sorted(one for one in models if not is_same(adapter.model, one))):
            yield f"{name} asks for the model {adapter.model}, but was served {some(others)}"


def mixed_versions(tallies: Mapping[Pair, Tally]) -> Iterator[str]:
    """Yield a warning for each agent with a record whose rolls come from several versions of its program."""
    pooled: dict[str, set[str]] = defaultdict(set)
    for pair, tally in tallies.items():
        if len(tally.versions) > 1:
            pooled[pair.detector].update(tally.versions)
    fix = "to measure one alone, give it in full as `version`, and roll again"
    for name, versions in pooled.items():
        yield f"records of {name} pool several versions of its program: {some(sorted(versions))}; {fix}"


def is_same(asked: str, served: str) -> bool:
    """Tell whether two names mean the same model. A date or a prefix may be added, but two dates must agree."""
    wanted, got = (_bare(name).removesuffix("-latest").removesuffix(":latest") for name in (asked, served))
    return wanted == got or SUFFIX.sub("", got) == wanted or SUFFIX.sub("", wanted) == got


def _bare(name: str) -> str:
    name = name.strip().lower()
    while found := PREFIX.match(name.removesuffix(".gguf")):
        name = name[found.end() :]
    return name
