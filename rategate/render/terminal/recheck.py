"""`recheck` in a terminal."""

from collections.abc import Iterator

from rategate.recheck import Rechecked
from rategate.render.escape import clip
from rategate.render.terminal.diff import diff_lines
from rategate.render.terminal.layout import pass_or_fail
from rategate.render.terminal.show import said_lines
from rategate.render.terminal.spending import spent_line


def rechecked_lines(done: Rechecked) -> Iterator[str]:
    yield f"== {done.domain.name} =="
    yield spent_line(done.spent)
    yield from diff_lines(done.diff)
    for story in done.account.stories:
        yield ""
        yield f"{story.pair.cell_id} ({story.pair.detector}, {story.pair.axis})"
        for title, judged in zip(("recorded", "now"), story.contrast(), strict=True):
            if judged:
                yield f"  {title}, {judged.outcome.kind}: {clip(judged.outcome.why, 300)}"
                yield from said_lines(judged, full=False)
    yield pass_or_fail("recheck", done.diff.passed)
