"""All that CI asks of one domain: the gate's own five and, with a base, the diff. All run, whichever fails.

Without a base, this file loads neither numpy nor git.
"""

import os
from typing import TYPE_CHECKING

from msgspec import Struct

from rategate.gate.errors import RategateError
from rategate.gate.gates import Gate, gates_of
from rategate.gate.ledger import Ledger, ledger_of
from rategate.gate.model import Domain
from rategate.gate.snapshot import Snapshot, take
from rategate.gate.terms import DEFAULT_ALPHA, some
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy

if TYPE_CHECKING:
    from rategate.compare.results import Diff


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
        """Every reason why the check fails. A cause that fails several gates is listed once."""
        return list(dict.fromkeys(cause for gate in self.gates for cause in gate.causes))

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)

    def plus(self, *gates: Gate) -> "Check":
        return Check(self.snapshot, self.ledger, self.diff, [*self.gates, *gates])


def run_gates(tree: Tree, name: str, policy: Policy, base: str | None = None, alpha: float = DEFAULT_ALPHA) -> Check:
    if base is None:
        head, diff = take(tree, name, policy), None
    else:
        from rategate.compare.diff import take_and_compare  # noqa: PLC0415 (numpy)

        head, diff = take_and_compare(tree, name, policy, base, alpha)
    book = ledger_of(head)
    gates = gates_of(head, book)
    if diff:
        gates.append(Gate("diff", diff.headline, diff.causes))
    return Check(head, book, diff, gates)


def with_staged_gate(check: Check, index: str | None, base: str | None, alpha: float) -> Check:
    """Add a gate if the commit that is being made lacks some of the inputs. `index` is git's, if the hook names it."""
    from rategate.history.commit import left_out_of_commit  # noqa: PLC0415 (git)

    def passes(staged: Tree) -> bool:
        return run_gates(staged, check.domain.name, check.snapshot.policy, base, alpha).passed

    names, causes = left_out_of_commit(check.snapshot, index and os.path.abspath(index), passes)
    if not names:
        return check
    return check.plus(Gate("staged", f"untracked or unstaged, so not in this commit: {some(names)}", causes))


def outside_gate(name: str, passed: bool) -> Gate:
    """Return a gate for something that the caller ran itself, such as pytest, so that every output counts it."""
    causes = [] if passed else [RategateError(f"{name} failed", f"run `{name}`, and mend what it reports")]
    return Gate(name, "run before the other gates", causes, outside=True)
