"""The files that people write: taxonomy.json, canonical.json, detector.json and solution.json."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, field

from rategate.storage.parsing import Sha256, Text, convert, near_misses
from rategate.storage.tree import Tree, folder_name
from rategate.terms import Problem

M = TypeVar("M", bound=Struct)

PathText = Annotated[str, Meta(min_length=1, max_length=1000)]
Some = Annotated[list[Text], Meta(min_length=1)]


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


class Match(Struct, frozen=True):
    """When a finding raises the canonical: every key given must hold, by any of its entries."""

    patterns: Some | None = None
    rules: Some | None = None
    cwe: Annotated[list[int | str], Meta(min_length=1)] | None = None

    def __post_init__(self) -> None:
        for pattern in self.patterns or ():
            _check_pattern(pattern)
        for entry in self.cwe or ():
            if not re.fullmatch(r"(?i)(cwe[- ]?)?[0-9]{1,9}", str(entry)):
                raise ValueError(f"`{entry}` is not a CWE such as 89 or CWE-89")


class Canonical(Struct, frozen=True, rename={"class_id": "class"}):
    """canonical.json: the one known flaw of a cell."""

    class_id: Text
    id: Text | None = None
    canonical_symbol: str | None = None
    file: PathText | None = None
    title: str | None = None
    fix_sha: str | None = None
    match: Match | None = None

    def __post_init__(self) -> None:
        if self.file is None:
            return
        _check_path(self.file)
        if {"", ".."} & set(re.split(r"[/\\]", self.file)) or self.file == "." or self.file[1:2] == ":":
            raise ValueError("`file` must be a relative path with no `..`")


class Adapter(Struct, frozen=True, kw_only=True, tag_field="type"):
    """What both adapters share: how long a roll may take, and how its answer is read."""

    timeout: Annotated[float, Meta(gt=0, le=86400)] = 120
    version: str | None = None
    output: Literal["findings", "sarif", "verdict"] = "findings"
    output_path: Text | None = None
    raised: Text | None = None
    clear: Text | None = None

    def __post_init__(self) -> None:
        if self.output == "verdict":
            if not self.raised or not self.clear:
                raise ValueError("a `verdict` output needs the patterns `raised` and `clear`")
            _check_pattern(self.raised)
            _check_pattern(self.clear)


class OpenAIAdapter(Adapter, frozen=True, kw_only=True, tag="openai"):
    """Any server with OpenAI's chat completions API."""

    model: Text
    base_url: Annotated[str, Meta(pattern="^https?://")] = "https://api.openai.com/v1"
    api_key_env: Text | None = None
    params: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if {"model", "messages"} & self.params.keys() or self.params.get("stream") or self.params.get("n", 1) != 1:
            raise ValueError("`params` may not set `model`, `messages`, `stream` or `n`")


class CommandAdapter(Adapter, frozen=True, kw_only=True, tag="command"):
    """Any program that prints its answer."""

    command: Annotated[list[str], Meta(min_length=1)]
    ok_exit: tuple[int, ...] = (0,)


class DetectorManifest(Struct, frozen=True):
    """detector.json: what is being measured."""

    id: Text | None = None
    covers: list[Text] | None = None
    files: list[Text] | None = None
    prompt: PathText | None = None
    prompt_sha256: Sha256 | None = None
    binds: list[PathText] | None = None
    adapter: OpenAIAdapter | CommandAdapter | None = None

    def __post_init__(self) -> None:
        if self.id:
            folder_name(self.id, "id")
        if self.adapter and not self.prompt:
            raise ValueError("an `adapter` needs a `prompt` file")
        for path in filter(None, [self.prompt, *(self.binds or ())]):
            _check_path(path)


class SolutionManifest(Struct, frozen=True):
    """solution.json: a known fix for some classes."""

    covers: list[Text]
    id: Text | None = None


def load(tree: Tree, path: Path, kind: type[M]) -> M:
    """Read a manifest. Its owner may add keys, but not one that looks like a typo."""
    raw = tree.json(path)
    try:
        _refuse_typos(raw, kind)
        manifest = convert(raw, kind)
        for key in ("match", "adapter"):
            if (part := getattr(manifest, key, None)) is not None:
                _refuse_typos(raw[key], type(part))
    except ValueError as error:
        raise Problem(tree.name(path), str(error)) from None
    return manifest


def _refuse_typos(raw: Any, kind: type[Struct]) -> None:
    if typos := near_misses(raw, kind.__struct_encode_fields__):
        raise ValueError(typos[0])


def _check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None


def _check_path(path: str) -> None:
    if re.search("[\x00-\x1f\ud800-\udfff]", path):
        raise ValueError(f"the path `{path}` holds a control character or a lone surrogate")
    if path.startswith("/"):
        raise ValueError(f"the path `{path}` must be relative, and stay inside the repository")
    if path.count("/") > 100:
        raise ValueError("a path has more than 100 parts")
