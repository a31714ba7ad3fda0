"""Write a validated batch: its new cells and detectors, and its rolls."""

from rategate import limits
from rategate.domain.evidence import Reading
from rategate.domain.lines import encode
from rategate.importers.batch import Batch
from rategate.storage.parsing import dump, parse, sha256
from rategate.storage.tree import Tree
from rategate.writing import create, delete, store_file

ROLLS_A_FILE = 100_000  # keeps each file well under what git hosts take
UNCLASSIFIED = "unclassified"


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
        outdated = Reading(batch.domain).files(detector) if batch.replaced[detector] else []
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
