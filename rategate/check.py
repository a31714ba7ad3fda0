"""What CI asks: the five gates of a domain, and `diff` when there is a base. All run, whichever fails."""

from typing import TYPE_CHECKING

from msgspec import Struct

from rategate.domain.model import Domain
from rategate.errors import RategateError
from rategate.gate import ledger
from rategate.gate.ledger import Ledger
from rategate.gate.snapshot import Snapshot, take
from rategate.gate.tally import Tally
from rategate.gate.verdicts import GateResult, Policy
from rategate.storage.tree import Tree
from rategate.terms import DEFAULT_ALPHA
from rategate.wording import plural, some

if TYPE_CHECKING:
    from rategate.diff.changes import Diff


class Gate(Struct, frozen=True):
    name: str
    summary: str
    causes: list[RategateError]
    detail: GateResult | None = None
    outside: bool = False  # the caller ran it, and has printed its result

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
    def causes(self) -> list[RategateError]:
        """Each once, however many gates it fails."""
        return list(dict.fromkeys(cause for gate in self.gates for cause in gate.causes))

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)


def run_gates(
    tree: Tree,
    name: str,
    policy: Policy,
    base: str | None = None,
    alpha: float = DEFAULT_ALPHA,
    hashed: bool = True,
    kind: type[Tally] = Tally,
) -> Check:
    """Unless the evidence is `hashed`, the result cannot be sealed. A richer `kind` of tally saves a second reading."""
    if base is None:
        head, diff = take(tree, name, policy, hashed, kind), None
    else:
        from rategate.diff.against_base import take_and_compare  # noqa: PLC0415 (numpy)

        head, diff = take_and_compare(tree, name, policy, base, alpha, hashed, kind)
    book = ledger.build(head)
    gates = [
        Gate("ledger --check", f"{plural(len(book.classes), 'class')}, {plural(len(book.gaps), 'gap')}", book.gaps),
        _routing(head.domain),
        _solutions(head.domain),
    ]
    for result in head.results:
        gates.append(Gate(f"{result.axis}-gate", result.progress, result.causes(), result))
    if diff:
        gates.append(Gate("diff", diff.headline, diff.causes))
    return Check(head, book, diff, gates)


def outside_gate(name: str, passed: bool) -> Gate:
    """A gate that the caller ran itself, such as pytest, to be part of the verdict in every form."""
    causes = [] if passed else [RategateError(f"{name} failed", f"run `{name}`, and mend what it reports")]
    return Gate(name, "run before the other gates", causes, outside=True)


def _routing(domain: Domain) -> Gate:
    unrouted = []
    for cell in domain.cells.values():
        if not any(detector.reaches(cell) for detector in domain.detectors.values()):
            unrouted.append(cell.id)
    causes = domain.blockers
    if unrouted and not domain.problems["detectors"]:
        fix = "widen a detector's `covers` or `files`"
        causes.append(RategateError(f"no detector is routed to {some(unrouted)}", fix))
    total = len(domain.cells)
    return Gate("routing", f"{total - len(unrouted)} of {plural(total, 'cell')} routed", causes)


def _solutions(domain: Domain) -> Gate:
    causes = list(domain.problems["solutions"])
    for solution in domain.solutions:
        causes += ledger.solution_faults(solution, domain.classes)
    return Gate("solutions", plural(len(domain.solutions), "solution"), causes)
