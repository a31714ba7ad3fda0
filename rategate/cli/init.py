"""`rategate init`: make a working domain, and say what to do next.

The steps are printed in full, since whoever runs this has not read the manual yet.
"""

import os
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rategate.cli import console, options
from rategate.corpus.init import Initialized, init
from rategate.gate.errors import UsageError
from rategate.gate.manifests import ClaudeCode, Codex, KnownAgent, Price
from rategate.gate.terms import A_JUDGE, some
from rategate.gate.tree import Tree
from rategate.history.writing import store_file
from rategate.report.record import BUILT_IN, NOTEBOOK

if TYPE_CHECKING:
    from rategate.corpus.init_agent import AgentAdded

AGENTS: dict[str, type[KnownAgent]] = {"claude-code": ClaudeCode, "codex": Codex}
NEXT_STEPS = [
    "rategate check: see what is measured and what is pending",
    "in the detector's folder, put your prompt, and your model and server in detector.json",
    "rategate add ID --class CLASS --from-fix SHA --context 20 --match lines: a cell from a fix",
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
    parser.add_argument("--notebook", action="store_true", help=f"also write {NOTEBOOK}, to explore the evidence")
    parser.add_argument("--agent", choices=AGENTS, help="make this installed program the reviewer and the judge")
    parser.add_argument("--model", help="the model that --agent runs")
    text = "what a million of the model's tokens cost, which --budget needs for Codex"
    parser.add_argument("--price", nargs=3, metavar=("INPUT", "CACHED", "OUTPUT"), type=options.amount, help=text)


def run(tree: Tree, args: Namespace) -> int:
    name, agent, before = args.name or args.domain, _agent(args), tree.domains()
    if agent:
        from rategate.corpus.init_agent import init_agent  # noqa: PLC0415 (a plain `init` works in a light install)

        added = init_agent(tree, name, args.github, agent)
        done, found, steps = added.done, list(_found_lines(added)), _agents_steps(added, agent)
    else:
        done, found, steps = init(tree, name, args.github), [], NEXT_STEPS
    if args.notebook:
        steps = [*(steps if agent or tree.domains() != before else ()), _add_notebook(tree, done)]
    if args.github:
        steps = [*steps, ON_GITHUB]
    lines = [f"created {path}" for path in done.created]
    lines += [f"kept {path}, which exists" for path in done.kept]
    lines += [f"warning: {path} {LAGGING_BASE}" for path in done.outdated]
    lines += [*found, "", "next:"]
    lines += [f"  {number}. {step}" for number, step in enumerate(steps, 1)]
    console.say(lines)
    return 0


def _add_notebook(tree: Tree, done: Initialized) -> str:
    """Give the repository its own copy of the notebook, and return the step that opens it."""
    if tree.exists(NOTEBOOK):
        done.kept.append(NOTEBOOK)
    else:
        store_file(tree, NOTEBOOK, BUILT_IN.read_bytes())
        done.created.append(NOTEBOOK)
    path = shlex.quote(os.path.relpath(tree.root / NOTEBOOK))
    return f"`jupyter lab {path}`, after `pip install 'SOURCE[notebook]'`, where SOURCE is your clone of rategate"


def _agent(args: Namespace) -> KnownAgent | None:
    if args.agent is None and args.model is None and args.price is None:
        return None
    if not args.agent or not args.model or args.model.isspace():
        raise UsageError("--agent and --model go together: give the program, and the model that your reviews run on")
    price = args.price and Price(input=args.price[0], cached=args.price[1], output=args.price[2])
    return AGENTS[args.agent](model=args.model, price=price)


def _found_lines(added: "AgentAdded") -> Iterator[str]:
    """Say what will be measured: the workflow, if one is the prompt, and the instruction files."""
    detector = added.detector
    if detector.has_workflow:
        yield f"the prompt of {detector.id} is your workflow {detector.prompt_path}"
    elif added.workflows:
        yield f"to measure a workflow as it is, name it as `prompt` in detector.json: {some(added.workflows)}"
    if added.refusal:
        yield f"warning: `roll` will refuse {added.refusal}"
    yield f"instruction files, hashed with the prompt: {some(sorted(detector.instructions.files), 20) or 'none found'}"


def _agents_steps(added: "AgentAdded", agent: KnownAgent) -> list[str]:
    domain, detector = added.domain, added.detector
    steps = []
    if not detector.has_workflow:
        steps.append(f"put the prompt that you use in production in {detector.prompt_path}")
    if isinstance(agent, Codex) and not agent.price:
        steps.append(PRICE_FIRST)
    which = ("--detector", detector.id) if len(domain.detectors) > 1 else ()
    add, roll = domain.command("add", "--from-history", "20"), domain.command("roll", "--budget", "30", *which)
    steps.append(f"{add}: make scenes from this repository's own fixes")
    steps.append(f"{roll}: measure, with your key in {agent.api_key_env}; then commit domains/")
    return steps
