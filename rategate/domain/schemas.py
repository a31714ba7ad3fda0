"""JSON Schemas of the files, from the types that read them."""

from typing import Any, Literal

import msgspec

from rategate.domain.evidence import RollLine
from rategate.domain.manifests import Canonical, DetectorManifest, SolutionManifest, Taxonomy
from rategate.domain.records import SCHEMA, Envelope, Record


def all_schemas() -> dict[str, dict[str, Any]]:
    """Each schema, by the name of its file."""
    rate_file = msgspec.defstruct(
        "RateFile",
        [("schema", Literal[SCHEMA]), ("records", list[Record])],
        bases=(Envelope,),
        namespace={"__doc__": "records.json and precision_records.json."},
    )
    kinds = {
        "records": rate_file,
        "canonical": Canonical,
        "detector": DetectorManifest,
        "taxonomy": Taxonomy,
        "solution": SolutionManifest,
        "roll": RollLine,
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.schema.json": dialect | msgspec.json.schema(kind) for name, kind in kinds.items()}
