"""Call the library's use cases directly, with values."""

import os
import re
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from rategate.cli.rebuild import rebuild
from rategate.cli.waive import waive
from rategate.compare.check import run_gates, with_staged_gate
from rategate.compare.diff import against_base
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.records import Waiver
from rategate.gate.snapshot import take
from rategate.gate.terms import Axis
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy
from rategate.measure.adapters.cost import Budget
from rategate.measure.calls import Effort
from rategate.measure.importers.batch import Options
from rategate.measure.importers.importing import import_files
from rategate.measure.plan import Plan, Selection, planned
from rategate.measure.roll import roll
from rategate.report.json_forms import diff_data


def words_of(errors):
    return "\n".join(map(str, errors))


def new_rolls(imported):
    return sum(map(len, imported.batch.fresh.values()))


@contextmanager
def refused(words="", usage=False):
    """The use case must stop with an error that has these words. Only wrong usage has the exit code 2."""
    with pytest.raises(RategateError, match=re.escape(words) or None) as caught:
        yield caught
    assert isinstance(caught.value, UsageError) is usage


class UseCases:
    """For a project with a `root` and the `name` of its domain."""

    def head(self, **policy):
        return take(Tree(self.root), self.name, Policy(**policy))

    def check(self, base=None, hook=False, **policy):
        check = run_gates(Tree(self.root), self.name, Policy(**policy), base)
        if hook:
            return with_staged_gate(check, None, base, 0.05)
        return check

    def why_red(self, *args, **options):
        """Every cause of a check that must fail."""
        found = self.check(*args, **options)
        assert not found.passed
        return words_of(cause for gate in found.gates for cause in gate.causes)

    def diff(self, base="main", alpha=0.05):
        return against_base(self.head(), base, alpha)

    def plan(self, **selection):
        with planned(Tree(self.root), [self.name], Selection(**selection), dry_run=True) as [plan]:
            return plan

    def roll(self, *cells, jobs=8, budget=None, env=None, passes=True, **selection):
        effort = Effort(jobs, budget and Budget(budget))
        chosen = Selection(cells=list(cells), **selection)
        with patch.dict(os.environ, env or {}):
            *_, last = roll(Tree(self.root), [self.name], chosen, effort)
        assert isinstance(last, Plan) or last.passed is passes, last.spent.errors
        return last

    def bring(self, *paths, **options):
        return import_files(Tree(self.root), self.name, list(paths), Options(**options))

    def rebuild(self, orphans=False):
        return rebuild(Tree(self.root), self.name, orphans)

    def waive(self, *cells, **waiver):
        return waive(Tree(self.root), [self.name], list(cells), Axis.PRECISION, None, Waiver(**waiver))


def listed(diff, key):
    """One of the lists of a diff's JSON."""
    return diff_data(diff)[key]
