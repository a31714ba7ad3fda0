"""The five gates of a domain, and `diff` as a sixth when there is a base. All run, whichever fails."""

from typing import TYPE_CHECKING

from msgspec import Struct

from rategate.domain.model import Domain
from rategate.gate import ledger, snapshot
from rategate.gate.ledger import Ledger
from rategate.gate.snapshot import Snapshot
from rategate.gate.verdicts import GateResult, Policy
from rategate.storage.tree import Tree
from rategate.terms import DEFAULT_ALPHA, Cause, plural, some

if TYPE_CHECKING:
    from rategate.diff.changes import Diff


class Gate(Struct, frozen=True):
    name: str
    summary: str
    causes: list[Cause]
    detail: GateResult | None = None

    @property
    def passed(self) -> bool:
        return not self.causes


class Check(Struct, frozen=True):
    snapshot: Snapshot
    ledger: Ledger
    diff: "Diff | None"
    gates: list[Gate]

    @property
    def domain(self) -> Domain:
        return self.snapshot.domain

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)


def run_gates(tree: Tree, name: str, policy: Policy, base: str | None = None, alpha: float = DEFAULT_ALPHA) -> Check:
    head = snapshot.take(tree, name, policy)
    book = ledger.build(head.domain, head.recall, head.precision)
    gaps = [Cause(gap.message, gap.path) for gap in book.gaps]
    gates = [
        Gate("ledger --check", f"{plural(len(book.rows), 'class')}, {plural(len(gaps), 'gap')}", gaps),
        _routing(head.domain),
        _solutions(head.domain),
        *(Gate(f"{result.axis}-gate", result.progress, result.causes(), result) for result in head.results),
    ]
    diff = None
    if base is not None:
        from rategate.diff.history import compare  # brings numpy, which a plain check must not wait for

        diff = compare(head, base, alpha)
        gates.append(Gate("diff", diff.headline, diff.causes()))
    return Check(head, book, diff, gates)


def _routing(domain: Domain) -> Gate:
    detectors = domain.detectors.values()
    unrouted = [cell.id for cell in domain.cells.values() if not any(d.routed_to(cell) for d in detectors)]
    causes = [problem.cause for problem in domain.blockers]
    if unrouted:
        causes.append(Cause(f"no detector is routed to {some(unrouted)}; widen a detector's `covers` or `files`"))
    total = len(domain.cells)
    return Gate("routing", f"{total - len(unrouted)} of {plural(total, 'cell')} routed", causes)


def _solutions(domain: Domain) -> Gate:
    classes = domain.classes
    faults = [fault for solution in domain.solutions for fault in ledger.solution_faults(solution, classes)]
    causes = [problem.cause for problem in domain.problems["solutions"] + faults]
    return Gate("solutions", plural(len(domain.solutions), "solution"), causes)
