"""What the commands of `edit/` say when they are done."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rategate.render.escape import clip
from rategate.render.lines import capped
from rategate.wording import plural, some

if TYPE_CHECKING:
    from rategate.edit.add import Added
    from rategate.edit.overrule import Overruled
    from rategate.edit.prune import Pruned
    from rategate.edit.scaffold import Scaffolded
    from rategate.edit.waive import Waived

NEXT_STEPS = [
    "rategate check: see what is measured and what is pending",
    "in the detector's folder, put your prompt, and your model and server in detector.json",
    "rategate add ID --class CLASS --from-fix SHA --context 20 --strip-comments --match lines: a cell from a fix",
    "rategate roll: measure both axes; then commit domains/",
    "rategate report: write the verification record",
]
ON_GITHUB = "on GitHub, set the repository variable RATEGATE_SOURCE to rategate's git+URL@COMMIT"


def init_lines(done: "Scaffolded", github: bool) -> Iterator[str]:
    for name in done.created:
        yield f"created {name}"
    for name in done.kept:
        yield f"kept {name}, which exists"
    yield ""
    yield "next:"
    steps = [*NEXT_STEPS, ON_GITHUB] if github else NEXT_STEPS
    for number, step in enumerate(steps, 1):
        yield f"  {number}. {step}"


def added_lines(added: "Added") -> Iterator[str]:
    yield f"created {added.folder} from {some(added.files)}"
    yield "size: " + ", ".join(f"{side} {size:,} bytes" for side, size in added.sizes.items())
    if added.left_out:
        yield f"left out: {some(added.left_out)}"
    yield from capped([f"stripped: {clip(words, 100)}" for words in added.stripped])
    yield from capped([f"warning: {warning}" for warning in added.warnings], 40)
    yield "next: read it, since a name or a message can give the fix away too; then run `rategate roll`"


def overruled_lines(done: "Overruled") -> Iterator[str]:
    pair = done.pair
    yield f"{pair.cell_id} ({pair.detector}, {pair.axis}): the roll was {done.was.kind}, and is now {done.now.kind}"
    if done.tally:
        yield f"the pair now counts {done.tally.counts}, with {done.tally.overruled} overruled"
    else:
        yield "the roll is not current, so no record changes; `diff` counts it so at the base"
    for name in done.rebuilt.written:
        yield f"wrote {name}"
    yield f"wrote {done.path}; to undo it, delete that file and run `rategate rebuild`"


def waived_lines(done: "Waived") -> Iterator[str]:
    for pair, waiver in done.waivers.items():
        accepts = []
        if waiver.regression_ok:
            accepts.append("its drop")
        if waiver.below_floor_ok:
            accepts.append("a rate below the floor")
        until = f" until {waiver.expires}" if waiver.expires else ""
        yield f"{pair.cell_id} ({pair.detector}, {pair.axis}): accepted {' and '.join(accepts)}{until}: {waiver.reason}"
    yield f"wrote {done.path}"


def pruned_lines(done: "Pruned", dry_run: bool) -> Iterator[str]:
    verb = "would delete" if dry_run else "deleted"
    yield from capped([f"{verb} {name}" for name in done.deleted], 100)
    yield f"{verb} {plural(len(done.deleted), 'file')}, {done.size / 1000:,.0f} kB; {done.needed} still needed"
    if done.uncommitted:
        yield f"kept, since git does not hold them as they are: {some(done.uncommitted)}"
