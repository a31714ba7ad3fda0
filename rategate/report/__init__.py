"""The verification record: the notebook, executed into one HTML page."""

from fractions import Fraction
from pathlib import Path

from rategate.compare.check import Check, run_gates
from rategate.gate.records import share
from rategate.gate.tree import Tree
from rategate.gate.verdicts import Policy


def load(root: str | Path | None, domain: str | None, floor: str | float | Fraction, base: str | None) -> Check:
    """Kept for users' copies of the first notebook. Today's calls `rategate.load`."""
    tree = Tree.find(None if root is None else Path(root))
    return run_gates(tree, tree.pick(domain)[0], Policy(share(floor)), base)
