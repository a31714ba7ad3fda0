"""`show`: one cell, with its rule and its rolls."""

import json
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from rategate.domain.loading import load_domain
from rategate.domain.model import Cell, Domain
from rategate.domain.rules import Rule
from rategate.errors import UsageError
from rategate.explain.account import Account, account
from rategate.gate.snapshot import Snapshot, judge_domain
from rategate.gate.tally import Tally, count
from rategate.gate.verdicts import Policy
from rategate.storage.tree import Tree
from rategate.terms import Axis, Pair

if TYPE_CHECKING:
    pass


class Shown(Struct, frozen=True):
    domain: Domain
    cell: Cell
    account: Account
    base: str | None
    old_cell: Cell | None
    problems: list[str]


def show(
    tree: Tree, names: list[str], cell_id: str, detector: str | None, axis: str | None, base: str | None
) -> list[Shown]:
    """The cell, in each of these domains that has it."""
    domains = [replace(load_domain(tree, name), base=base) for name in names]
    heads = [judge_domain(domain, count(domain, Tally), Policy()) for domain in domains]
    holders = [head for head in heads if cell_id in head.domain.cells]
    if not holders:
        for head in heads:
            if head.domain.blockers:
                raise head.domain.blockers[0]
        raise UsageError(f"no cell is named {cell_id}")
    if detector and not any(detector in head.domain.detectors for head in holders):
        raise UsageError(f"no detector is named {detector}")
    return [_show(head, head.domain.cells[cell_id], detector, axis, base) for head in holders]


def describe(rule: Rule | None) -> str:
    if rule is None:
        return "none, so only a `verdict` output can be judged"
    if isinstance(rule, str):
        return f'a finding raises the flaw if it holds "{rule}", in any letter case'
    return f"a finding raises the flaw if it meets all of {json.dumps(rule.given(), ensure_ascii=False)}"


def _show(head: Snapshot, cell: Cell, detector: str | None, axis: str | None, base: str | None) -> Shown:
    before = old_cell = None
    if base is not None:
        from rategate.diff import sides  # noqa: PLC0415 (git)
        from rategate.diff.base import open_base  # noqa: PLC0415

        if past := open_base(head, base).past:
            before = sides.before(past, head)
            olds = (old for old in past.domain.cells.values() if past.names.cell(old.id) == cell.id)
            old_cell = next(olds, None)
    known = head.verdicts().keys() | head.counts.speaking().keys()
    for result in head.results:
        known |= {*result.expected, *result.skipped}
    pairs = []
    for name in [detector] if detector else head.domain.detectors:
        for one in [Axis(axis)] if axis else Axis:
            if name in head.domain.detectors and Pair(name, cell.id, one) in known:
                pairs.append(Pair(name, cell.id, one))
    problems = [str(problem) for problem in head.problems]
    return Shown(head.domain, cell, account(head, before, pairs), base, old_cell, problems)
