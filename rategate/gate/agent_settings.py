"""Claude Code's settings.json, less the keys that a sealed review must not have, or that do not touch a review.

A key that rategate does not know is kept, and so hashed, since it may shape a review. A variable in `env` is kept only
if it is known to tune the model, since too many others could move the model's address or start a program.
"""

import json
import re
from typing import Any

from rategate.gate.errors import FileError
from rategate.gate.parsing import convert, parse

# What production has and a sealed run lacks. The verification record lists these.
EXTENSIONS = re.compile(r"hooks|sandbox|mcpServers|enabledPlugins|enabledMcpjsonServers|enableAllProjectMcpServers")
RUNS_A_COMMAND = re.compile(r"\w*(Helpers?|Refresh|Export|Wrapper|[sS]tatusLine)|fileSuggestion")
NEEDLESS = re.compile(
    r"\$schema|model|disableAllHooks|disabledMcpjsonServers|\w*(Marketplaces|McpServers)|forceLogin\w*|auto[Uu]pdate\w*"
    r"|spinner\w*|cleanupPeriodDays|companyAnnouncements|theme|editorMode|showTurnDuration|prefersReducedMotion"
)
SEALED_PERMISSIONS = {"defaultMode", "additionalDirectories", "blockReadsOutsideWorkingDirectories"}
TUNES_THE_MODEL = re.compile(
    r"\w*(_TOKENS|THINKING|EFFORT|COMPACT|_CONTEXT|OUTPUT_LENGTH|_EXPERIMENTAL_|_BETAS|TOOL_SEARCH)\w*"
    r"|\w+_(SUBAGENT|FAST|OPUS|SONNET|HAIKU|FABLE)_MODEL|BASH_\w+_TIMEOUT_MS"
)
_KEY = re.compile(r'(?:\s*,)?(\s*("(?:[^"\\]|\\.)*")\s*:\s*)')


def for_review(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that a sealed review runs with."""
    kept = {}
    for key, value in settings.items():
        if EXTENSIONS.fullmatch(key) or RUNS_A_COMMAND.fullmatch(key) or NEEDLESS.fullmatch(key):
            continue
        if key == "env":
            value = {name: text for name, text in convert(value, dict).items() if TUNES_THE_MODEL.fullmatch(name)}
        if key == "permissions":
            value = {name: rules for name, rules in convert(value, dict).items() if name not in SEALED_PERMISSIONS}
        if value or value == settings[key]:
            kept[key] = value
    return kept


def filtered(data: bytes, name: str) -> tuple[bytes | None, list[str]]:
    """Return a settings file for a review, or None if no key is left, and the keys that a review may miss."""
    try:
        settings = convert(parse(data), dict)
        kept = for_review(settings)
    except ValueError as error:
        raise FileError(name, str(error), "correct it") from None
    missed = [key for key in settings if EXTENSIONS.fullmatch(key)]
    missed += [f"env.{name}" for name in settings.get("env", ()) if name not in kept.get("env", ())]
    if kept == settings:
        return data, missed
    return _cut_down(data.decode("utf-8-sig"), kept).encode() if kept else None, missed


def _cut_down(text: str, kept: dict[str, Any]) -> str:
    """Cut keys out of a JSON object's text. The rest keeps its layout, so that adding a hook changes no hash."""
    start = end = text.index("{") + 1
    members = []
    while found := _KEY.match(text, end):
        key = json.loads(found[2])
        value, end = json.JSONDecoder().raw_decode(text, found.end())
        if key in kept:
            written = text[found.end() : end]
            members.append(found[1] + (written if value == kept[key] else _cut_down(written, kept[key])))
    return text[:start] + ",".join(members) + text[end:]
