"""`${NAME}` in a header, a query or a command's variable: read from the environment, and kept secret."""

import os
import re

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
