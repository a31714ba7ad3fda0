"""What the commands of `edit/` say when they are done."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rategate.wording import some

if TYPE_CHECKING:
    from rategate.edit.fixes import Added
    from rategate.edit.scaffold import Scaffolded

NEXT_STEPS = [
    "rategate check: see what is measured and what is pending",
    "in the detector's folder, put your prompt, and your model and server in detector.json",
    "rategate add ID --class CLASS --from-fix SHA --symbol NAME: make a cell from a past fix",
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
    if added.left_out:
        yield f"left out: {some(added.left_out)}"
    for warning in added.warnings:
        yield f"warning: {warning}"
    yield "next: see that no comment gives the fix away, then run `rategate roll`"
