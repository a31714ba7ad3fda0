"""What an agent's `args` may do to its seal.

rategate sets each program's permissions itself, and the last flag on a command line wins. So a flag of the user's that
touches the seal is taken out of `args` here. It then takes effect inside the seal, or is refused: none is dropped.
"""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rategate.gate.agent_settings import for_review
from rategate.gate.errors import RategateError
from rategate.gate.manifests import KnownAgent
from rategate.gate.parsing import convert
from rategate.gate.terms import natural

# In `dontAsk` it may read the checkout and run commands that only read. Whatever else it tries is denied.
CLAUDE_MODES = "dontAsk", "default", "manual", "acceptEdits"
CLAUDE_BARRED = re.compile(r"--dangerously-skip-permissions")
# A rule that allows any shell command but `gh` and those of git that only show the checkout, or reads outside it.
WIDER_SHELL = re.compile(r"\bBash\b(?!\((gh|git (diff|log|show|status|blame))\b)|\b(Read|Edit)\((//|~|\.\.)")
READING_TOOL = re.compile(r"\b(Read|Grep|Glob)\b")
BLOCKS_READS = "2.1.358"  # the oldest release that was seen to obey the block; 2.1.187 ignores it
CODEX_ACCESS = {"read-only": "read", "workspace-write": "write"}  # to the checkout, for each value of --sandbox
CODEX_BARRED = re.compile(
    r"--ignore-user-config|--ephemeral"  # they drop rategate's settings, and the session logs
    r"|--dangerously-[\w-]+|--yolo|--full-auto|--approve-for-me|--trust|-s\w+"
    r"|(-c=?|--config=)?\s*(sandbox_mode|default_permissions|permissions)\b(?=\s*[.=])"
)
Files = Sequence[tuple[str, bytes]]


class Unsealed(RategateError):
    """A part of `args` cannot take effect in a sealed run."""

    def __init__(self, part: str) -> None:
        super().__init__(f"a sealed agent cannot run with {part}", "take it out of `args`, or use a `command` adapter")


def split_off(args: Sequence[str], *names: str) -> tuple[list[str], list[str]]:
    """Return the values that `args` give to the flag with these names, and the other arguments."""
    values, others = [], []
    words = iter(args)
    for word in words:
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else next(words, ""))
        else:
            others.append(word)
    return values, others


def claude_args(adapter: KnownAgent, checkout: Path, instructions: Files, version: str) -> list[str]:
    """Return Claude Code's `args`, with a permission mode and with settings that keep it to the checkout."""
    _refuse(CLAUDE_BARRED, adapter.args)
    _, args = _choice(adapter.args, ["--model"], [adapter.model])
    mode, args = _choice(args, ["--permission-mode"], CLAUDE_MODES)
    sources, args = split_off(args, "--setting-sources")
    if sources and "project" not in sources[-1]:
        raise Unsealed(f"--setting-sources {sources[-1]}")
    given, args = split_off(args, "--settings")
    settings = _own_settings(given[-1], checkout) if given else {}
    read_block = _read_block(adapter.args, instructions, version)
    settings["disableAllHooks"] = True
    settings["permissions"] = settings.get("permissions", {}) | {read_block: True}
    settings["claudeMdExcludes"] = [*settings.get("claudeMdExcludes", []), *_instructions_above(checkout)]
    return [*args, "--permission-mode", mode, "--setting-sources", "project", "--settings", json.dumps(settings)]


def codex_args(adapter: KnownAgent) -> tuple[list[str], str]:
    """Return Codex's `args` and its access to the checkout. Given --sandbox itself, Codex could read every file."""
    mode, args = _choice(adapter.args, ["--sandbox", "-s"], list(CODEX_ACCESS))
    _refuse(CODEX_BARRED, args)
    return args, CODEX_ACCESS[mode]


def review_target(args: Sequence[str]) -> list[str] | None:
    """Return `args` with the built-in review aimed at the checkout's change, or None if they name no target.

    Whatever production calls its base or its commit, a checkout has only `main` and one commit on top of it.
    """
    for flag, target in (("--base", "main"), ("--commit", "HEAD")):
        given, others = split_off(args, flag)
        if given and "review" in others:
            return [*others, flag, target]
    return None


def _read_block(args: Sequence[str], instructions: Files, version: str) -> str:
    """Name the setting that keeps Claude Code's reads to the checkout.

    The full block also denies `gh pr comment --body "$(cat <<'EOF' ...)"`, which is how a review is usually posted. So
    it is used only where a rule allows more commands or paths. Elsewhere the shell keeps to the checkout by itself.
    """
    rules = [data for name, data in instructions if name.endswith(".json") or b"allowed-tools" in data]
    allowed = "\n".join([*args, *map(os.fsdecode, rules)])
    if natural(version) < natural(BLOCKS_READS) and (tool := READING_TOOL.search(allowed)):
        what = f"Claude Code {version} is not known to keep to the checkout once {tool[0]} is allowed"
        raise RategateError(what, f"install {BLOCKS_READS} or later")
    if WIDER_SHELL.search(allowed):
        return "blockReadsOutsideWorkingDirectories"
    return "blockFileToolReadsOutsideWorkingDirectories"


def _refuse(barred: re.Pattern[str], args: Sequence[str]) -> None:
    for word in args:
        if found := barred.match(word):
            raise Unsealed(found[0])


def _choice(args: Sequence[str], names: list[str], allowed: Sequence[str]) -> tuple[str, list[str]]:
    """Return a flag's value, which by default is the first that is allowed, and the other arguments."""
    values, others = split_off(args, *names)
    value = values[-1] if values else allowed[0]
    if value not in allowed:
        raise Unsealed(f"{names[0]} {value}, only with {' or '.join(allowed)}")
    return value, others


def _own_settings(value: str, checkout: Path) -> dict[str, Any]:
    """Read the value of --settings, which is a JSON object or the name of a file that holds one."""
    try:
        given = json.loads(value if value.lstrip().startswith("{") else (checkout / value).read_bytes())
        kept = for_review(convert(given, dict))
    except (OSError, ValueError) as error:
        raise Unsealed(f"--settings that cannot be read ({error})") from None
    if left_out := [key for key in given if key != "$schema" and kept.get(key) != given[key]]:
        raise Unsealed(f"this value of `{left_out[0]}` in --settings")
    return kept


def _instructions_above(checkout: Path) -> list[str]:
    """Return globs for the instructions in every folder above. They cannot escape a bracket, but `?` matches one."""
    above = [re.sub(r"[^\w/. -]", "?", parent.as_posix().rstrip("/")) for parent in checkout.parents]
    return [f"{parent}/{glob}" for parent in above for glob in ("*.md", ".claude/**", ".agents/**")]
