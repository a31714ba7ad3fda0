"""What `rategate.load` gives."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property

import msgspec
import pandas as pd

from rategate.check import Check
from rategate.domain.evidence import Reading
from rategate.errors import RategateError
from rategate.explain.account import Judged
from rategate.frames import columns
from rategate.frames.columns import frame_of
from rategate.frames.records import change_rows, records_frame
from rategate.frames.rolls import all_rolls, finding_rows, roll_row
from rategate.gate.grades import rows_of
from rategate.recount.reasons import resting_on_judge
from rategate.wording import plural

MOST_SHOWN = 10


class Analysis:
    """Each frame is built on first use, and has its columns even when empty."""

    def __init__(self, check: Check, others: Iterable[Check] = ()) -> None:
        """`others` are the domains that `check` would judge too. They are only read for the verdict."""
        self.check = check  # for the parts of the verification record
        self._others = others
        self._warned = False
        self._warn(check.snapshot.problems + (check.diff.problems if check.diff else []))

    def __repr__(self) -> str:
        lines = ["GREEN: all gates pass" if self.passed else f"RED: {plural(len(self.problems), 'problem')}"]
        for domain, message, fix in self.problems.head(MOST_SHOWN).itertuples(index=False):
            lines.append(f"  {domain}: {message}" + (f". Fix: {fix}" if fix else ""))
        lines.append(f"Analysis of {self.check.domain.name}: records, rolls, findings, ledger, changes, problems")
        return "\n".join(lines)

    @property
    def passed(self) -> bool:
        """Whether `rategate check` passes with the same arguments."""
        return all(check.passed for check in self._checks)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """A row for each cause that it names."""
        rows = []
        for check in self._checks:
            rows += [{"domain": check.domain.name, "message": one.brief, "fix": one.fix} for one in check.causes]
        return frame_of(rows, columns.PROBLEMS)

    @cached_property
    def records(self) -> pd.DataFrame:
        """A row for each record, and for each routed pair with none (status UNMEASURED)."""
        head = self.check.snapshot
        classes = {cell.id: cell.class_id for cell in head.domain.cells.values()}
        return records_frame(head.results, classes, resting_on_judge(head))

    @cached_property
    def rolls(self) -> pd.DataFrame:
        """A row for each stored roll and cell, judged by the cell's rule of today."""
        return frame_of([roll_row(*one, self.check.domain) for one in self._rolls()], columns.ROLLS)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each finding and cell of its roll."""
        return frame_of([row for one in self._rolls() for row in finding_rows(*one)], columns.FINDINGS)

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """A row for each class."""
        rows = [msgspec.structs.asdict(row) | {"class": row.class_id} for row in rows_of(self.check.ledger)]
        return frame_of(rows, columns.LEDGER)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A row for each pair that was compared with `base`."""
        comparisons = self.check.diff.comparisons if self.check.diff else []
        return frame_of([row for one in comparisons for row in change_rows(one)], columns.CHANGES)

    @cached_property
    def _checks(self) -> list[Check]:
        return [self.check, *self._others]

    def _rolls(self) -> Iterator[tuple[columns.Row, Judged]]:
        reading = Reading(self.check.domain)
        yield from all_rolls(reading)
        self._warn(reading.problems)

    def _warn(self, faults: list[RategateError]) -> None:
        if faults and not self._warned:
            self._warned = True
            warnings.warn(f"the frames are incomplete (see `problems`): {faults[0]}", stacklevel=4)
