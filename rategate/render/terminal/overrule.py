"""What `overrule` changed."""

from collections.abc import Iterator

from rategate.edit.overrule import Overruled


def overruled_lines(done: Overruled) -> Iterator[str]:
    pair = done.pair
    yield f"{pair.cell_id} ({pair.detector}, {pair.axis}): the roll was {done.was.kind}, and is now {done.now.kind}"
    if done.tally:
        yield f"the pair now counts {done.tally.counts}, with {done.tally.overruled} overruled"
    else:
        yield "the roll is not current, so no record changes; `diff` counts it so at the base"
    for name in done.rebuilt.written:
        yield f"wrote {name}"
    yield f"wrote {done.path}; to undo it, delete that file and run `rategate rebuild`"
