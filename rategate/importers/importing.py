"""`import`: read the files, store their rolls as evidence, then rebuild the records."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from rategate.domain.loading import load_domain
from rategate.errors import UsageError
from rategate.importers.batch import Batch, Options
from rategate.importers.reader import read_log
from rategate.importers.storing import store
from rategate.rebuild.records import Rebuilt, open_for_writing, sound_counts, write_records
from rategate.recount.tallies import Dated
from rategate.repository import lock
from rategate.storage.tree import Tree
from rategate.terms import DEFAULT_DOMAIN, Pair


class Imported(Struct, frozen=True):
    batch: Batch
    tallies: dict[Pair, Dated]  # of the pairs that the files have current rolls of
    outranked: int  # how many of them are also rolled here
    pinned: list[str]
    rebuilt: Rebuilt


def validate(tree: Tree, domain: str | None, paths: list[Path], options: Options) -> Batch:
    """All that an import would store. Writes nothing."""
    loaded, _ = open_for_writing(tree, _target(tree, domain, options), may_be_empty=options.create)
    batch = Batch(loaded, options)
    for path in paths:
        batch.add(path, read_log(path, options.pick))
    batch.check_limit()
    return batch


def import_files(
    tree: Tree, domain: str | None, paths: list[Path], options: Options, notify: Callable[[str], None]
) -> Imported:
    name = _target(tree, domain, options)
    with lock.writer(tree.root / "domains" / name, notify):
        batch = validate(tree, name, paths, options)
        store(batch)
        loaded = load_domain(tree, name) if options.create else batch.domain
        counts = sound_counts(loaded)
        rebuilt = write_records(loaded, counts, batch.fresh_pairs)
    speaking = counts.speaking()
    tallies = {pair: counts.imported[pair] for pair in batch.pairs}
    outranked = sum(speaking[pair].provenance == "rolled" for pair in batch.pairs)
    detectors = sorted({pair.detector for pair in batch.pairs})
    pinned = [detector for detector in detectors if loaded.detectors[detector].pinned]
    return Imported(batch, tallies, outranked, pinned, rebuilt)


def _target(tree: Tree, domain: str | None, options: Options) -> str:
    if options.one_sided and not options.create:
        raise UsageError("--one-sided is about the cells that --create makes; give both")
    if options.create and (domain or not tree.domains()):
        return domain or DEFAULT_DOMAIN
    return tree.pick_one(domain)
