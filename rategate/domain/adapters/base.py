"""What all adapters share: the keys that say how an answer is read, and which keys are hashed."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, to_builtins

from rategate.domain.rules import check_pattern
from rategate.storage.parsing import Text

# What servers call an answer that came to its natural end. Any other word is an error that names itself.
FINISHED = {"stop", "eos", "eos_token", "eot", "end", "end_turn", "stop_sequence", "complete", "completed", "finished"}


class Adapter(Struct, frozen=True, kw_only=True, tag_field="type"):
    """A key is hashed when it is set, unless its class lists it in UNHASHED."""

    UNHASHED: ClassVar[set[str]] = {"type", "timeout"}

    timeout: Annotated[float, Meta(gt=0, le=86400)] = 120
    version: str | None = None
    output: Literal["findings", "sarif", "verdict"] = "findings"
    output_path: Text | None = None
    raised: Text | None = None
    clear: Text | None = None

    def __post_init__(self) -> None:
        if self.output != "verdict":
            return
        if not self.raised or not self.clear:
            raise ValueError("a `verdict` output needs the patterns `raised` and `clear`")
        check_pattern(self.raised)
        check_pattern(self.clear)

    def settings(self) -> dict[str, Any]:
        """What shapes the answer. Unset keys are left out, so a new key makes no record STALE."""
        return {key: value for key, value in to_builtins(self).items() if value and key not in self.UNHASHED}


class Reply(Struct, frozen=True):
    """What came back from one call."""

    text: str = ""
    error: str | None = None
    model: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
