"""The five gates of one domain: ledger, routing, solutions, recall and precision.

All run, whichever fails, so that one look at CI shows everything that needs mending.
"""

from msgspec import Struct

from rategate.gate.errors import RategateError
from rategate.gate.ledger import Ledger, solution_faults
from rategate.gate.model import Domain
from rategate.gate.snapshot import Snapshot
from rategate.gate.terms import plural, some
from rategate.gate.verdicts import GateResult


class Gate(Struct, frozen=True):
    name: str
    summary: str
    causes: list[RategateError]
    detail: GateResult | None = None
    outside: bool = False  # the caller ran it, and has printed its result

    @property
    def passed(self) -> bool:
        return not self.causes


def gates_of(head: Snapshot, ledger: Ledger) -> list[Gate]:
    size = f"{plural(len(ledger.classes), 'class')}, {plural(len(ledger.gaps), 'gap')}"
    gates = [Gate("ledger --check", size, ledger.gaps), _routing(head.domain), _solutions(head.domain)]
    for result in head.results:
        gates.append(Gate(f"{result.axis}-gate", result.progress, result.causes(), result))
    return gates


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
        causes += solution_faults(solution, domain.classes)
    return Gate("solutions", plural(len(domain.solutions), "solution"), causes)
