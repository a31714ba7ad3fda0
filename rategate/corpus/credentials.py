"""Find credentials in old code, so that `add` never writes back a key that a fix took out.

The patterns are those of detect-secrets. Only its matching is used: its scanner could try a key against its provider.
"""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.filters import heuristic
from detect_secrets.plugins.base import BasePlugin
from detect_secrets.plugins.high_entropy_strings import HighEntropyStringsPlugin

from rategate.gate.errors import RategateError
from rategate.history import git
from rategate.history.text import text_of

logging.captureWarnings(False)  # importing detect-secrets turns this on, which silences every Python warning

KINDS: Mapping[str, type[BasePlugin]] = get_mapping_from_secret_type_to_class()
PATTERNS = [kind() for name, kind in KINDS.items() if name != "Public IP (ipv4)"]
SHORTEST_RANDOM = 20  # characters; a shorter string is more likely a colour or a constant
# The library looks for a random string only between quotes. After such a word, it may stand bare.
BARE_VALUE = re.compile(r"(?i)(?:key|token|secret|passw\w*|bearer)[\s:=`]+((?=[\w+/-]*\d)[\w+/-]{20,})")
USE_A_DUMMY = "copy both sides, put a dummy in its place, and give them with --vuln and --safe"
HARMLESS = heuristic.is_sequential_string, heuristic.is_templated_secret, heuristic.is_prefixed_with_dollar_sign


def holds_credential(data: bytes) -> bool:
    """Whether some code, or a patch, seems to hold a key, a token or a password."""
    return any(map(_holds_one, set(text_of(data).splitlines())))


@lru_cache(maxsize=8192)  # a scene's lines are in both of its patches, and are read again if it is shared
def _holds_one(line: str) -> bool:
    line = BARE_VALUE.sub(r'\g<0> "\1"', line)
    for pattern in PATTERNS:
        for value in pattern.analyze_string(line):
            if isinstance(pattern, HighEntropyStringsPlugin) and not _is_random(value, pattern):
                continue
            if not any(is_harmless(value) for is_harmless in HARMLESS):
                return True
    return False


def _is_random(value: str, pattern: HighEntropyStringsPlugin) -> bool:
    return len(value) >= SHORTEST_RANDOM and pattern.calculate_shannon_entropy(value) > pattern.entropy_limit


def refuse_removal(fix: str, patch: bytes) -> None:
    """Refuse a fix whose patch takes a credential out of the code."""
    if holds_credential(b"\n".join(line for line in patch.splitlines() if line.startswith(b"-"))):
        what = f"{fix[:10]} seems to remove a credential, which its cell would write back into your tree"
        raise RategateError(what, USE_A_DUMMY)


def refuse_written_back(root: Path, *texts: bytes) -> None:
    """Refuse code, patches or messages with a credential, unless the repository at `root` has that very line today."""
    for line in {line for text in texts for line in text_of(text).splitlines()}:
        if _holds_one(line) and not _is_committed(root, line.lstrip("+- \t").rstrip()):
            what = "the old code or its message seems to hold a credential that your tree lacks"
            raise RategateError(what, USE_A_DUMMY)


def _is_committed(root: Path, line: str) -> bool:
    with suppress(RategateError):
        git.run(git.toplevel(root), "grep", "--quiet", "--fixed-strings", "-f", "-", "HEAD", stdin=line.encode())
        return "PRIVATE KEY" not in line  # every such key begins with the same line
    return False
