"""Turn a user's bytes into text, for a model or a person to read. Hashes are always of the bytes.

Unicode is read as it is, since charset-normalizer takes some short UTF-8 files for another encoding.
"""

import codecs
import json
import re
from contextlib import suppress

UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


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


def editable(data: bytes) -> str:
    """Read source code that is to be edited and saved again. `saved_like` gives back every byte that was left alone."""
    if data[:2] in UTF_16 and len(data) % 2 == 0:
        return data[2:].decode(UTF_16[data[:2]], "surrogatepass")
    return data.decode(errors="surrogateescape")


def saved_like(original: bytes, text: str) -> bytes:
    """Write text in the encoding of the file that `editable` read it from."""
    if original[:2] in UTF_16 and len(original) % 2 == 0:
        return original[:2] + text.encode(UTF_16[original[:2]], "surrogatepass")
    return text.encode(errors="surrogateescape")
