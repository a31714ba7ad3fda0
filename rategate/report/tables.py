"""The verification record's tables of words, and `table`, which shows any DataFrame as a part of the page.

These are DataFrames because the notebook hands them to `table`, and an analyst may filter them on the way.
The tables of numbers are the notebook's own pandas.
"""

from collections import Counter, defaultdict
from typing import Any

from pandas import DataFrame, isna

from rategate.compare.check import Check
from rategate.compare.worth import noise_by_detector
from rategate.gate.errors import RategateError
from rategate.gate.ledger import rows_of
from rategate.gate.status import how_to_measure
from rategate.gate.terms import Grid, Status, decimal, natural, plural, some, span
from rategate.gate.verdicts import GateResult
from rategate.report.document import BAD, GOOD, LOW, OPEN_ROWS, Html, Table, alarm, aside, page
from rategate.report.drill import Drill
from rategate.report.figures import states_of
from rategate.report.frames import UNREADABLE
from rategate.report.notes import incomplete, ledger_table

MOST_PENDING = 100  # past this, the cells of a detector share a row
MARKS: dict[str, str] = dict.fromkeys(Status, BAD) | {UNREADABLE: BAD, Status.OK: GOOD, Status.BELOW_FLOOR: LOW}
QUIET = {"errors", "overruled", "unmatched"}  # columns in which 0 is not worth a look
LIMITS = (
    "A margin and a noise limit are set in `detector.json`, and tested only against a base. With a margin, an edit "
    "passes only once its mean rate is shown to have fallen by less than that. The noise limit is how far an edit may "
    "raise the noise, in findings a roll. A detector without them is held to neither."
)


def gates(check: Check) -> DataFrame:
    """Return a row for each gate that passes, and for each cause of a failure. No cause is listed twice."""
    rows, told = [], set[RategateError]()
    for gate in check.gates:
        new = [cause for cause in gate.causes if cause not in told]
        told.update(new)
        rows += [[gate.name, f"{BAD} FAIL", gate.summary, cause.brief, cause.fix] for cause in new]
        if gate.passed:
            rows.append([gate.name, f"{GOOD} PASS", gate.summary, "", ""])
        elif not new:
            rows.append([gate.name, f"{BAD} FAIL", gate.summary, "for the cause above", ""])
    return _frame([["gate", "result", "scope", "why it fails", "fix"], *rows])


def detectors(check: Check) -> DataFrame:
    """Return a row for each detector. It has a mean if all its cells are measured, and otherwise a range."""
    texts = [_standings(result) for result in check.snapshot.results]
    noise = noise_by_detector(check.domain, check.snapshot.counts.speaking())
    rows = []
    for detector in check.domain.detectors.values():
        absent = "deterministic: no rates" if detector.deterministic else "no cells"
        row = [detector.id, *(standings.get(detector.id, absent) for standings in texts)]
        loud = decimal(noise[detector.id], 2) if detector.id in noise else "not counted"
        limits = ["none" if one is None else f"{one:g}" for one in (detector.manifest.noise, detector.manifest.margin)]
        rows.append(row + (["", "", ""] if detector.deterministic else [loud, *limits]))
    frame = _frame([["detector", "recall", "precision", "noise a roll", "noise limit", "margin"], *rows])
    frame.attrs["about"] = LIMITS
    return marked(frame, check)


def _standings(result: GateResult) -> dict[str, str]:
    states = Counter((pair.detector, state) for pair, state in states_of(result).items())
    errors: Counter[str] = Counter()
    for pair, count in result.unmeasured.items():
        errors[pair.detector] += count
    for verdict in result.verdicts:
        errors[verdict.pair.detector] += verdict.errors
    texts = {}
    for name, standing in result.standings().items():
        facts = [f"{len(standing.rates)} of {standing.routed} measured"]
        if overall := standing.overall:
            facts.append(f"mean {decimal(overall[0], 2)} (95% {span(overall[1])})")
        elif standing.rates:
            ends = dict.fromkeys(decimal(end(standing.rates), 2) for end in (min, max))
            facts.append(f"at {' to '.join(ends)}")
        facts += [f"{states[name, state]} {state}" for state in ("below floor", "failed") if states[name, state]]
        if errors[name]:
            facts.append(plural(errors[name], "error"))
        texts[name] = ", ".join(facts)
    return texts


