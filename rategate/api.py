"""The public Python interface."""

import os
from fractions import Fraction
from pathlib import Path
from typing import Any

from rategate.domain.loading import load_domain
from rategate.gate.snapshot import judge_file
from rategate.gate.verdicts import DEFAULT_FLOOR, Policy
from rategate.render.data import gate_data
from rategate.stats.rates import share
from rategate.storage.tree import Tree


def run(
    records_path: str | os.PathLike[str],
    corpus_root: str | os.PathLike[str],
    detectors_root: str | os.PathLike[str],
    floor: Fraction | float | str = DEFAULT_FLOOR,
    strict_floor: bool = False,
) -> tuple[int, dict[str, Any]]:
    """Judge one rate file. Prints and writes nothing.

    Returns the exit code, 0 or 1, and what `rategate gate --records FILE --json` prints. Bad files
    are part of the result; only a floor that is not a share from 0 to 1 raises, with ValueError.
    Evidence is read from `rolls/` beside the corpus.
    """
    corpus, detectors = (Path(root).absolute() for root in (corpus_root, detectors_root))
    corpus, detectors = (root.parent.resolve() / root.name for root in (corpus, detectors))
    around = Path(os.path.commonpath([corpus.parent, detectors.parent]))
    tree = Tree(around.parent.parent if around.parent.name == "domains" else around)
    domain = load_domain(tree, corpus.parent, corpus, detectors)
    result = judge_file(Path(records_path), domain, Policy(share(floor), strict_floor))
    return int(not result.passed), gate_data(result, domain)
