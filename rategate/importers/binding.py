"""Which prompt do imported rolls belong to? Rolls of one prompt must never pass as another's."""

import yaml

from rategate.domain.model import Detector
from rategate.gate.drift import LINE_END_CHANGES
from rategate.importers.rows import Log
from rategate.storage.parsing import parse, sha256


def bind(log: Log, detector: Detector | None, stated: str | None, assume_current: bool) -> str:
    """The prompt hash for a log's rolls. `detector` is None when it is about to be created."""
    if detector is None:
        if stated or (len(log.templates) == 1 and not log.hides_template and not log.additions):
            return stated or sha256(_bytes(log.templates[0]))
        raise ValueError("a new detector needs its prompt's hash: give --prompt-sha256 HASH")
    if detector.prompt_sha256 is None:
        raise ValueError(f"{detector.id} is deterministic and has no rates; name its `prompt` in detector.json")
    # Only the file itself can prove a stated hash wrong: a pin cannot undo the tool's trimming.
    if stated and (stated != detector.prompt_sha256 or detector.pinned):
        return stated
    for addition in sorted(log.additions):
        if not _is_prompt(addition, detector):
            raise ValueError(
                f"it was made with another prompt: the tool added `{addition[:80]}` to the template. "
                "Put that text in the prompt file, or leave it out, and run the tool again"
            )
    texts = [text for text in [*log.templates, *log.additions] if text.strip() != "{prompt}"]
    matches = [_is_prompt(text, detector) for text in texts]
    if matches and all(matches) and not log.hides_template:
        return detector.prompt_sha256
    if matches and not any(matches) and not log.hides_template:
        raise ValueError(
            f"it was made with another prompt: its template differs from the current prompt of {detector.id}. "
            "Run the tool again with that prompt"
        )
    if stated or assume_current:
        return detector.prompt_sha256
    raise ValueError(
        "the file does not prove which prompt these rolls were made with; "
        f"give --prompt-sha256 HASH, or --assume-current if it was the current prompt of {detector.id}"
    )


def _is_prompt(template: str, detector: Detector) -> bool:
    """Tools trim a prompt and turn CRLF into LF."""
    text = _bytes(template)
    if detector.prompt is not None:
        return _trimmed(text) == _trimmed(detector.prompt) or _same_messages(template, detector)
    untrimmed = {text} | {change(text + end) for change in LINE_END_CHANGES for end in (b"", b"\n")}
    return detector.prompt_sha256 in {sha256(data) for data in untrimmed}


def _same_messages(template: str, detector: Detector) -> bool:
    """promptfoo reads a chat prompt from YAML or JSON, and logs it as compact JSON."""
    text = _trimmed(detector.prompt or b"")
    load = yaml.safe_load if str(detector.prompt_path).lower().endswith((".yaml", ".yml")) else parse
    try:
        messages = parse(template)
        return isinstance(messages, list | dict) and messages in (load(text), load(text + "\n"))
    except (ValueError, yaml.YAMLError, RecursionError):
        return False


def _trimmed(data: bytes) -> str:
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").strip()


def _bytes(template: str) -> bytes:
    return template.encode(errors="backslashreplace")