def ledger(check: Check) -> DataFrame:
    frame = _frame(ledger_table(check.ledger))
    frame.insert(1, "title", [row.title for row in rows_of(check.ledger)])
    return marked(frame, check, "taxonomy", "solutions")


def pending(check: Check) -> DataFrame:
    """Return the axes that have no record, for each detector and cell. Pairs with errors come first."""
    lacking = defaultdict(list)
    errors: Counter[tuple[str, str]] = Counter()
    for result in reversed(check.snapshot.results):
        for pair, count in result.unmeasured.items() if result.readable else ():
            lacking[pair.cell_id, pair.detector].append(pair.axis.value)
            errors[pair.cell_id, pair.detector] += count
    steps = {name: how_to_measure(check.domain, detector) for name, detector in check.domain.detectors.items()}
    groups = defaultdict(list)
    for key in sorted(lacking, key=lambda key: -errors[key]):
        cell, detector = key
        apart = cell if errors[key] or len(lacking) <= MOST_PENDING else None
        groups[detector, ", ".join(lacking[key]), errors[key], apart].append(cell)
    rows = [[some(cells, 50), *facts[:3], steps[facts[0]]] for facts, cells in groups.items()]
    return marked(DataFrame(rows, columns=["cell", "detector", "pending on", "errors", "next step"]), check)


def drill(drills: list[Drill]) -> DataFrame:
    rows = []
    for one in drills:
        if one.valid:
            result = f"{GOOD} demonstrated" if one.demonstrated else f"{BAD} failed"
            rows.append([one.axis.value, str(one.valid), f"{one.stale} STALE", f"{one.restored} as before", result])
        else:
            rows.append([one.axis.value, "0", "-", "-", "not demonstrated: no valid record"])
    frame = _frame([["axis", "valid records", "prompt changed", "prompt restored", "result"], *rows])
    frame.attrs["incomplete"] = drills[0].incomplete
    return frame


def inputs(check: Check) -> DataFrame:
    """Return the hash of each prompt and of every file that was read, with the corpus last."""
    prompts = [
        [f"prompt of {detector.id}" + (" (pinned)" if detector.pinned else ""), detector.prompt_sha256]
        for detector in check.domain.detectors.values()
        if detector.prompt_sha256
    ]
    hashes = check.snapshot.inputs
    names = sorted(hashes, key=lambda name: ("/recall/" not in name, "/corpus/" in name, natural(name)))
    files = [[name, hashes[name]] for name in names]
    return marked(_frame([["input", "sha256"], *files[:2], *prompts, *files[2:]]), check)


def marked(frame: DataFrame, check: Check, *parts: str) -> DataFrame:
    """Note on the frame which of its sources cannot be read: the rates, and the named `parts` of the domain."""
    own = [problem for part in parts for problem in check.domain.problems[part]]
    frame.attrs["incomplete"] = incomplete(check.snapshot.problems + own)
    return frame


def _frame(table: Grid) -> DataFrame:
    return DataFrame(table[1:], columns=table[0], dtype=object)


def table(frame: DataFrame, empty: str = "None.", open_rows: int = OPEN_ROWS) -> Html:
    """Show a frame as a table, without its empty columns. The later rows of a long table are folded."""
    columns = [[str(name), *(_word(name, value) for value in frame[name].tolist())] for name in frame.columns]
    lacking = frame.attrs.get("incomplete", "")
    rows = Table([list(row) for row in zip(*columns, strict=True)], "" if lacking else empty, open_rows)
    return page(alarm(lacking), rows, aside(frame.attrs.get("about", "")))


def _word(column: str, value: Any) -> str:
    if isinstance(value, list):
        return some([str(item) for item in value], 3)
    if isna(value) is True or value is False or (column in QUIET and value == 0):
        return ""
    if value is True:
        return "yes"
    if isinstance(value, float):
        return decimal(value, 3 if column == "rate" else 2)
    if column == "status" and value in MARKS:
        return f"{MARKS[value]} {value}"
    return str(value)
