"""`rategate init`: make a working domain, and say what to do next.

The steps are printed in full, since whoever runs this has not read the manual yet.
"""

from argparse import ArgumentParser

from rategate.cli import console, options
from rategate.corpus.init import init
from rategate.gate.terms import A_JUDGE
from rategate.gate.tree import Tree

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
LAGGING_BASE = "can pass a regression, as it names `pull_request.base.sha`: delete it, and run this again"


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", type=options.name, help="the domain (default: security)")
    parser.add_argument("--github", action="store_true", help="also write GitHub Actions workflows: check, and recheck")


def run(*, root: str | None, domain: str | None, name: str | None, github: bool) -> int:
    done = init(Tree.find(root), name or domain, github)
    steps = [*NEXT_STEPS, ON_GITHUB] if github else NEXT_STEPS
    lines = [f"created {path}" for path in done.created]
    lines += [f"kept {path}, which exists" for path in done.kept]
    lines += [f"warning: {path} {LAGGING_BASE}" for path in done.outdated]
    lines += ["", "next:"]
    lines += [f"  {number}. {step}" for number, step in enumerate(steps, 1)]
    console.say(lines)
    return 0
