"""Read whom a domain calls: a detector's folder, and the judge's manifest."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rategate import limits
from rategate.domain.adapters import Command, Known
from rategate.domain.binds import expand
from rategate.domain.judgements import Judge
from rategate.domain.manifests import Canonical, DetectorManifest, JudgeManifest
from rategate.domain.model import Detector, setting_hashes
from rategate.domain.reader import Reader
from rategate.errors import FileError
from rategate.storage.parsing import digest, sha256
from rategate.wording import restore


def read_detector(reader: Reader, folder: str, name: str) -> Detector:
    path = f"{folder}/detector.json"
    manifest = reader.manifest(path, DetectorManifest)
    adapter = None if manifest.adapter is None else reader.adapter(path, manifest.adapter)
    prompt_path = manifest.prompt and reader.tree.name(f"{folder}/{manifest.prompt}")
    prompt = None
    prompt_sha256 = manifest.prompt_sha256 and manifest.prompt_sha256.lower()
    if prompt_path and reader.tree.exists(prompt_path):
        prompt = reader.read(prompt_path, limits.ARTIFACT_BYTES)
        prompt_sha256 = sha256(prompt)
    elif prompt_path and not prompt_sha256:
        fix = f"run {restore(prompt_path)}, or pin its hash in `prompt_sha256`"
        raise FileError(path, f"its prompt {prompt_path} is missing", fix)
    copy_names = _bound(reader, folder, manifest.binds or [])
    binds = {name: reader.read(reader.tree.name(f"{folder}/{name}"), limits.ARTIFACT_BYTES) for name in copy_names}
    for unbound in _unbound(reader, folder, adapter, [*copy_names, manifest.prompt or ""]):
        reader.warnings.append(f"{path}: its command names {unbound}, so add that to `binds`, or edits go unseen")
    settings = setting_hashes(adapter, binds)
    own_files = list(reader.tree.walk(f"{folder}/cells"))
    return Detector(
        id=manifest.id or name,
        folder=folder,
        manifest=manifest,
        prompt_path=prompt_path,
        prompt=prompt,
        prompt_sha256=prompt_sha256,
        binds=binds,
        copy_names=copy_names,
        adapter=adapter,
        settings=settings,
        settings_sha256=digest(settings),
        own_cells=_own_cells(reader, f"{folder}/cells", own_files),
        ships_safe=any(re.search(r"(?i)(^|/)safe([./]|$)", file) for file in own_files),
    )


def _bound(reader: Reader, folder: str, entries: list[str]) -> dict[str, str]:
    copy_names: dict[str, str] = {}
    for entry in entries:
        found = expand(reader.tree, folder, entry)
        if not found:
            reader.warnings.append(f"{folder}/detector.json: `{entry}` in `binds` matches no file")
        copy_names |= found
    return copy_names


def _unbound(reader: Reader, folder: str, adapter: Known | None, hashed: list[str]) -> Iterator[str]:
    known = set(map(posixpath.normpath, hashed))
    for name in adapter.own_files() if isinstance(adapter, Command) else ():
        try:
            files = expand(reader.tree, folder, name)
        except FileError:  # it lies outside the repository
            files = {name: name}
        if not known.issuperset(map(posixpath.normpath, files)):
            yield name


def _own_cells(reader: Reader, folder: str, files: list[str]) -> set[str]:
    """Every name that a detector's conformance cells go by, so that a record naming one can be told so."""
    names = set()
    for file in files:
        parts = file.split("/")
        names.add(parts[0] if len(parts) > 1 else file.partition(".")[0])
        if parts[-1] == "canonical.json":
            path = f"{folder}/{file}"
            with suppress(FileError):
                names.add(reader.manifest(path, Canonical).id or path.split("/")[-2])
    return names


def read_judge(reader: Reader, folder: str) -> Judge:
    path = f"{folder}/judge.json"
    manifest = reader.manifest(path, JudgeManifest)
    adapter = reader.adapter(path, manifest.adapter)
    prompts = {file.stem: file.read_text("utf-8").encode() for file in Path(__file__).with_name("prompts").iterdir()}
    if manifest.prompt:
        prompts["match"] = reader.read(reader.tree.name(f"{folder}/{manifest.prompt}"), limits.ARTIFACT_BYTES)
    hashes = {task: digest([sha256(prompt), adapter.settings()])[:32] for task, prompt in prompts.items()}
    return Judge(adapter, prompts, hashes)
