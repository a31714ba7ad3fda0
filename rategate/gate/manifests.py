"""The files that people write, as types: taxonomy, cell, scene, detector, judge, solution and overruling.

The same types give the JSON Schemas. Of an adapter, only its keys are here, and which of them are hashed: what it
does is in `measure/adapters/`, which the gate never needs.
"""

import re
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, field, to_builtins

from rategate.gate import limits
from rategate.gate.globs import check_glob
from rategate.gate.parsing import WHOLE_HASH, Text
from rategate.gate.rules import Choices, check_pattern
from rategate.gate.terms import MIN_K, Side
from rategate.gate.tree import folder_name

Address = Annotated[str, Meta(pattern="^https?://")]
Reason = Annotated[str, Meta(pattern=r"\S")]
PathText = Annotated[str, Meta(min_length=1, max_length=1000)]
Sha256 = Annotated[str, Meta(pattern=WHOLE_HASH)]
CommitId = Annotated[str, Meta(pattern=r"^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})(?!\n)$")]


class Bounds(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    min: float | None = None
    max: float | None = None


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """The price of a million tokens, in any currency."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]
    cached: Annotated[float, Meta(ge=0)] | None = None  # input that is read from a cache; by default as `input`
    cache_write: Annotated[float, Meta(ge=0)] | None = None  # input written to one; by default 1.25 times `input`


class Usage(Struct, frozen=True, forbid_unknown_fields=True):
    """The dotted paths at which an envelope gives its token counts, cost and model."""

    input: Text = "usage.input_tokens"
    output: Text = "usage.output_tokens"
    cost: Text = "total_cost_usd"
    model: Text = "model"


class Adapter(Struct, frozen=True, kw_only=True, tag_field="type"):
    """How a detector or a judge is run. A key is hashed when it is set, unless its class lists it in UNHASHED."""

    UNHASHED: ClassVar[set[str]] = {"type", "timeout", "price", "usage"}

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

    def allows(self, release: str) -> bool:
        """Whether `version`, such as 2.1, takes in this release of an agent's program."""
        return not self.version or f"{release}.".startswith(f"{self.version}.")

    def settings(self) -> dict[str, Any]:
        """Return the keys that shape the answer. Unset keys are left out, so a new key makes no record STALE."""
        return {key: value for key, value in to_builtins(self).items() if value and key not in self.UNHASHED}


class Program(Adapter, frozen=True, kw_only=True):
    """A program that runs on this machine, in a folder of its own."""

    env: dict[Annotated[str, Meta(pattern="^[^=]+$")], str] = field(default_factory=dict)


class Command(Program, frozen=True, kw_only=True, tag="command"):
    """Any program that prints its answer."""

    UNHASHED: ClassVar[set[str]] = Adapter.UNHASHED | {"ok_exit"}

    command: Annotated[list[str], Meta(min_length=1)]
    ok_exit: tuple[int, ...] = (0,)

    def own_files(self) -> list[str]:
        """List the files that the command names with `{detector_dir}`, as paths from that folder."""
        return re.findall(r"\{detector_dir\}/([^\0\"';,]+)", "\0".join(self.command))


class Agent(Program, frozen=True, kw_only=True):
    """A coding agent that rategate runs sealed. Its `instructions` are paths from the repository's top."""

    UNHASHED: ClassVar[set[str]] = Adapter.UNHASHED - {"type"} | {"program", "base_url", "api_key_env"}
    DEFAULT_INSTRUCTIONS: ClassVar[tuple[str, ...]]  # what stored hashes have for an absent `instructions`

    model: Text
    output: Literal["findings", "sarif", "verdict", "prose"] = "prose"
    args: tuple[str, ...] = ()
    base_url: Address | None = None
    instructions: tuple[PathText, ...] | None = None  # in place of the search

    def __post_init__(self) -> None:
        super().__post_init__()
        for glob in self.instructions or ():
            check_glob(glob)

    def settings(self) -> dict[str, Any]:
        unset = {"instructions": self.DEFAULT_INSTRUCTIONS} if self.instructions is None else {}
        return super().settings() | unset


class ClaudeCode(Agent, frozen=True, kw_only=True, tag="claude-code"):
    DEFAULT_INSTRUCTIONS: ClassVar[tuple[str, ...]] = "CLAUDE.md", ".claude"

    program: Text = "claude"
    api_key_env: Text | None = "ANTHROPIC_API_KEY"

    def settings(self) -> dict[str, Any]:
        """Hash that these two flags take effect, so that a record made while they were overridden is STALE."""
        flags = re.findall(r"(?:^|\0)(--settings|--permission-mode(?![=\0]dontAsk))[=\0]", "\0".join(self.args))
        return super().settings() | {f"the effect of {flag}": True for flag in flags}


class Codex(Agent, frozen=True, kw_only=True, tag="codex"):
    DEFAULT_INSTRUCTIONS: ClassVar[tuple[str, ...]] = "AGENTS.md", ".agents", ".codex"

    program: Text = "codex"
    api_key_env: Text | None = "OPENAI_API_KEY"


class Server(Adapter, frozen=True, kw_only=True):
    UNHASHED: ClassVar[set[str]] = Adapter.UNHASHED | {"base_url", "api_key_env", "headers", "query"}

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


KnownAgent = ClaudeCode | Codex
Known = OpenAI | Anthropic | Command | ClaudeCode | Codex


class FlawClass(Struct, frozen=True):
    """A kind of flaw."""

    id: Text
    title: str | None = None
    cwe: str | int | list[str | int] | None = None


class Taxonomy(Struct, frozen=True):
    """taxonomy.json: the classes of a domain."""

    classes: list[FlawClass]

    def __post_init__(self) -> None:
        if len({entry.id for entry in self.classes}) < len(self.classes):
            raise ValueError("two classes have the same id")


class Canonical(Struct, frozen=True, rename={"class_id": "class"}):
    """canonical.json: the one known flaw of a cell."""

    class_id: Text
    id: Text | None = None
    canonical_symbol: str | None = None
    file: PathText | None = None
    title: str | None = None
    fix_sha: str | None = None
    fix_diff: list[str] | None = None  # the lines of its own fix, in a shared scene; only to be shown
    match: dict[str, Any] | None = None  # a `rules.Match`
    sides: Annotated[list[Side], Meta(min_length=1)] | None = None  # those that exist, if no artifact is here
    scene: Text | None = None
    labelled: str | None = None  # "model", if a model wrote its sentence

    def __post_init__(self) -> None:
        if self.file is None:
            return
        _check_path(self.file)
        parts = re.split(r"[/\\]", self.file)
        if "" in parts or ".." in parts or self.file == "." or self.file[1:2] == ":":
            raise ValueError("`file` must be a relative path with no `..`")


class SceneManifest(Struct, frozen=True, omit_defaults=True):
    """scene.json: a change to review. With no `base` it is a whole repository; with no `head` it is elsewhere."""

    repo: Text | None = None
    head: CommitId | None = None
    base: CommitId | None = None
    title: str | None = None
    description: str | None = None
    fixes: list[str] | None = None  # the commits that `add` made it from, so that a dropped cell stays dropped
    hide: list[str] | None = None  # the tests that are left out of every commit


class JudgeManifest(Struct, frozen=True):
    """judge.json: the model that matches findings to `says`, and splits prose."""

    adapter: dict[str, Any]  # one of `Known`
    prompt: PathText | None = None  # in place of the built-in one for matching

    def __post_init__(self) -> None:
        _check_path(self.prompt or "")


class Carried(Struct, frozen=True):
    """A person's word that today's instruction files review as the measured ones did. `waive` writes it."""

    reason: Reason
    files: dict[str, str | None]  # those that changed, each with its short hash when measured, if it existed
    measured_when: str
    settings_sha256: Sha256  # as measured
    holds_for: Sha256  # the prompt and settings of the day on which it was written


class DetectorManifest(Struct, frozen=True):
    """detector.json: what is being measured."""

    id: Text | None = None
    covers: list[Text] | None = None
    files: list[Text] | None = None
    prompt: PathText | None = None
    prompt_sha256: Sha256 | None = None
    binds: list[PathText] | None = None
    adapter: dict[str, Any] | None = None  # one of `Known`
    k: Annotated[int, Meta(ge=MIN_K, le=limits.K)] = MIN_K
    settle: bool = False
    skip: dict[str, Reason] = field(default_factory=dict)  # the cells that it cannot be measured on
    noise: Annotated[float, Meta(ge=0)] | None = None  # how much it may rise, in findings a roll
    margin: Annotated[float, Meta(gt=0, lt=1)] | None = None  # the fall of its mean rate that must be ruled out
    waivers: dict[str, Reason] = field(default_factory=dict)  # by the key that each is about
    carried: Carried | None = None

    @property
    def rolls_on(self) -> bool:
        """Say whether `roll --base` may add rolls to both sides, depending on how the first ones fell."""
        return self.settle or bool(self.margin)

    def __post_init__(self) -> None:
        if self.id:
            folder_name(self.id, "id")
        if self.adapter and not self.prompt:
            raise ValueError("an `adapter` needs a `prompt` file")
        for path in [self.prompt or "", *(self.binds or ())]:
            _check_path(path)
        for glob in (self.files or []) + (self.binds or []):
            check_glob(glob)


class SolutionManifest(Struct, frozen=True):
    """solution.json: a known fix for some classes."""

    covers: list[Text]
    id: Text | None = None


def _check_path(path: str) -> None:
    if re.search("[\x00-\x1f\ud800-\udfff]", path):
        raise ValueError(f"the path `{path}` holds a control character or a lone surrogate")
    if path.startswith("/"):
        raise ValueError(f"the path `{path}` must be relative, and stay inside the repository")
    if path.count("/") > 100:
        raise ValueError("a path has more than 100 parts")


class Overruling(Struct, frozen=True, omit_defaults=True, rename={"decision": "as"}):
    """overrulings/<roll>.json: a person's correction of one roll. A file each, so that branches merge."""

    roll: Text
    decision: Literal["raised", "clear", "void"]
    reason: Reason
    cell_id: str = ""  # these two are for the reader of a pull request
    detector: str = ""
    scene: str = ""  # a scene's roll is overruled for one cell

    @property
    def name(self) -> str:
        return f"{self.roll}-{self.cell_id}" if self.scene else self.roll
