"""`import`: tell the formats apart, read the files, store their rolls as evidence, and rebuild the records.

Every file is read and validated before anything is written, so a bad row leaves the domain as it was.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from rategate.gate import limits
from rategate.gate.errors import FileError, UsageError
from rategate.gate.evidence import Evidence, encode
from rategate.gate.parsing import dump, parse, sha256
from rategate.gate.tally import Tally
from rategate.gate.terms import DEFAULT_DOMAIN, Pair
from rategate.gate.tree import Tree, read_file
from rategate.history.session import Session, open_session
from rategate.history.text import unicode_text
from rategate.history.writing import create, delete, store_file
from rategate.measure.importers.batch import Batch, Options
from rategate.measure.importers.inspect_ai import read_inspect_archive, read_inspect_json
from rategate.measure.importers.promptfoo import read_promptfoo
from rategate.measure.importers.rows import Log
from rategate.measure.importers.table import json_lines, read_objects, read_rolls_csv

ROLLS_A_FILE = 100_000  # keeps each file well under what git hosts take
UNCLASSIFIED = "unclassified"


class Imported(Struct, frozen=True):
    batch: Batch
    tallies: dict[Pair, Tally]  # of the pairs that the files have current rolls of
    outranked: int  # how many of them are also rolled here
    pinned: list[str]
    session: Session


def validate(tree: Tree, domain: str | None, paths: list[Path], options: Options) -> Batch:
    """Return all that an import would store, and write nothing."""
    with open_session(tree, _target(tree, domain, options), may_be_empty=options.create, dry_run=True) as session:
        return _batch(session, paths, options)


def import_files(tree: Tree, domain: str | None, paths: list[Path], options: Options) -> Imported:
    with open_session(tree, _target(tree, domain, options), may_be_empty=options.create) as session:
        batch = _batch(session, paths, options)
        store(batch)
        if options.create:
            session.reload()
        elif any(batch.fresh.values()):
            session.evidence_changed()
        session.rebuild(batch.fresh_pairs)
    counts = session.counts
    speaking = counts.speaking()
    tallies = {pair: counts.imported[pair] for pair in batch.pairs}
    outranked = sum(speaking[pair].provenance == "rolled" for pair in batch.pairs)
    detectors = sorted({pair.detector for pair in batch.pairs})
    pinned = [detector for detector in detectors if session.domain.detectors[detector].pinned]
    return Imported(batch, tallies, outranked, pinned, session)


def _batch(session: Session, paths: list[Path], options: Options) -> Batch:
    batch = Batch(session.domain, options)
    for path in paths:
        batch.add(path, read_log(path, options.pick))
    batch.check_limit()
    return batch


def _target(tree: Tree, domain: str | None, options: Options) -> str:
    if options.one_sided and not options.create:
        raise UsageError("--one-sided is about the cells that --create makes; give both")
    if options.create and (domain or not tree.domains()):
        return domain or DEFAULT_DOMAIN
    return tree.pick_one(domain)


@contextmanager
def reading(path: Path) -> Iterator[bytes]:
    """Give the bytes of a user's file, and put the file's name on any fault that is found in them."""
    data = read_file(path, limits.LOG_BYTES, str(path))
    try:
        yield data
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(str(path), f'line {line}: is not UTF-8; save it as UTF-8 (in Excel, "CSV UTF-8")') from None
    except ValueError as error:
        raise FileError(str(path), str(error)) from None


def read_log(path: Path, pick: int | None) -> Log:
    with reading(path) as data:
        log = _read(data, path.suffix.lower(), pick)
    if not log.rows and not log.replays:
        raise FileError(str(path), "holds no rolls")
    return log


def _read(data: bytes, suffix: str, pick: int | None) -> Log:
    if suffix in (".xlsx", ".xls", ".ods"):
        raise ValueError('is a workbook; save its sheet as "CSV UTF-8"')
    if suffix == ".eval":
        return read_inspect_archive(data, pick)
    text = unicode_text(data)
    if not (start := re.search(r"\S", text)):
        raise ValueError("is empty")
    if suffix in (".csv", ".tsv") or (start[0] not in "{[" and not suffix.startswith((".json", ".ndjson"))):
        return read_rolls_csv(text)
    if start[0] != "[" and (suffix in (".jsonl", ".ndjson") or re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text)):
        return read_objects(json_lines(text))
    document = parse(text, strict=False)
    if isinstance(document, list):
        return read_objects((f"item {number}", item) for number, item in enumerate(document, 1))
    if isinstance(document, dict) and "eval" in document:
        return read_inspect_json(document, pick)
    if isinstance(document, dict) and isinstance(document.get("results"), dict):
        return read_promptfoo(document, pick)
    raise ValueError("is not promptfoo results, an Inspect log or a list of rows")


def store(batch: Batch) -> None:
    tree, folder = batch.domain.tree, batch.domain.folder
    folders = {}
    for name, class_id in batch.new_cells.items():
        canonical: dict[str, object] = {"id": name, "class": class_id or UNCLASSIFIED}
        if batch.options.one_sided and len(batch.sides[name]) == 1:
            canonical["sides"] = list(batch.sides[name])
        folders[f"{folder}/corpus/{name}"] = {"canonical.json": dump(canonical)}
    for name in batch.new_scenes:
        folders[f"{folder}/scenes/{name}"] = {"scene.json": dump({})}
    for name, pin in batch.new_detectors.items():
        folders[f"{folder}/detectors/{name}"] = {"detector.json": dump({"id": name, "prompt_sha256": pin})}
    for name in [*folders, *map(batch.domain.rolls_folder, batch.fresh)]:
        tree.locate(name)  # refuses a link that leads outside, before anything is written
    for name, contents in folders.items():
        create(tree, name, contents)
    for detector, rolls in batch.fresh.items():
        outdated = Evidence(batch.domain).files(detector) if batch.replaced[detector] else []
        for name in outdated:
            _drop_lines(tree, name, batch.replaced[detector])
        for start in range(0, len(rolls), ROLLS_A_FILE):
            data = encode(rolls[start : start + ROLLS_A_FILE])
            store_file(tree, f"{batch.domain.rolls_folder(detector)}/import-{sha256(data)[:16]}.jsonl", data)


def _drop_lines(tree: Tree, name: str, ids: set[str]) -> None:
    lines = tree.read(name, limits.LOG_BYTES).splitlines(keepends=True)
    kept = [line for line in lines if _id_of(line) not in ids]
    if not kept:
        delete(tree, name)
    elif kept != lines:
        store_file(tree, name, b"".join(kept))


def _id_of(line: bytes) -> str | None:
    try:
        return str(parse(line, strict=False)["id"])
    except ValueError:  # blank, or torn
        return None
