"""The drift drill: on a temporary copy, change every prompt, see the gates go STALE, and put it back."""

import tempfile
from pathlib import Path

from msgspec import Struct

from rategate.gate import limits
from rategate.gate.model import Domain
from rategate.gate.parsing import dump, parse
from rategate.gate.snapshot import Snapshot, take
from rategate.gate.terms import Axis, Status
from rategate.gate.tree import Tree
from rategate.gate.verdicts import GateResult
from rategate.history.writing import lay_out
from rategate.report.notes import incomplete

EDIT = b"\nOne more line, for the drift drill.\n"


class Drill(Struct, frozen=True):
    """The drill's result on one axis. It counts only the records that were valid before the drill."""

    axis: Axis
    valid: int
    stale: int
    restored: int
    incomplete: str  # why some records could not take part


def run_drill(head: Snapshot) -> list[Drill]:
    if not head.rates():
        return [Drill(axis, 0, 0, 0, incomplete(head.problems)) for axis in Axis]
    domain, tree = head.domain, head.domain.tree
    originals = {name: tree.read(name, limits.LOG_BYTES) for name in head.inputs}
    edits = _edits(domain, originals)
    with tempfile.TemporaryDirectory(prefix="rategate-") as scratch:
        top = Path(scratch).resolve()
        root = top / tree.root.relative_to(tree.top)
        lay_out(root, originals | edits)
        changed = take(Tree(root, top), domain.name, head.policy)
        for name in edits:
            if name in originals:
                (root / name).write_bytes(originals[name])
            else:
                (root / name).unlink()
        restored = take(Tree(root, top), domain.name, head.policy)
    return [_compare(head, *results) for results in zip(head.results, changed.results, restored.results, strict=True)]


def _edits(domain: Domain, originals: dict[str, bytes]) -> dict[str, bytes]:
    """Return the files to write so that every prompt changes. A pinned detector gets a prompt file."""
    edits = {}
    for detector in domain.detectors.values():
        if detector.prompt_path:
            edits[detector.prompt_path] = (detector.prompt or b"") + EDIT
        elif detector.pinned:
            manifest = f"{detector.folder}/detector.json"
            edits[manifest] = dump(parse(originals[manifest]) | {"prompt": "drill.prompt.txt"})
            edits[f"{detector.folder}/drill.prompt.txt"] = EDIT
    return edits


def _compare(head: Snapshot, before: GateResult, changed: GateResult, restored: GateResult) -> Drill:
    stale = same = 0
    for verdict in changed.verdicts:
        stale += verdict.status is Status.STALE and verdict.pair in before.rates
    for pair, rate in restored.rates.items():
        was = before.rates.get(pair)
        same += was is not None and (was.record, was.verdict.status) == (rate.record, rate.verdict.status)
    return Drill(before.axis, len(before.rates), stale, same, incomplete(head.problems))
