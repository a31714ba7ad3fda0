"""What all adapters share: the keys that say how an answer is read, and which keys are hashed."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, to_builtins

from rategate.domain.findings import Finding, Scalar, is_among
from rategate.domain.rules import Choices, check_pattern
from rategate.storage.parsing import Text

# What servers call an answer that came to its natural end. Any other word is an error that names itself.
FINISHED = {"stop", "eos", "eos_token", "eot", "end", "end_turn", "stop_sequence", "complete", "completed", "finished"}


class Bounds(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    min: float | None = None
    max: float | None = None

    def admit(self, value: Scalar) -> bool:
        """What is no number cannot be told to lie outside."""
        try:
            number = float(str(value).removesuffix("%")) / (100 if str(value).endswith("%") else 1)
        except ValueError:
            return True
        return not (self.min is not None and number < self.min) and not (self.max is not None and number > self.max)


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """For a million tokens, in any currency."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]

    def of(self, tokens_in: int, tokens_out: int) -> float:
        return (tokens_in * self.input + tokens_out * self.output) / 10**6


class Adapter(Struct, frozen=True, kw_only=True, tag_field="type"):
    """A key is hashed when it is set, unless its class lists it in UNHASHED."""

    UNHASHED: ClassVar[set[str]] = {"type", "timeout", "price"}

    timeout: Annotated[float, Meta(gt=0, le=86400)] = 120
    version: str | None = None
    output: Literal["findings", "sarif", "verdict"] = "findings"
    output_path: Text | None = None
    raised: Text | None = None
    clear: Text | None = None
    keep: dict[Text, Choices | Bounds] | None = None
    line_numbers: bool = False
    price: Price | None = None

    def __post_init__(self) -> None:
        if self.output != "verdict":
            return
        if self.keep:
            raise ValueError("`keep` filters findings, and a `verdict` output has none")
        if not self.raised or not self.clear:
            raise ValueError("a `verdict` output needs the patterns `raised` and `clear`")
        check_pattern(self.raised)
        check_pattern(self.clear)

    def keeps(self, finding: Finding) -> bool:
        """The filter that production applies. A finding that lacks the field is kept."""
        for name, wanted in (self.keep or {}).items():
            value = finding.field(name)
            if value is not None and not (
                wanted.admit(value) if isinstance(wanted, Bounds) else is_among(value, wanted)
            ):
                return False
        return True

    def own_files(self) -> list[str]:
        """The paths, from the detector's folder, of the files that a call reads in place."""
        return []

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
    answered: bool = True  # false if the server refused, or never replied
