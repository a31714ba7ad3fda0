"""Merge a conflicted rate file from git's three stages, keeping what people wrote on both sides."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from rategate import limits
from rategate.domain.records import Waiver, identity, read_document
from rategate.errors import FileError, RategateError
from rategate.rebuild.entries import MEASURED, empty_document
from rategate.recount.waivers import JOINT, drop_reason, floor_reason, joined
from rategate.repository import git
from rategate.storage.parsing import convert
from rategate.storage.tree import Tree
from rategate.wording import some

Document = dict[str, Any]


class Stages(NamedTuple):
    base: Document
    ours: Document
    theirs: Document
    chosen: str | None  # the side that the user checked out, which settles any true conflict


def stages(tree: Tree, name: str) -> Stages | None:
    """None unless git has the file as unmerged, and nobody has mended it by hand."""
    if not tree.exists(name):
        return None
    try:
        entries = git.names(tree.root, "ls-files", "--unmerged", "-z", "--", name)
    except RategateError:  # no repository, or no git
        entries = []
    blobs = {entry.split()[2]: git.run(tree.root, "cat-file", "blob", entry.split()[1]) for entry in entries}
    now = tree.read(name, limits.RATE_FILE_BYTES)
    marked = now.startswith(b"<<<<<<<") or b"\n<<<<<<<" in now
    if "2" not in blobs or "3" not in blobs:
        if marked:
            fix = f"bring them back with `git checkout --merge {name}`; if it is committed, take out the markers"
            raise FileError(name, "holds a merge conflict, whose sides git no longer has", fix)
        return None
    chosen = {_lines(blobs["2"]): "ours", _lines(blobs["3"]): "theirs"}.get(_lines(now))
    if not chosen and not marked:
        return None
    base = read_document(name, blobs["1"]) if "1" in blobs else empty_document()
    return Stages(base, read_document(name, blobs["2"]), read_document(name, blobs["3"]), chosen)


def _lines(data: bytes) -> tuple[bytes, ...]:
    """A checkout may have changed the line ends."""
    return tuple(data.splitlines())


def merge(name: str, found: Stages, refresh: Callable[[list[Any]], list[Any]]) -> Document:
    """`refresh` writes a side's counts from the merged evidence, so only what people wrote can still differ."""
    merger = _Merger(found.chosen)
    documents = found.base, found.ours, found.theirs
    base, ours, theirs = ({identity(entry): entry for entry in refresh(side["records"])} for side in documents)
    records = []
    for key in sorted(ours.keys() | theirs.keys()):
        record = merger.record(f"{key[1]} ({key[0]})", base.get(key), ours.get(key), theirs.get(key))
        if record is not None:
            records.append(record)
    merged = merger.fields("the file", *(side | {"records": records} for side in documents))
    if merger.conflicts:
        fix = f"choose a side for these with `git checkout --ours {name}` or `--theirs`, then run `rategate rebuild`"
        what = f"both sides changed the same thing: {some(merger.conflicts)}"
        raise FileError(name, what, f"{fix}; all else is kept from both")
    return merged


class _Merger:
    def __init__(self, chosen: str | None) -> None:
        self.chosen = chosen
        self.conflicts: list[str] = []

    def record(self, label: str, base: Any, ours: Any, theirs: Any) -> Any:
        if not isinstance(ours, dict) or not isinstance(theirs, dict):
            return self._value(label, "the record", base, ours, theirs)
        (base_count, base_words), (our_count, our_words), (their_count, their_words) = map(_split, (base, ours, theirs))
        if "provenance" in ours and "provenance" in theirs and our_count != base_count:
            their_count = base_count  # both are STALE, and the evidence of each is kept
        count = self._value(label, "the count", base_count, our_count, their_count)
        return count | self.fields(label, base_words, our_words, their_words)

    def fields(self, label: str, base: Document, ours: Document, theirs: Document) -> Document:
        merged = {key: self._value(label, key, base.get(key), ours.get(key), theirs.get(key)) for key in ours | theirs}
        return {key: value for key, value in merged.items() if value is not None}

    def _value(self, label: str, key: str, base: Any, ours: Any, theirs: Any) -> Any:
        if theirs in (base, ours):
            return ours
        if ours == base:
            return theirs
        if key in ("note", "_comment") and isinstance(ours, str) and isinstance(theirs, str):
            return f"{ours} / {theirs}"
        if key == "waiver" and (both := _both_waivers(ours, theirs)):
            return both
        if not self.chosen:
            self.conflicts.append(f"{key} of {label} is {_brief(ours)} in ours and {_brief(theirs)} in theirs")
        return theirs if self.chosen == "theirs" else ours


def _split(record: Any) -> tuple[Document, Document]:
    """A record's measurement, which moves as one, and its other fields, which merge one by one."""
    count, words = {}, {}
    for key, value in record.items() if isinstance(record, dict) else ():
        if key in MEASURED:
            count[key] = value
        else:
            words[key] = value
    return count, words


def _both_waivers(ours: Any, theirs: Any) -> Document | None:
    try:
        both = convert([ours, theirs], list[Waiver])
        if both[0].expires != both[1].expires:
            return None
        floor = JOINT.join(dict.fromkeys(filter(None, map(floor_reason, both))))
        drop = JOINT.join(dict.fromkeys(filter(None, map(drop_reason, both))))
        merged = msgspec.to_builtins(joined(floor or None, drop or None, both[0].expires))
    except ValueError:  # one was deleted, or is no waiver
        return None
    return {key: value for key, value in (theirs | ours).items() if key not in Waiver.__struct_fields__} | dict(merged)


def _brief(value: Any) -> str:
    if isinstance(value, dict) and "catches" in value:
        return f"{value['catches']}/{value.get('k')}"
    return "deleted" if value is None else json.dumps(value, ensure_ascii=False)[:100]
