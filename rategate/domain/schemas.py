"""JSON Schemas of the files, from the types that read them."""

from typing import Any

import msgspec
from msgspec import Struct

from rategate.domain.adapters import Known
from rategate.domain.lines import JudgementLine, RollLine
from rategate.domain.manifests import (
    Canonical,
    DetectorManifest,
    JudgeManifest,
    SceneManifest,
    SolutionManifest,
    Taxonomy,
)
from rategate.domain.overrulings import Overruling
from rategate.domain.records import Flawless
from rategate.domain.rules import Match

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def all_schemas() -> dict[str, dict[str, Any]]:
    """Each schema, by the name of its file."""
    kinds = {
        "records": Flawless,
        "canonical": _with(Canonical, "Cell", "match", Match | None),
        "detector": _with(DetectorManifest, "Detector", "adapter", Known | None),
        "scene": SceneManifest,
        "taxonomy": Taxonomy,
        "solution": SolutionManifest,
        "overruling": Overruling,
        "roll": RollLine,
        "judge": _with(JudgeManifest, "Judge", "adapter", Known | None),
        "judgement": JudgementLine,
    }
    return {f"{name}.schema.json": DIALECT | msgspec.json.schema(kind) for name, kind in kinds.items()}


def _with(manifest: type[Struct], name: str, key: str, kind: Any) -> type[Struct]:
    """The manifest, with the type of a part that is read by itself."""
    return msgspec.defstruct(name, [(key, kind, None)], bases=(manifest,), namespace={"__doc__": manifest.__doc__})
