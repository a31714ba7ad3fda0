"""What changed in a detector since the base."""

import difflib
import json

from msgspec import Struct

from rategate.domain.model import Detector


class Edit(Struct, frozen=True):
    """What changed in one detector."""

    text: str  # the prompt and the bound files, as a unified diff
    settings: list[str]


def edit_between(old: Detector, new: Detector) -> Edit:
    lines = []
    if old.prompt is not None and new.prompt is not None:
        lines += _unified(str(new.prompt_path).rpartition("/")[2], old.prompt, new.prompt)
    for name in sorted(old.binds.keys() | new.binds.keys()):
        lines += _unified(name, old.binds.get(name, b""), new.binds.get(name, b""))
    before, after = (_settings(detector) for detector in (old, new))
    if old.pinned or new.pinned:
        before["prompt_sha256"], after["prompt_sha256"] = str(old.prompt_sha256), str(new.prompt_sha256)
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    settings = [f"{key}: {before.get(key, 'unset')} -> {after.get(key, 'unset')}" for key in changed]
    return Edit("".join(f"{line}\n" for line in lines), settings)


def _unified(name: str, old: bytes, new: bytes) -> list[str]:
    before, after = (data.decode(errors="replace").splitlines() for data in (old, new))
    if before == after and old != new:
        return [f"{name}: only its line ends or its encoding changed"]
    return list(difflib.unified_diff(before, after, f"before/{name}", f"after/{name}", lineterm=""))


def _settings(detector: Detector) -> dict[str, str]:
    settings = detector.adapter.settings() if detector.adapter else {}
    return {key: json.dumps(value, ensure_ascii=False, sort_keys=True) for key, value in settings.items()}
