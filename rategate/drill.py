"""The drift drill: on a temporary copy, change every prompt, see the gates go STALE, and put it back."""

import tempfile
from pathlib import Path

from msgspec import Struct

from rategate import limits
from rategate.domain.model import Domain
from rategate.gate import snapshot
from rategate.gate.snapshot import Snapshot
from rategate.gate.verdicts import GateResult
from rategate.storage import files
from rategate.storage.parsing import dump, parse
from rategate.storage.tree import Tree
from rategate.terms import Axis, Status

EDIT = b"\nOne more line, for the drift drill.\n"


class Drill(Struct, frozen=True):
    """One axis. Counts are of the records that were valid before the drill."""

    axis: Axis
    valid: int
    stale: int
    restored: int

    @property
    def outcome(self) -> str:
        if not self.valid:
            return "not demonstrated"
        return "demonstrated" if self.valid == self.stale == self.restored else "failed"


def run_drill(head: Snapshot) -> list[Drill]:
    if not head.rates:
        return [Drill(axis, 0, 0, 0) for axis in Axis]
    domain, policy = head.domain, head.recall.policy
    with tempfile.TemporaryDirectory(prefix="rategate-") as scratch:
        top = Path(scratch).resolve()
        root = top / domain.tree.root.relative_to(domain.tree.top)
        originals = {name: _read(domain.tree, name) for name in domain.tree.hashes}
        edits = _edits(domain, originals)

        def look(contents: dict[str, bytes]) -> Snapshot:
            for name, data in contents.items():
                path = root / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            return snapshot.take(Tree(root, top), domain.name, policy)

        root.mkdir(parents=True, exist_ok=True)
        changed = look(originals | edits)
        for name in edits:
            (root / name).unlink()
        restored = look({name: originals[name] for name in edits if name in originals})
    return [_compare(*results) for results in zip(head.results, changed.results, restored.results, strict=True)]


def _read(tree: Tree, name: str) -> bytes:
    return files.read(tree.confine(tree.root / name), limits.LOG_BYTES, name)


def _edits(domain: Domain, originals: dict[str, bytes]) -> dict[str, bytes]:
    """A longer prompt for each detector; a pinned one gets a prompt file put in place."""
    edits = {}
    for detector in domain.detectors.values():
        if detector.prompt_path:
            edits[domain.tree.name(detector.prompt_path)] = (detector.prompt or b"") + EDIT
        elif detector.pinned:
            manifest = domain.tree.name(detector.folder / "detector.json")
            edits[manifest] = dump(parse(originals[manifest]) | {"prompt": "drill.prompt.txt"})
            edits[domain.tree.name(detector.folder / "drill.prompt.txt")] = EDIT
    return edits


def _compare(before: GateResult, changed: GateResult, restored: GateResult) -> Drill:
    stale = {verdict.pair for verdict in changed.verdicts if verdict.status is Status.STALE}
    same = [pair for pair, rate in before.rates.items() if restored.rates.get(pair) == rate]
    return Drill(before.axis, len(before.rates), len(stale & before.rates.keys()), len(same))
