"""Say what changed since a record was measured."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from rategate.domain.model import Cell, Detector, artifact_hash, setting_hashes
from rategate.domain.records import Record
from rategate.storage.parsing import digest, sha256
from rategate.terms import Axis

PROMPT_DRIFT = "measured_against != current prompt hash - re-roll required"
LINE_ENDS = " (only the line ends differ: mark the file `-text` in .gitattributes and check it out again)"
MOST_NAMED_BINDS = 20  # every record repeats their names

# What git may have done to a file's bytes.
LINE_END_CHANGES: tuple[Callable[[bytes], bytes], ...] = (
    lambda data: data.replace(b"\r\n", b"\n"),
    lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
)


def drift(record: Record, cell: Cell, detector: Detector, axis: Axis) -> list[str]:
    """One reason for each hash of the record that no longer holds."""
    artifact, settings = record.artifact_sha256, record.settings_sha256
    reasons = []
    if record.measured_against != detector.prompt_sha256:
        hint = LINE_ENDS if record.measured_against in _respelled_hashes(detector.prompt or b"") else ""
        reasons.append(PROMPT_DRIFT + hint)
    if artifact and artifact != cell.artifact_sha256(axis):
        reasons.append(_artifact_drift(artifact, cell, axis))
    if settings and settings != detector.settings_sha256:
        reasons.append(_settings_drift(settings, record, detector))
    return reasons


def settings_parts(detector: Detector) -> dict[str, str]:
    """Short hashes for a record to keep, so that a later STALE can name the setting."""
    settings = detector.settings
    if len(detector.binds) > MOST_NAMED_BINDS:
        binds = {name: value for name, value in settings.items() if name.startswith("binds ")}
        settings = {name: settings[name] for name in settings if name not in binds} | {"binds": digest(binds)}
    return {name: value[:8] for name, value in settings.items()}


def _artifact_drift(old: str, cell: Cell, axis: Axis) -> str:
    if axis not in cell.artifacts:
        return f"artifact_sha256: the {axis.side} artifact is gone"
    reason = f"artifact_sha256: the {axis.side} artifact or its name changed"
    if old in map(artifact_hash, _respelled(cell.artifacts[axis].files)):
        reason += LINE_ENDS
    return reason


def _settings_drift(old: str, record: Record, detector: Detector) -> str:
    reason = "settings_sha256: the settings changed"
    if record.settings_parts is not None:
        changed = {name for name, _ in record.settings_parts.items() ^ settings_parts(detector).items()}
        if changed:
            reason += f" ({', '.join(sorted(changed))})"
    if any(old == digest(setting_hashes(detector.adapter, binds)) for binds in _respelled(detector.binds)):
        reason += LINE_ENDS
    return reason


@lru_cache(maxsize=16)
def _respelled_hashes(prompt: bytes) -> set[str]:
    return {sha256(change(prompt)) for change in LINE_END_CHANGES}


def _respelled(files: dict[str, bytes]) -> Iterator[dict[str, bytes]]:
    if files:
        for change in LINE_END_CHANGES:
            yield {name: change(data) for name, data in files.items()}
