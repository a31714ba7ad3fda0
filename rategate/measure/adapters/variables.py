"""`${NAME}` in a header, a query or a command's variable: read from the environment, and kept secret."""

import os
import re
from functools import cache

from rategate.domain.lines import storable
from rategate.errors import RategateError

MARK = re.compile(r"\$\{(\w+)\}")


def filled(detector: str, values: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """The values with each mark filled in, and the secrets that went into them."""
    secrets = []

    def read(mark: re.Match[str]) -> str:
        secret = os.environ.get(mark[1], "").strip()
        if not secret:
            raise RategateError(f"{detector}: {mark[1]} is not set", "export it, or correct the manifest")
        secrets.append(secret)
        return secret

    return {name: MARK.sub(read, value) for name, value in values.items()}, secrets


@cache
def spellings(secret: str) -> re.Pattern[str]:
    """A server may echo a secret with any of its signs escaped, for JSON or for a URL."""
    parts = []
    for sign in secret:
        escapes = rf"\\*{re.escape(sign)}|\\+(?i:u{ord(sign):04x})|(?i:%{ord(sign):02x})"
        if sign == " ":
            escapes += r"|\+"
        parts.append(sign if sign.isascii() and sign.isalnum() else f"(?:{escapes})")
    return re.compile("".join(parts))


def redacted(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = spellings(secret).sub("[redacted]", text)
    return storable(text)
