"""What `add` made."""

from collections.abc import Iterator

from rategate.edit.add import Added
from rategate.edit.scenes import AddedToScene
from rategate.render.escape import clip
from rategate.render.terminal.layout import capped
from rategate.wording import some


def added_lines(added: Added) -> Iterator[str]:
    yield f"created {added.folder} from {some(added.files)}"
    yield "size: " + ", ".join(f"{side} {size:,} bytes" for side, size in added.sizes.items())
    if added.left_out:
        yield f"left out: {some(added.left_out)}"
    yield from capped([f"stripped: {clip(words, 100)}" for words in added.stripped])
    yield from capped([f"warning: {warning}" for warning in added.warnings], 40)
    yield "next: read it, since a name or a message can give the fix away too; then run `rategate roll`"


def scene_lines(added: AddedToScene) -> Iterator[str]:
    carried = added.carried
    for folder in added.folders:
        yield f"created {folder}"
    if carried.left_out:
        yield f"left out of the patch: {some(carried.left_out)}"
    if carried.conflicts:
        yield f"the fix does not apply to {some(carried.conflicts)} at that commit, so the cell has no safe side"
        yield "to give it one, narrow the fix with --path, or write safe.patch and take `sides` out of the cell"
    elif carried.patch:
        yield f"the patch applies: {len(carried.patch):,} bytes"
        yield from capped([f"stripped: {clip(words, 100)}" for words in carried.stripped])
        yield from capped([f"warning: only the patch has a comment: {clip(words, 200)}" for words in carried.comments])
    if added.suspects:
        yield "for a pull request in place of a scan, give --introduced-by one of these, which `git blame` suggests:"
        yield from (f"  {suspect}" for suspect in added.suspects)
    yield from (f"warning: {warning}" for warning in added.warnings)
    yield f"next: read the scene {added.scene}, whose title or patch can give the flaw away; then run `rategate roll`"
