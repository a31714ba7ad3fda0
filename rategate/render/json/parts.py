"""What the JSON forms share."""

from typing import Any

from rategate.errors import RategateError
from rategate.terms import Pair

Data = dict[str, Any]


def error_data(error: RategateError) -> Data:
    return {"message": str(error), "path": error.path}


def pair_ids(pair: Pair) -> Data:
    return {"cell_id": pair.cell_id, "detector": pair.detector}
