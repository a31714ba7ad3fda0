"""Say what changed since a record was measured."""

from collections.abc import Callable
from functools import lru_cache

from rategate.domain.model import LINE_END_CHANGES, Cell, Detector, artifact_hash, setting_hashes
from rategate.domain.records import Record
from rategate.storage.parsing import digest, sha256
from rategate.terms import Axis

PROMPT_DRIFT = "measured_against != current prompt hash - re-roll required"
LINE_ENDS = " (only the line ends differ: mark the file `-text` in .gitattributes and check it out again)"


def drift(record: Record, cell: Cell, detector: Detector, axis: Axis) -> list[str]:
    """One reason for each hash of the record that no longer holds."""
    reasons = []
    if (old := record.measured_against.lower()) != detector.prompt_sha256:
        reasons.append(PROMPT_DRIFT + (LINE_ENDS if old in _respelled(detector.prompt or b"") else ""))
    if record.artifact_sha256 and (old := record.artifact_sha256.lower()) != cell.artifact_sha256(axis):
        if artifact := cell.artifacts.get(axis):
            hint = _line_ends(old, artifact.files, artifact_hash)
            reasons.append(f"artifact_sha256: the {axis.side} artifact or its name changed{hint}")
        else:
            reasons.append(f"artifact_sha256: the {axis.side} artifact is gone")
    if record.settings_sha256 and (old := record.settings_sha256.lower()) != detector.settings_sha256:
        hint = _line_ends(old, detector.binds, lambda binds: digest(setting_hashes(detector.adapter, binds)))
        reasons.append(f"settings_sha256: the settings changed{_which(record, detector)}{hint}")
    return reasons


def settings_parts(detector: Detector) -> dict[str, str]:
    """Short hashes for a record to keep, so that a later STALE can name the setting."""
    return {name: value[:8] for name, value in detector.settings.items()}


def _which(record: Record, detector: Detector) -> str:
    if record.settings_parts is None:
        return ""
    changed = {name for name, _ in record.settings_parts.items() ^ settings_parts(detector).items()}
    return f" ({', '.join(sorted(changed))})" if changed else ""


@lru_cache(maxsize=16)
def _respelled(prompt: bytes) -> set[str]:
    return {sha256(change(prompt)) for change in LINE_END_CHANGES}


def _line_ends(old: str, files: dict[str, bytes], hash_of: Callable[[dict[str, bytes]], str]) -> str:
    variants = ({name: change(data) for name, data in files.items()} for change in LINE_END_CHANGES)
    return LINE_ENDS if files and old in map(hash_of, variants) else ""
