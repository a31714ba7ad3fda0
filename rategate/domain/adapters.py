"""The keys of each adapter, and which of them are hashed. What an adapter does is in `measure/adapters/`."""

import re
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, field, to_builtins

from rategate.domain.rules import Choices, check_pattern
from rategate.storage.parsing import Text

Address = Annotated[str, Meta(pattern="^https?://")]


class Bounds(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    min: float | None = None
    max: float | None = None


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """For a million tokens, in any currency."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]


class Usage(Struct, frozen=True, forbid_unknown_fields=True):
    """Where in an envelope these are, each written as `output_path` is."""

    input: Text = "usage.input_tokens"
    output: Text = "usage.output_tokens"
    cost: Text = "total_cost_usd"
    model: Text = "model"


class Adapter(Struct, frozen=True, kw_only=True, tag_field="type"):
    """A key is hashed when it is set, unless its class lists it in UNHASHED."""

    UNHASHED: ClassVar[set[str]] = {"type", "timeout", "price", "usage"}
    FIRST_KEYS: ClassVar[str] = "timeout version output output_path raised clear"

    timeout: Annotated[float, Meta(gt=0, le=86400)] | None = None
    version: str | None = None
    output: Literal["findings", "sarif", "verdict", "prose"] = "findings"
    output_path: Text | None = None
    raised: Text | None = None
    clear: Text | None = None
    keep: dict[Text, Choices | Bounds] | None = None
    line_numbers: bool = False
    price: Price | None = None
    usage: Usage = Usage()
    allow_denials: bool = False

    def __post_init__(self) -> None:
        if self.output != "verdict":
            return
        if self.keep:
            raise ValueError("`keep` filters findings, and a `verdict` output has none")
        if not self.raised or not self.clear:
            raise ValueError("a `verdict` output needs the patterns `raised` and `clear`")
        check_pattern(self.raised)
        check_pattern(self.clear)

    def settings(self) -> dict[str, Any]:
        """What shapes the answer. Unset keys are left out, so a new key makes no record STALE."""
        return {key: value for key, value in to_builtins(self).items() if value and key not in self.UNHASHED}


class Command(Adapter, frozen=True, kw_only=True, tag="command"):
    """Any program that prints its answer."""

    UNHASHED: ClassVar[set[str]] = Adapter.UNHASHED | {"ok_exit"}
    FIRST_KEYS: ClassVar[str] = f"{Adapter.FIRST_KEYS} command ok_exit"

    command: Annotated[list[str], Meta(min_length=1)]
    ok_exit: tuple[int, ...] = (0,)
    env: dict[Annotated[str, Meta(pattern="^[^=]+$")], str] = field(default_factory=dict)

    def own_files(self) -> list[str]:
        """The paths, from the detector's folder, of the files that a call reads in place."""
        return re.findall(r"\{detector_dir\}/([^\0\"';,]+)", "\0".join(self.command))


class Server(Adapter, frozen=True, kw_only=True):
    UNHASHED: ClassVar[set[str]] = Adapter.UNHASHED | {"base_url", "api_key_env", "headers", "query"}
    FIRST_KEYS: ClassVar[str] = f"{Adapter.FIRST_KEYS} model base_url api_key_env params"

    model: Text
    base_url: Address
    api_key_env: Text | None = None
    params: dict[str, Any] = field(default_factory=dict)
    headers: dict[Text, str] = field(default_factory=dict)
    query: dict[Text, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if {"model", "messages"} & self.params.keys() or self.params.get("stream") or self.params.get("n", 1) != 1:
            raise ValueError("`params` may not set `model`, `messages`, `stream` or `n`")


class OpenAI(Server, frozen=True, kw_only=True, tag="openai"):
    """Any server with OpenAI's chat completions API, or with its Responses API."""

    api: Literal["responses"] | None = None
    base_url: Address = "https://api.openai.com/v1"


class Anthropic(Server, frozen=True, kw_only=True, tag="anthropic"):
    """Anthropic's Messages API."""

    UNHASHED: ClassVar[set[str]] = Server.UNHASHED - {"type"}  # one model may answer otherwise through another API

    base_url: Address = "https://api.anthropic.com"

    def __post_init__(self) -> None:
        super().__post_init__()
        if "system" in self.params:
            raise ValueError("`params` may not set `system`: put that text in the prompt file")


Known = OpenAI | Anthropic | Command
