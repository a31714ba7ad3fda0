"""JSON Schemas of the files, from the types that read them."""

from typing import Any

import msgspec

from rategate.domain.adapters import Known
from rategate.domain.manifests import Canonical, DetectorManifest, SolutionManifest, Taxonomy
from rategate.domain.overrulings import Overruling
from rategate.domain.records import Flawless
from rategate.domain.rolls import RollLine

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def all_schemas() -> dict[str, dict[str, Any]]:
    """Each schema, by the name of its file."""
    detector = msgspec.defstruct(
        "Detector",
        [("adapter", Known | None, None)],
        bases=(DetectorManifest,),
        namespace={"__doc__": DetectorManifest.__doc__},
    )
    kinds = {
        "records": Flawless,
        "canonical": Canonical,
        "detector": detector,
        "taxonomy": Taxonomy,
        "solution": SolutionManifest,
        "overruling": Overruling,
        "roll": RollLine,
    }
    return {f"{name}.schema.json": DIALECT | msgspec.json.schema(kind) for name, kind in kinds.items()}
