"""What `prune` deleted."""

from collections.abc import Iterator

from rategate.edit.prune import Pruned
from rategate.render.terminal.layout import capped
from rategate.wording import plural, some


def pruned_lines(done: Pruned, dry_run: bool) -> Iterator[str]:
    verb = "would delete" if dry_run else "deleted"
    yield from capped([f"{verb} {name}" for name in done.deleted], 100)
    yield f"{verb} {plural(len(done.deleted), 'file')}, {done.size / 1000:,.0f} kB; {done.needed} still needed"
    if done.uncommitted:
        yield f"kept, since git does not hold them as they are: {some(done.uncommitted)}"
