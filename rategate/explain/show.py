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
    from rategate.diff.sides import Before


class Shown(Struct, frozen=True):
    domain: Domain
    cell: Cell
    account: Account
    base: str | None
    old_cell: Cell | None
    problems: list[str]


def show(
    tree: Tree, names: list[str], name: str, detector: str | None, axis: str | None, base: str | None
) -> list[Shown]:
    """The cell, or the scene's cells, in each of these domains that has it."""
    domains = [replace(load_domain(tree, one), base=base) for one in names]
    holders = [domain for domain in domains if _named(domain, name, axis)]
    if not holders:
        for domain in domains:
            if domain.blockers:
                raise domain.blockers[0]
        raise UsageError(f"no cell is named {name}")
    if detector and not any(detector in domain.detectors for domain in holders):
        raise UsageError(f"no detector is named {detector}")
    found = []
    for domain in holders:
        head = judge_domain(domain, count(domain, Tally), Policy())
        before = _before(head, base)
        found += [_show(head, before, cell, detector, axis) for cell in _named(domain, name, axis)]
    return found


def _named(domain: Domain, name: str, axis: str | None) -> list[Cell]:
    """A scene often has the id of its first cell. With an axis, that means the cell."""
    own = [domain.cells[name]] if name in domain.cells else []
    if own and axis:
        return own
    return own + [cell for cell in domain.cells.values() if cell.scene and cell.scene.id == name != cell.id]


def _before(head: Snapshot, base: str | None) -> "Before | None":
    if base is None:
        return None
    from rategate.diff import sides  # noqa: PLC0415 (git)
    from rategate.diff.base import open_base  # noqa: PLC0415

    past = open_base(head, base).past
    return sides.before(past, head) if past else None


def describe(rule: Rule | None) -> str:
    if rule is None:
        return "none, so only a `verdict` output can be judged"
    if isinstance(rule, str):
        return f'a finding raises the flaw if it holds "{rule}", in any letter case'
    if rule.given().keys() == {"says"}:
        return f'a finding raises the flaw if the judge finds that it says "{rule.says}"'
    return f"a finding raises the flaw if it meets all of {json.dumps(rule.given(), ensure_ascii=False)}"


def _show(head: Snapshot, before: "Before | None", cell: Cell, detector: str | None, axis: str | None) -> Shown:
    old_cell = None
    if before:
        past = before.past
        old_cell = next((old for old in past.domain.cells.values() if past.names.cell(old.id) == cell.id), None)
    known = head.verdicts().keys() | head.counts.speaking().keys()
    for result in head.results:
        known |= {*result.expected, *result.skipped}
    pairs = []
    for name in [detector] if detector else head.domain.detectors:
        for one in [Axis(axis)] if axis else Axis:
            if name in head.domain.detectors and Pair(name, cell.id, one) in known:
                pairs.append(Pair(name, cell.id, one))
    problems = [str(problem) for problem in head.problems]
    return Shown(head.domain, cell, account(head, before, pairs), head.domain.base, old_cell, problems)
