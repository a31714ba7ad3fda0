"""`rategate init`: make a working domain, and say what to do next.

The steps are printed in full, since whoever runs this has not read the manual yet.
"""

import shlex
from argparse import ArgumentParser, Namespace

from rategate.cli import console, options
from rategate.corpus.init import init
from rategate.gate.errors import UsageError
from rategate.gate.manifests import ClaudeCode, Codex, KnownAgent
from rategate.gate.terms import A_JUDGE, DEFAULT_DOMAIN
from rategate.gate.tree import Tree

AGENTS: dict[str, type[KnownAgent]] = {"claude-code": ClaudeCode, "codex": Codex}
NEXT_STEPS = [
    "rategate check: see what is measured and what is pending",
    "in the detector's folder, put your prompt, and your model and server in detector.json",
    "rategate add ID --class CLASS --from-fix SHA --context 20 --strip-comments --match lines: a cell from a fix",
    "for a reviewer of whole pull requests: rategate add --from-history 20, which needs a judge",
    f"for --says rules and prose, turn on a judge with a judge.json beside corpus/: {A_JUDGE}",
    "rategate roll: measure both axes; then commit domains/",
    "rategate report: write the verification record",
]
PRICE_FIRST = (
    'Codex states no cost, so add "price": {"input": N, "cached": N, "output": N}, for a million tokens, '
    "to the adapter in both detector.json and judge.json"
)
ON_GITHUB = "on GitHub, set the repository variable RATEGATE_SOURCE to rategate's git+URL@COMMIT"
LAGGING_BASE = "can pass a regression, as it names `pull_request.base.sha`: delete it, and run this again"


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", type=options.name, help="the domain (default: security)")
    parser.add_argument("--github", action="store_true", help="also write GitHub Actions workflows: check, and recheck")
    parser.add_argument("--agent", choices=AGENTS, help="make this installed program the reviewer and the judge")
    parser.add_argument("--model", help="the model that --agent runs")


def run(tree: Tree, args: Namespace) -> int:
    name, reviewer = args.name or args.domain, _reviewer(args.agent, args.model)
    done = init(tree, name, args.github, reviewer)
    steps = _agents_steps(reviewer, tree, name or DEFAULT_DOMAIN) if reviewer else NEXT_STEPS
    if args.github:
        steps = [*steps, ON_GITHUB]
    lines = [f"created {path}" for path in done.created]
    lines += [f"kept {path}, which exists" for path in done.kept]
    lines += [f"warning: {path} {LAGGING_BASE}" for path in done.outdated]
    lines += ["", "next:"]
    lines += [f"  {number}. {step}" for number, step in enumerate(steps, 1)]
    console.say(lines)
    return 0


def _reviewer(agent: str | None, model: str | None) -> KnownAgent | None:
    if agent is None and model is None:
        return None
    if not agent or not model or model.isspace():
        raise UsageError("--agent and --model go together: give the program, and the model that your reviews run on")
    return AGENTS[agent](model=model)


def _agents_steps(agent: KnownAgent, tree: Tree, name: str) -> list[str]:
    where = f" --domain {shlex.quote(name)}" if len(tree.domains()) > 1 else ""
    steps = [
        f"rategate add --from-history 20{where}: make scenes from this repository's own fixes",
        f"rategate roll --budget 30{where}: measure, with your key in {agent.api_key_env}; then commit domains/",
    ]
    return [PRICE_FIRST, *steps] if isinstance(agent, Codex) else steps
