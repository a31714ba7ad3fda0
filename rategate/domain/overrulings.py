"""A person's correction of how one roll was judged. One small file each, so that branches merge."""

from typing import Literal

from msgspec import Struct

from rategate.domain.manifests import Reason
from rategate.storage.parsing import Text


class Overruling(Struct, frozen=True, omit_defaults=True, rename={"verdict": "as"}):
    """overrulings/<roll>.json. Delete it to undo it."""

    roll: Text
    verdict: Literal["raised", "clear"]
    reason: Reason
    cell_id: str = ""  # these two are for the reader of a pull request
    detector: str = ""
    scene: str = ""  # a scene's roll is overruled for one cell

    @property
    def name(self) -> str:
        return f"{self.roll}-{self.cell_id}" if self.scene else self.roll
