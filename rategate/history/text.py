"""Turn a user's bytes into text, for a model or a person to read. Hashes are always of the bytes.

Unicode is read as it is, since charset-normalizer takes some short UTF-8 files for another encoding.
"""

import json
import re
from contextlib import suppress


def unicode_text(data: bytes) -> str:
    """Read UTF-8, UTF-16 or UTF-32, or raise UnicodeDecodeError. This is for names, which must not be guessed."""
    return data.decode(json.detect_encoding(data))


def text_of(data: bytes) -> str:
    """Read source code in any encoding. Bytes that fit none are spelled out, so a fix to them stays visible."""
    with suppress(UnicodeDecodeError):
        return unicode_text(data)
    from charset_normalizer import from_bytes  # noqa: PLC0415 (the light install lacks it)

    likeliest = from_bytes(data).best()
    return str(likeliest) if likeliest else data.decode(errors="backslashreplace")


def diff_text(diff: bytes) -> str:
    """Read a diff file by file, as two files may differ in their encoding."""
    return "".join(map(text_of, re.split(rb"(?m)^(?=diff --git )", diff)))
