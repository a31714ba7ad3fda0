"""What `add` made."""

from collections.abc import Iterator

from rategate.edit.add import Added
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
