"""What `waive` accepted."""

from collections.abc import Iterator

from rategate.edit.waive import Waived


def waived_lines(done: Waived) -> Iterator[str]:
    for pair, waiver in done.waivers.items():
        accepts = []
        if waiver.regression_ok:
            accepts.append("its drop")
        if waiver.below_floor_ok:
            accepts.append("a rate below the floor")
        until = f" until {waiver.expires}" if waiver.expires else ""
        yield f"{pair.cell_id} ({pair.detector}, {pair.axis}): accepted {' and '.join(accepts)}{until}: {waiver.reason}"
    yield f"wrote {done.path}"
