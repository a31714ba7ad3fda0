"""The names that the repository's tasks.py imports.

The JSON Schemas are made here, from the very types that read the files, so the two cannot drift apart.
"""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from rategate.cli import check, gate, ledger, report
from rategate.cli.console import exit_code
from rategate.gate.evidence import Roll
from rategate.gate.manifests import (
    Canonical,
    DetectorManifest,
    JudgeManifest,
    Known,
    Overruling,
    SceneManifest,
    SolutionManifest,
    Taxonomy,
)
from rategate.gate.model import Judgement
from rategate.gate.parsing import dump
from rategate.gate.records import Flawless, share
from rategate.gate.rules import Match
from rategate.gate.terms import DEFAULT_ALPHA, DEFAULT_FLOOR
from rategate.gate.tree import Tree

__all__ = [
    "DEFAULT_FLOOR",
    "all_schemas",
    "dump",
    "exit_code",
    "run_check",
    "run_gate",
    "run_ledger",
    "run_report",
    "share",
]
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _with_keywords(command: Callable[[Tree, Namespace], int], **defaults: Any) -> Callable[..., int]:
    """Return a function that runs a command, and takes the command's flags as keyword arguments."""

    def run(*, root: str | Path | None, **flags: Any) -> int:
        return command(Tree.find(root), Namespace(**defaults | flags))

    return run


run_check = _with_keywords(check.run, alpha=DEFAULT_ALPHA, outside={})
run_gate = _with_keywords(gate.run, require_measured=False)
run_ledger = _with_keywords(ledger.run)
run_report = _with_keywords(report.run, notebook=None)


def all_schemas() -> dict[str, dict[str, Any]]:
    """Return each JSON Schema, by the name of its file."""
    kinds = {
        "records": Flawless,
        "canonical": _with(Canonical, "Cell", "match", Match | None),
        "detector": _with(DetectorManifest, "Detector", "adapter", Known | None),
        "scene": SceneManifest,
        "taxonomy": Taxonomy,
        "solution": SolutionManifest,
        "overruling": Overruling,
        "roll": Roll,
        "judge": _with(JudgeManifest, "Judge", "adapter", Known | None),
        "judgement": Judgement,
    }
    return {f"{name}.schema.json": DIALECT | msgspec.json.schema(kind) for name, kind in kinds.items()}


def _with(manifest: type[Struct], name: str, key: str, kind: Any) -> type[Struct]:
    """Return the manifest's type with `key` typed as `kind`. The loader reads that key in a step of its own."""
    return msgspec.defstruct(name, [(key, kind, None)], bases=(manifest,), namespace={"__doc__": manifest.__doc__})
