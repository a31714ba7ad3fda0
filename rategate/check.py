"""What CI asks: the five gates of a domain, and `diff` when there is a base. All run, whichever fails."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from rategate.domain.loading import load_domain
from rategate.domain.model import Domain
from rategate.errors import RategateError
from rategate.gate import ledger
from rategate.gate.ledger import Ledger
from rategate.gate.snapshot import Snapshot, judge_file, take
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


class Hook(Struct, frozen=True):
    """The check runs before a commit."""

    index: str | None  # the one that git is about to commit, if it says so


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


def run_gates(
    tree: Tree,
    name: str,
    policy: Policy,
    base: str | None = None,
    alpha: float = DEFAULT_ALPHA,
    outside: Sequence[Gate] = (),
    hook: Hook | None = None,
) -> Check:
    head = take(tree, name, policy, to_compare=base is not None)
    book = ledger.build(head)
    gates = [
        Gate("ledger --check", f"{plural(len(book.rows), 'class')}, {plural(len(book.gaps), 'gap')}", book.gaps),
        _routing(head.domain),
        _solutions(head.domain),
    ]
    for result in head.results:
        gates.append(Gate(f"{result.axis}-gate", result.progress, result.causes(), result))
    diff = None
    if base is not None:
        from rategate.diff.against_base import against_base  # brings numpy, which a plain check must not wait for

        diff = against_base(head, base, alpha)
        gates.append(Gate("diff", diff.headline, diff.causes))
    if hook:
        gates += _staged(head, hook, lambda staged: run_gates(staged, name, policy, base, alpha).passed)
    return Check(head, book, diff, [*gates, *outside])


def outside_gate(name: str, passed: bool) -> Gate:
    """A gate that the caller ran itself, such as pytest, to be part of the verdict in every form."""
    causes = [] if passed else [RategateError(f"{name} failed", f"run `{name}`, and mend what it reports")]
    return Gate(name, "run before the other gates", causes, outside=True)


def gate_file(tree: Tree, path: Path, name: str | None, policy: Policy) -> tuple[Domain, GateResult]:
    """Judge a rate file against the domain that holds it, or else against the only one."""
    for known in tree.pick(name):
        if path.resolve().is_relative_to(tree.root / "domains" / known):
            name = known
    domain = load_domain(tree, tree.pick_one(name))
    return domain, judge_file(path, domain, policy)


def _staged(head: Snapshot, hook: Hook, passes: Callable[[Tree], bool]) -> list[Gate]:
    from rategate.diff.staged import left_out

    names, causes = left_out(head, hook.index, passes)
    if not names:
        return []
    return [Gate("staged", f"untracked or unstaged, so not in this commit: {some(names)}", causes)]


def _routing(domain: Domain) -> Gate:
    unrouted = []
    for cell in domain.cells.values():
        if not any(detector.reaches(cell) for detector in domain.detectors.values()):
            unrouted.append(cell.id)
    causes = domain.blockers
    if unrouted:
        fix = "widen a detector's `covers` or `files`"
        causes.append(RategateError(f"no detector is routed to {some(unrouted)}", fix))
    total = len(domain.cells)
    return Gate("routing", f"{total - len(unrouted)} of {plural(total, 'cell')} routed", causes)


def _solutions(domain: Domain) -> Gate:
    causes = list(domain.problems["solutions"])
    for solution in domain.solutions:
        causes += ledger.solution_faults(solution, domain.classes)
    return Gate("solutions", plural(len(domain.solutions), "solution"), causes)
