"""Tell the formats apart, and read one file."""

import json
import re
from pathlib import Path

from rategate import limits
from rategate.errors import FileError
from rategate.importers import inspect_ai, promptfoo, table
from rategate.importers.rows import Log
from rategate.storage import files
from rategate.storage.parsing import parse


def read_log(path: Path, pick: int | None) -> Log:
    data = files.read(path, limits.LOG_BYTES, str(path))
    try:
        log = _read(data, path.suffix.lower(), pick)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(str(path), f'line {line}: is not UTF-8; save it as UTF-8 (in Excel, "CSV UTF-8")') from None
    except ValueError as error:
        raise FileError(str(path), str(error)) from None
    if not log.rows and not log.replays:
        raise FileError(str(path), "holds no rolls")
    return log


def _read(data: bytes, suffix: str, pick: int | None) -> Log:
    if suffix in (".xlsx", ".xls", ".ods"):
        raise ValueError('is a workbook; save its sheet as "CSV UTF-8"')
    if suffix == ".eval":
        return inspect_ai.read_archive(data, pick)
    text = data.decode(json.detect_encoding(data))
    if not (start := re.search(r"\S", text)):
        raise ValueError("is empty")
    if suffix in (".csv", ".tsv") or (start[0] not in "{[" and not suffix.startswith((".json", ".ndjson"))):
        return table.read_csv(text)
    if start[0] != "[" and (suffix in (".jsonl", ".ndjson") or re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text)):
        return table.read_json_lines(text)
    document = parse(text, strict=False)
    if isinstance(document, list):
        return table.read_objects((f"item {number}", item) for number, item in enumerate(document, 1))
    if isinstance(document, dict) and "eval" in document:
        return inspect_ai.read_json(document, pick)
    if isinstance(document, dict) and isinstance(document.get("results"), dict):
        return promptfoo.read(document, pick)
    raise ValueError("is not promptfoo results, an Inspect log or a list of rows")
