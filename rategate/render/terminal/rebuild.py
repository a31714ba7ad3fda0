"""What `rebuild` wrote, by itself or at the end of another command."""

from collections.abc import Iterator

from rategate.rebuild.records import Rebuilt
from rategate.render.terminal.layout import capped, failures


def rebuilt_lines(rebuilt: Rebuilt) -> Iterator[str]:
    yield from capped([f"warning: {warning}" for warning in rebuilt.warnings])
    for name in rebuilt.merged:
        yield f"merged both sides of {name}; now `git add` it"
    for name in rebuilt.written:
        yield f"wrote {name}"
    if rebuilt.unmended:
        yield "the gate is still red, for what the evidence cannot mend:"
        yield from failures(rebuilt.unmended)
    elif not rebuilt.written and not rebuilt.merged:
        yield "the rate files already match the evidence"
