"""The files that people write: taxonomy.json, canonical.json, detector.json and solution.json."""

import re
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct, field

from rategate import limits
from rategate.storage.parsing import Sha256, Text
from rategate.storage.tree import folder_name
from rategate.terms import MIN_K, Side

Reason = Annotated[str, Meta(pattern=r"\S")]
PathText = Annotated[str, Meta(min_length=1, max_length=1000)]


CommitId = Annotated[str, Meta(pattern=r"^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})(?!\n)$")]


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

    FIRST_KEYS: ClassVar[str] = "class id canonical_symbol file title fix_sha match"

    class_id: Text
    id: Text | None = None
    canonical_symbol: str | None = None
    file: PathText | None = None
    title: str | None = None
    fix_sha: str | None = None
    match: dict[str, Any] | None = None  # a `rules.Match`
    sides: Annotated[list[Side], Meta(min_length=1)] | None = None  # those that exist, if no artifact is here
    scene: Text | None = None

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


class JudgeManifest(Struct, frozen=True):
    """judge.json: the model that matches findings to `says`, and splits prose."""

    adapter: dict[str, Any]  # one of `adapters.Known`
    prompt: PathText | None = None  # in place of the built-in one for matching

    def __post_init__(self) -> None:
        _check_path(self.prompt or "")


class DetectorManifest(Struct, frozen=True):
    """detector.json: what is being measured."""

    FIRST_KEYS: ClassVar[str] = "id covers files prompt prompt_sha256 binds adapter"

    id: Text | None = None
    covers: list[Text] | None = None
    files: list[Text] | None = None
    prompt: PathText | None = None
    prompt_sha256: Sha256 | None = None
    binds: list[PathText] | None = None
    adapter: dict[str, Any] | None = None  # one of `adapters.Known`
    k: Annotated[int, Meta(ge=MIN_K, le=limits.K)] = MIN_K
    settle: bool = False
    skip: dict[str, Reason] = field(default_factory=dict)  # the cells that it cannot be measured on
    noise: Annotated[float, Meta(ge=0)] | None = None  # how much it may rise, in findings a roll
    margin: Annotated[float, Meta(gt=0, lt=1)] | None = None  # the fall of its mean rate that must be ruled out
    waivers: dict[str, Reason] = field(default_factory=dict)  # by the key that each is about

    def __post_init__(self) -> None:
        if self.id:
            folder_name(self.id, "id")
        if self.adapter and not self.prompt:
            raise ValueError("an `adapter` needs a `prompt` file")
        if self.prompt:
            _check_path(self.prompt)
        for path in self.binds or ():
            _check_path(path)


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
