"""The CSV of `judge --sample`, once people have filled it in."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from rategate import limits
from rategate.errors import FileError
from rategate.importers.table import TITLE_LINES, VERDICTS, find_header
from rategate.measure.judging.audit import Labelled
from rategate.storage import files

LABEL_COLUMNS = "says", "finding", "match"


def read_labels(path: Path) -> tuple[list[Labelled], int]:
    """The rows that have a label, and how many have none."""
    data = files.read(path, limits.LOG_BYTES, str(path))
    try:
        rows = list(_rows(data.decode(json.detect_encoding(data))))
    except UnicodeDecodeError:
        raise FileError(str(path), 'is not UTF-8; save it as UTF-8 (in Excel, "CSV UTF-8")') from None
    except (ValueError, csv.Error) as error:
        raise FileError(str(path), str(error)) from None
    labelled = [row for row in rows if row]
    if not labelled:
        raise FileError(str(path), "has no row with a `match`", "fill that column with yes or no")
    return labelled, len(rows) - len(labelled)


def _rows(text: str) -> Iterator[Labelled | None]:
    lines = io.StringIO(text, newline="").readlines()
    above, separator = find_header(lines[:TITLE_LINES], LABEL_COLUMNS)
    csv.field_size_limit(limits.OUTPUT_BYTES)
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    header = [title.strip().lower() for title in next(reader)]
    if missing := [name for name in LABEL_COLUMNS if header.count(name) != 1]:
        raise ValueError(f"needs one column named {missing[0]}")
    for fields in reader:
        if not "".join(fields).strip():
            continue
        row, place = dict(zip(header, fields, strict=False)), f"line {above + reader.line_num}"
        says, finding, label = (row.get(name, "").replace("\r\n", "\n") for name in LABEL_COLUMNS)
        if not says.strip() or not finding.strip():
            raise ValueError(f"{place}: `says` or `finding` is empty")
        if label.strip().lower() not in VERDICTS:
            raise ValueError(f"{place}: `match` is `{label[:80]}`; use yes/no, true/false or 1/0")
        match = VERDICTS[label.strip().lower()]
        yield None if match is None else Labelled(_unguarded(says), _unguarded(finding), match)


def _unguarded(text: str) -> str:
    """Without the quote that kept a spreadsheet from taking it for a formula."""
    return re.sub(r"^'(?=\s*[-+=@])", "", text)
