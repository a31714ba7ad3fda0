"""The verification record's tables of words, and `table`, which shows any DataFrame as a part of the page.

These are DataFrames because the notebook hands them to `table`, and an analyst may filter them on the way.
The tables of numbers are the notebook's own pandas.
"""

from typing import Any

from pandas import DataFrame, isna

from rategate.compare.check import Check
from rategate.gate.errors import FOLLOWS, RategateError
from rategate.gate.ledger import rows_of
from rategate.gate.terms import Grid, Status, decimal, natural, some
from rategate.report.document import BAD, GOOD, LOW, OPEN_ROWS, Html, Table, alarm, aside, page
from rategate.report.drill import Drill
from rategate.report.frames import UNREADABLE, Analysis
from rategate.report.notes import incomplete, ledger_table

MARKS: dict[str, str] = dict.fromkeys(Status, BAD) | {UNREADABLE: BAD, Status.OK: GOOD, Status.BELOW_FLOOR: LOW}
QUIET = {"errors", "overruled", "unmatched", "below_floor", "failed"}  # columns in which 0 is not worth a look
LONG_CAUSE = 200  # characters; the page gives a longer one only once


def gates(check: Check) -> DataFrame:
    """Return a row for each gate that passes, and for each cause of a failure. No cause is listed twice."""
    rows, told = [], set[RategateError]()
    for gate in check.gates:
        new = [cause for cause in gate.causes if cause not in told]
        told.update(new)
        for cause in new:
            is_at_the_top = gate.name == "diff" and cause.kind != FOLLOWS and len(cause.brief) > LONG_CAUSE
            words = ["given at the top of the page", ""] if is_at_the_top else [cause.brief, cause.fix]
            rows.append([gate.name, f"{BAD} FAIL", gate.summary, *words])
        if gate.passed:
            rows.append([gate.name, f"{GOOD} PASS", gate.summary, "", ""])
        elif not new:
            rows.append([gate.name, f"{BAD} FAIL", gate.summary, "for the cause above", ""])
    return _frame([["gate", "result", "scope", "why it fails", "fix"], *rows])


def ledger(check: Check) -> DataFrame:
    faults = check.snapshot.problems + check.domain.problems["taxonomy"] + check.domain.problems["solutions"]
    frame = _frame(ledger_table(check.ledger), incomplete(faults))
    frame.insert(1, "title", [row.title for row in rows_of(check.ledger)])
    return frame


def drill(drills: list[Drill]) -> DataFrame:
    rows = [["axis", "valid records", "prompt changed", "prompt restored", "result"]]
    for one in drills:
        if one.valid:
            result = f"{GOOD} demonstrated" if one.valid == one.stale == one.restored else f"{BAD} failed"
            rows.append([one.axis.value, str(one.valid), f"{one.stale} STALE", f"{one.restored} as before", result])
        else:
            rows.append([one.axis.value, "0", "-", "-", "not demonstrated: no valid record"])
    return _frame(rows, drills[0].incomplete)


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
    return _frame([["input", "sha256"], *files[:2], *prompts, *files[2:]], incomplete(check.snapshot.problems))


def _frame(table: Grid, lacking: str = "") -> DataFrame:
    """Return the table as a frame, which notes what it is `lacking` because a file cannot be read."""
    frame = DataFrame(table[1:], columns=table[0], dtype=object)
    frame.attrs["incomplete"] = lacking
    return frame


def table(frame: DataFrame, empty: str = "None.", open_rows: int = OPEN_ROWS, of: DataFrame | None = None) -> Html:
    """Show a frame as a table, without its empty columns. The later rows of a long table are folded.

    `of` is the frame of the analysis that it was made from. If that lacks something, the table says so.
    """
    lacking = (frame if of is None else of).attrs.get("incomplete", "")
    if any(frame.index.names):
        frame = frame.reset_index()
    columns = [[str(name), *(_word(name, value) for value in frame[name].tolist())] for name in frame.columns]
    rows = Table([list(row) for row in zip(*columns, strict=True)], "" if lacking else empty, open_rows)
    return page(alarm(lacking), rows)


def other_domains(analysis: Analysis) -> Html | None:
    """Name the domains that were loaded and are not shown, with an alarm for each that is red."""
    blocks = []
    for check in analysis.others:
        name = check.domain.name
        see = f'To see it, set domain = "{name}" above.'
        if check.passed:
            blocks.append(aside(f"The domain {name} is green, and is not shown. {see}"))
        else:
            blocks.append(alarm(f"The domain {name} is RED: {some([one.brief for one in check.causes], 2)}. {see}"))
    return page(*blocks) if blocks else None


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
