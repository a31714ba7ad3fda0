"""What the adapters of model servers share. Each says what to send through its maker's library, and reads the reply."""

from collections.abc import Iterable
from types import ModuleType
from typing import Annotated, Any, ClassVar

from msgspec import Meta, field

from rategate.domain.adapters.base import Adapter, Reply
from rategate.storage.parsing import Text

Address = Annotated[str, Meta(pattern="^https?://")]


class Server(Adapter, frozen=True, kw_only=True):
    UNHASHED: ClassVar[set[str]] = Adapter.UNHASHED | {"base_url", "api_key_env", "headers", "query"}
    VARIABLES: ClassVar[str]  # the prefix of those that the library reads unasked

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

    def library(self) -> tuple[ModuleType, Any]:
        """The maker's library and its client class. They are slow to import, and a gate never needs them."""
        raise NotImplementedError

    def path(self) -> str:
        """Below `base_url`."""
        raise NotImplementedError

    def body(self, system: str | None, user: str) -> dict[str, Any]:
        raise NotImplementedError

    def reply(self, document: Any) -> Reply:
        """Read the JSON of an HTTP 200, or raise a ValueError."""
        raise NotImplementedError


def foreign_part(kinds: Iterable[str]) -> str | None:
    """A message may hold text and reasoning. Anything else, such as a refusal, is no review."""
    for kind in kinds:
        if kind not in ("text", "thinking", "redacted_thinking", "reasoning"):
            return f"the answer holds a part of the type {kind}"
    return None
