"""What `init` made, and what to do next."""

from collections.abc import Iterator

from rategate.edit.scaffold import Scaffolded
from rategate.wording import A_JUDGE

NEXT_STEPS = [
    "rategate check: see what is measured and what is pending",
    "in the detector's folder, put your prompt, and your model and server in detector.json",
    "rategate add ID --class CLASS --from-fix SHA --context 20 --strip-comments --match lines: a cell from a fix",
    "for a reviewer of whole pull requests: rategate add ID --class CLASS --scene --from-fix SHA --introduced-by SHA",
    f"for --says rules and prose, turn on a judge with a judge.json beside corpus/: {A_JUDGE}",
    "rategate roll: measure both axes; then commit domains/",
    "rategate report: write the verification record",
]
ON_GITHUB = "on GitHub, set the repository variable RATEGATE_SOURCE to rategate's git+URL@COMMIT"


def init_lines(done: Scaffolded, github: bool) -> Iterator[str]:
    for name in done.created:
        yield f"created {name}"
    for name in done.kept:
        yield f"kept {name}, which exists"
    yield ""
    yield "next:"
    steps = [*NEXT_STEPS, ON_GITHUB] if github else NEXT_STEPS
    for number, step in enumerate(steps, 1):
        yield f"  {number}. {step}"
